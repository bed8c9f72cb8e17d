// `driver INPUT OUTPUT` writes a model in Q4_K_M.

#include "llama.h"

int main(int argc, char **argv) {
    llama_backend_init();
    llama_model_quantize_params params = llama_model_quantize_default_params();
    params.ftype = LLAMA_FTYPE_MOSTLY_Q4_K_M;
    return argc == 3 ? llama_model_quantize(argv[1], argv[2], &params) : 2;
}
