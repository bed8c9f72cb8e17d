// Runs upstream's test-llama-archs, which builds a small random model of each architecture, on one at a time.
//
//   archs list         each architecture's name, and then "upstream" if its test has a model, "ours", or why it has none
//   archs check ARCH   upstream's checks, which compare a library with itself and with its saved model
//   archs logits ARCH  the logits as raw floats, to compare with another library's
#include "llama-model.h"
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

// Why an architecture cannot run by itself.
static const char *obstacle(llm_arch arch) {
    switch (arch) {
    case LLM_ARCH_CLIP:
    case LLM_ARCH_GPTJ:
        return "llama.cpp has no model of it";
    case LLM_ARCH_DFLASH:
    case LLM_ARCH_EAGLE3:
    case LLM_ARCH_GEMMA4_ASSISTANT:
        return "it is a draft that reads another model's state";
    case LLM_ARCH_PLM:
    case LLM_ARCH_RWKV6QWEN2:
        return "llama.cpp builds an invalid graph for a random model, on the C library too";
    default:
        return nullptr;
    }
}

// Upstream's header, with the keys that it lacks for the architectures that it passes over.
static gguf_context_ptr completed_header(llm_arch arch) {
    const bool is_deepseek = arch == LLM_ARCH_DEEPSEEK4 || arch == LLM_ARCH_DEEPSEEK2OCR;
    gguf_context_ptr header = get_gguf_ctx(arch, is_deepseek);
    llama_model_saver saver(arch, header.get());
    const auto set = [&](std::initializer_list<llm_kv> keys, auto value) {
        for (llm_kv key : keys) {
            saver.add_kv(key, value);
        }
    };
    set({LLM_KV_TOKENIZER_TOKEN_TYPE_COUNT}, 2u);
    set({LLM_KV_ATTENTION_DECAY_LORA_RANK, LLM_KV_ATTENTION_ICLR_LORA_RANK, LLM_KV_ATTENTION_GATE_LORA_RANK,
         LLM_KV_ATTENTION_VALUE_RESIDUAL_MIX_LORA_RANK, LLM_KV_ATTENTION_OUTPUT_LORA_RANK},
        32u);
    if (arch == LLM_ARCH_ARWKV7) {
        set({LLM_KV_TOKEN_SHIFT_COUNT}, 1u);
    } else if (arch == LLM_ARCH_DEEPSEEK4) {
        set({LLM_KV_BLOCK_COUNT}, 3u);
        set({LLM_KV_ATTENTION_COMPRESS_RATIOS}, std::vector<uint32_t>{0, 4, 128});
        set({LLM_KV_ATTENTION_HEAD_COUNT_KV, LLM_KV_ATTENTION_OUTPUT_GROUP_COUNT}, 1u);
        set({LLM_KV_HYPER_CONNECTION_COUNT, LLM_KV_HYPER_CONNECTION_SINKHORN_ITERATIONS}, 4u);
        set({LLM_KV_HASH_LAYER_COUNT}, 0u);
        set({LLM_KV_ROPE_DIMENSION_COUNT}, 32u);
        set({LLM_KV_EXPERT_GATING_FUNC}, uint32_t(LLAMA_EXPERT_GATING_FUNC_TYPE_SQRT_SOFTPLUS));
        set({LLM_KV_EXPERT_WEIGHTS_NORM}, true);
        set({LLM_KV_EXPERT_WEIGHTS_SCALE, LLM_KV_SWIGLU_CLAMP_EXP}, 2.0f);
        set({LLM_KV_ATTENTION_COMPRESS_ROPE_FREQ_BASE}, 10000.0f);
        set({LLM_KV_HYPER_CONNECTION_EPSILON}, 1e-6f);
    }
    return header;
}

// Many of these have no logits. DeepSeek 4's embeddings are not set up without a draft model.
static void write_embeddings(llm_arch arch) {
    const gguf_context_ptr header = completed_header(arch);
    const auto [model, context] = get_model_and_ctx(header.get(), nullptr, SEED, {}, LLAMA_SPLIT_MODE_LAYER, true);
    llama_set_embeddings(context.get(), arch != LLM_ARCH_DEEPSEEK4);
    std::vector<llama_token> tokens = get_tokens(96, 128, SEED);
    std::vector<int8_t> wanted(tokens.size(), true);
    llama_batch batch = llama_batch_get_one(tokens.data(), tokens.size());
    batch.logits = wanted.data();
    GGML_ASSERT(llama_decode(context.get(), batch) == 0);
    for (size_t i = 0; i < tokens.size(); i++) {
        const auto get = arch == LLM_ARCH_DEEPSEEK4 ? llama_get_logits_ith : llama_get_embeddings_ith;
        fwrite(get(context.get(), i), sizeof(float), 128, stdout);
    }
}

int main(int argc, char **argv) {
    llama_log_set(log_errors, nullptr);
    if (argc < 3) {
        for (llm_arch arch : llm_arch_all()) {
            if (arch != LLM_ARCH_UNKNOWN) {
                const char *source = arch_supported(arch) ? "upstream" : "ours";
                printf("%s %s\n", llm_arch_name(arch), obstacle(arch) ? obstacle(arch) : source);
            }
        }
        return 0;
    }
    const llm_arch arch = llm_arch_from_string(argv[2]);
    if (strcmp(argv[1], "check") == 0) {
        thread_count = 2;
        return test_backends(arch, SEED, GGML_LOG_LEVEL_ERROR);
    }
    if (!arch_supported(arch)) {
        write_embeddings(arch);
        return 0;
    }
    if (!moe_mandatory(arch)) {
        write_logits(arch, false);
    }
    if (moe_implemented(arch)) {
        write_logits(arch, true);
    }
    return 0;
}
