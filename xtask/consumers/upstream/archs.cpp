// Runs upstream's test-llama-archs, which builds a small random model of each architecture, on one at a time.
//
//   archs list         each architecture's name, and whether upstream's test "runs" or "skips" it
//   archs check ARCH   upstream's checks, which compare a library with itself and with its saved model
//   archs logits ARCH  the logits as raw floats, to compare with another library's
#include "llama.h"

#include <cstdio>
#include <vector>

static int thread_count = 1;

// What the test takes from llama.cpp's `common`.
#define LOG_INF(...) fprintf(stderr, __VA_ARGS__)
#define LOG_ERR LOG_INF
#define common_init()
#define common_log_flush(log)

static void common_batch_add(llama_batch &batch, llama_token token, llama_pos position,
                             const std::vector<llama_seq_id> &sequences, bool wants_logits) {
    const int row = batch.n_tokens++;
    batch.token[row] = token;
    batch.pos[row] = position;
    batch.n_seq_id[row] = 1;
    batch.seq_id[row][0] = sequences.at(0);
    batch.logits[row] = wants_logits;
}

#define main upstream_main
#include "test-llama-archs.cpp"
#undef main

static const size_t SEED = 1;

static void log_errors(ggml_log_level level, const char *text, void *) {
    if (level == GGML_LOG_LEVEL_ERROR) {
        fputs(text, stderr);
    }
}

static void write_logits(llm_arch arch, bool experts) {
    const bool encodes = arch == LLM_ARCH_T5 || llm_arch_is_diffusion(arch);
    const gguf_context_ptr header = get_gguf_ctx(arch, experts);
    const auto [model, context] = get_model_and_ctx(header.get(), nullptr, SEED, {}, LLAMA_SPLIT_MODE_LAYER, encodes);
    const std::vector<float> logits = get_logits(model.get(), context.get(), get_tokens(128, 128, SEED), encodes);
    fwrite(logits.data(), sizeof(float), logits.size(), stdout);
}

int main(int argc, char **argv) {
    llama_log_set(log_errors, nullptr);
    if (argc < 3) {
        for (llm_arch arch : llm_arch_all()) {
            // Upstream's loop passes over these two, which are drafts for another model.
            const bool runs = arch_supported(arch) && arch != LLM_ARCH_EAGLE3 && arch != LLM_ARCH_DFLASH;
            if (arch != LLM_ARCH_UNKNOWN) {
                printf("%s %s\n", llm_arch_name(arch), runs ? "runs" : "skips");
            }
        }
        return 0;
    }
    const llm_arch arch = llm_arch_from_string(argv[2]);
    if (strcmp(argv[1], "check") == 0) {
        thread_count = 2;
        return test_backends(arch, SEED, GGML_LOG_LEVEL_ERROR);
    }
    if (!moe_mandatory(arch)) {
        write_logits(arch, false);
    }
    if (moe_implemented(arch)) {
        write_logits(arch, true);
    }
    return 0;
}
