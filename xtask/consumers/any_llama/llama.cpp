// The `chat` command of the drivers, built by their CMakeLists.txt, for a llama.cpp of any release since 2025.

#include "driver.h"
#include "llama.h"

#include <type_traits>
#include <vector>

// The oldest names of these functions are the only ones that every release has.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

// Of two overloads, the one that takes an int is chosen if it compiles.
template <typename Params>
static auto set_flash_attention(Params &params, bool on, int) -> decltype(void(params.flash_attn)) {
    params.flash_attn = on;
}
template <typename Params> static void set_flash_attention(Params &params, bool on, long) {
    params.flash_attn_type = decltype(params.flash_attn_type)(on);
}
template <typename Model> static auto vocabulary(Model *model, int) -> decltype(llama_model_get_vocab(model)) {
    return llama_model_get_vocab(model);
}
template <typename Model> static Model *vocabulary(Model *model, long) { return model; }

// Prints the answer to --prompt, of at most --tokens tokens, from a model that takes ChatML.
static void chat(const Options &options) {
    llama_model *model = llama_load_model_from_file(options.text("--model").c_str(), llama_model_default_params());
    require(model != nullptr, "cannot load the model " + options.text("--model"));
    llama_context_params params = llama_context_default_params();
    params.n_threads = params.n_threads_batch = options.threads();
    set_flash_attention(params, options.is_on("--flash-attention"), 0);
    llama_context *context = llama_new_context_with_model(model, params);
    require(context != nullptr, "cannot create a context");

    const auto vocab = vocabulary(model, 0);
    const std::string text = "<|im_start|>user\n" + options.text("--prompt") + "<|im_end|>\n<|im_start|>assistant\n";
    std::vector<llama_token> tokens(text.size());
    tokens.resize(llama_tokenize(vocab, text.data(), text.size(), tokens.data(), tokens.size(), true, true));
    llama_sampler *sampler = llama_sampler_init_greedy();
    for (int count = 0; count < options.number("--tokens", 64); count++) {
        require(llama_decode(context, llama_batch_get_one(tokens.data(), tokens.size())) == 0, "decoding failed");
        tokens = {llama_sampler_sample(sampler, context, -1)};
        if (llama_token_is_eog(vocab, tokens[0])) {
            break;
        }
        char piece[256];
        printf("%.*s", llama_token_to_piece(vocab, tokens[0], piece, sizeof piece, 0, false), piece);
    }
    llama_sampler_free(sampler);
    llama_free(context);
    llama_free_model(model);
}

int main(int argc, char **argv) {
    llama_log_set(log_errors, nullptr);
    llama_backend_init();
    return run_command(argc, argv, {{"chat", chat}});
}
