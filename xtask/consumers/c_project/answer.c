// Prints the backends, the system's description, and how a model goes on from "The capital of France is".

#include <llama.h>

#include <stdio.h>
#include <string.h>

int answer(const char *model_path) {
    printf("backends:");
    for (size_t i = 0; i < lm_ggml_backend_reg_count(); i++) {
        printf(" %s", lm_ggml_backend_reg_name(lm_ggml_backend_reg_get(i)));
    }
    printf("\n%s\n", llama_print_system_info());

    struct llama_model *model = llama_model_load_from_file(model_path, llama_model_default_params());
    struct llama_context *context = model ? llama_init_from_model(model, llama_context_default_params()) : NULL;
    if (!context) {
        return 1;
    }
    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    struct llama_sampler *sampler = llama_sampler_init_greedy();
    const char *prompt = "The capital of France is";
    llama_token tokens[32];
    int count = llama_tokenize(vocab, prompt, (int)strlen(prompt), tokens, 32, true, false);
    for (int step = 0; step < 3 && llama_decode(context, llama_batch_get_one(tokens, count)) == 0; step++) {
        char piece[64];
        tokens[0] = llama_sampler_sample(sampler, context, -1);
        count = 1;
        printf("%.*s", llama_token_to_piece(vocab, tokens[0], piece, sizeof piece, 0, false), piece);
    }
    printf("\n");
    llama_sampler_free(sampler);
    llama_free(context);
    llama_model_free(model);
    return 0;
}
