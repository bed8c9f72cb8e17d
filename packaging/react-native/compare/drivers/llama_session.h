// A model and a context, set up as llama.rn sets them up.
#pragma once

#include "driver.h"
#include "ggml-cpu.h"
#include "llama-cpp.h"

#include <algorithm>
#include <memory>
#include <vector>

using Tokens = std::vector<llama_token>;

// Gives each thread a core of its own among the fastest, as llama.rn does on Android.
inline void pin_to_fastest_cores(ggml_threadpool_params &params) {
    std::vector<std::pair<int, int>> cores;
    for (int core = 0; core < std::min<long>(sysconf(_SC_NPROCESSORS_CONF), GGML_MAX_N_THREADS); core++) {
        std::ifstream file("/sys/devices/system/cpu/cpu" + std::to_string(core) + "/cpufreq/cpuinfo_max_freq");
        if (int frequency; file >> frequency) {
            cores.emplace_back(frequency, core);
        }
    }
    std::sort(cores.rbegin(), cores.rend());
    for (int thread = 0; thread < std::min<int>(params.n_threads, cores.size()); thread++) {
        params.cpumask[cores[thread].second] = true;
    }
    params.strict_cpu = true;
}

// Reads --model, --threads, --pin, --flash-attention, --cache and --lora.
class Session {
public:
    static constexpr int BATCH = 512;

    explicit Session(const Options &options) : options(options) {
        const std::string &path = options.text("--model");
        model.reset(llama_model_load_from_file(path.c_str(), llama_model_default_params()));
        require(model != nullptr, "cannot load the model " + path);

        ggml_threadpool_params pool_params = ggml_threadpool_params_default(options.threads());
        if (options.is_on("--pin")) {
            pin_to_fastest_cores(pool_params);
        }
        pool.reset(ggml_threadpool_new(&pool_params));
        if (options.has("--lora")) {
            lora = llama_adapter_lora_init(model.get(), options.text("--lora").c_str());
            require(lora != nullptr, "cannot load the adapter");
        }
    }

    // Starts a new, empty context, in place of any earlier one.
    void start(size_t n_tokens, bool embeddings = false) {
        llama_context_params params = llama_context_default_params();
        params.n_ctx = n_tokens;
        params.n_batch = params.n_ubatch = BATCH;
        params.n_threads = params.n_threads_batch = options.threads();
        params.flash_attn_type =
            options.is_on("--flash-attention") ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
        params.type_k = params.type_v = options.has("--cache") ? type_named(options.text("--cache")) : GGML_TYPE_F16;
        params.embeddings = embeddings;
        owned_context.reset(llama_init_from_model(model.get(), params));
        require(context() != nullptr, "cannot create a context");
        llama_attach_threadpool(context(), pool.get(), pool.get());
        if (lora) {
            float scale = 1;
            require(llama_set_adapters_lora(context(), &lora, 1, &scale) == 0, "cannot apply the adapter");
        }
    }

    llama_context *context() const { return owned_context.get(); }
    llama_memory_t memory() const { return llama_get_memory(context()); }
    const llama_vocab *vocab() const { return llama_model_get_vocab(model.get()); }
    int n_vocab() const { return llama_vocab_n_tokens(vocab()); }
    int n_embd() const { return llama_model_n_embd(model.get()); }

    Tokens tokenize(const std::string &text) const {
        Tokens tokens(text.size() + 8);
        int count = llama_tokenize(vocab(), text.data(), text.size(), tokens.data(), tokens.size(), true, true);
        require(count > 0, "the text has no tokens");
        tokens.resize(count);
        return tokens;
    }

    std::string piece(llama_token token) const {
        char text[256];
        return std::string(text, std::max(0, llama_token_to_piece(vocab(), token, text, sizeof text, 0, false)));
    }

    // A question in the model's chat template, if it has one that llama.cpp knows.
    std::string as_chat(const std::string &question) const {
        const char *chat_template = llama_model_chat_template(model.get(), nullptr);
        const llama_chat_message message = {"user", question.c_str()};
        std::string text(question.size() + 4096, '\0');
        int length =
            chat_template ? llama_chat_apply_template(chat_template, &message, 1, true, text.data(), text.size()) : -1;
        return length < 0 ? question : text.substr(0, length);
    }

    // Appends tokens to the context. Only the last has logits.
    void decode(Tokens tokens) {
        for (size_t done = 0; done < tokens.size(); done += BATCH) {
            run(llama_batch_get_one(&tokens[done], std::min<size_t>(BATCH, tokens.size() - done)));
        }
    }

    // Stops the threads from spinning until the next batch.
    void pause() { ggml_threadpool_pause(pool.get()); }

    // Appends one batch of tokens, and writes out the logits of each.
    void write_logits(Tokens tokens) {
        std::vector<int8_t> wanted(tokens.size(), true);
        llama_batch batch = llama_batch_get_one(tokens.data(), tokens.size());
        batch.logits = wanted.data();
        require(memory() != nullptr, "this model does not generate text");
        run(batch);
        write_floats(llama_get_logits(context()), tokens.size() * n_vocab());
    }

private:
    static ggml_type type_named(const std::string &name) {
        for (int type = 0; type < GGML_TYPE_COUNT; type++) {
            const char *known = ggml_type_name(ggml_type(type));
            if (known && name == known) {
                return ggml_type(type);
            }
        }
        throw std::runtime_error("unknown type " + name);
    }

    void run(llama_batch batch) {
        require(llama_decode(context(), batch) == 0, "decoding failed");
        llama_synchronize(context());
    }

    const Options &options;
    llama_model_ptr model;
    llama_adapter_lora *lora = nullptr; // The model owns it.
    std::unique_ptr<ggml_threadpool, decltype(&ggml_threadpool_free)> pool{nullptr, ggml_threadpool_free};
    llama_context_ptr owned_context;
};
