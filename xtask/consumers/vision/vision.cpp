// Runs llama.cpp's image encoders.

#include "llama_session.h"

#include "clip-impl.h"
#include "clip-model.h"
#include "mtmd-helper.h"

#include <cmath>

// Reports runs a second of the encoder in --model, on a made-up image of its own size. It needs no language model.
static void bench(const Options &options) {
    clip_context_params params = {};
    params.flash_attn_type =
        options.is_on("--flash-attention") ? CLIP_FLASH_ATTN_TYPE_ENABLED : CLIP_FLASH_ATTN_TYPE_DISABLED;
    params.warmup = true; // This only reserves memory.
    const std::string &path = options.text("--model");
    const std::unique_ptr<clip_ctx, decltype(&clip_free)> encoder(clip_init(path.c_str(), params).ctx_v, clip_free);
    require(encoder != nullptr, "cannot load the model " + path);

    const int side = clip_get_hparams(encoder.get())->image_size;
    std::vector<float> pixels(3 * side * side);
    for (size_t i = 0; i < pixels.size(); i++) {
        pixels[i] = std::sin(float(i));
    }
    clip_image_f32 image;
    image.set_size({side, side}, false, false);
    image.cpy_buf(pixels);
    std::vector<float> embeddings(clip_n_output_tokens(encoder.get(), &image) * clip_n_mmproj_embd(encoder.get()));
    report_rate("prompt", 1, [&] {
        require(clip_image_encode(encoder.get(), options.threads(), &image, embeddings), "encoding failed");
    });
    require(std::all_of(embeddings.begin(), embeddings.end(), [](float x) { return std::isfinite(x); }),
            "the result is not finite");
}

// Prints at most --tokens tokens that follow --prompt, in which <__media__> stands for the file --image.
// The encoder in --projector makes the image's embeddings, which go to the file --embeddings as raw floats.
static void look(const Options &options) {
    Session session(options);
    session.start(2048);
    mtmd_context_params params = mtmd_context_params_default();
    params.print_timings = false;
    params.n_threads = options.threads();
    params.flash_attn_type =
        options.is_on("--flash-attention") ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    const mtmd::context_ptr eyes(
        mtmd_init_from_file(options.text("--projector").c_str(), llama_get_model(session.context()), params));
    require(eyes != nullptr, "cannot load the model " + options.text("--projector"));

    const mtmd::bitmap_ptr image(
        mtmd_helper_bitmap_init_from_file(eyes.get(), options.text("--image").c_str(), false).bitmap);
    require(image != nullptr, "cannot read the image " + options.text("--image"));
    const std::string &prompt = options.text("--prompt");
    const mtmd_input_text text = {prompt.c_str(), prompt.size(), true, true};
    const mtmd_bitmap *images[] = {image.get()};
    const mtmd::input_chunks_ptr chunks(mtmd_input_chunks_init());
    require(mtmd_tokenize(eyes.get(), chunks.get(), &text, images, 1) == 0, "cannot split the prompt");

    std::ofstream embeddings(options.text("--embeddings"), std::ios::binary);
    llama_pos past = 0;
    for (size_t i = 0; i < mtmd_input_chunks_size(chunks.get()); i++) {
        const mtmd_input_chunk *chunk = mtmd_input_chunks_get(chunks.get(), i);
        require(mtmd_helper_eval_chunk_single(eyes.get(), session.context(), chunk, past, 0, Session::BATCH, true,
                                              &past) == 0,
                "decoding failed");
        if (mtmd_input_chunk_get_type(chunk) == MTMD_INPUT_CHUNK_TYPE_IMAGE) {
            const size_t count = mtmd_input_chunk_get_n_tokens(chunk) * session.n_embd();
            embeddings.write(reinterpret_cast<const char *>(mtmd_get_output_embd(eyes.get())), count * sizeof(float));
        }
    }
    require(embeddings.flush().good(), "cannot write " + options.text("--embeddings"));

    const llama_sampler_ptr sampler(llama_sampler_init_greedy());
    for (int count = 0; count < options.number("--tokens", 32); count++) {
        const llama_token token = llama_sampler_sample(sampler.get(), session.context(), -1);
        if (llama_vocab_is_eog(session.vocab(), token)) {
            break;
        }
        fputs(session.piece(token).c_str(), stdout);
        session.decode({token});
    }
    puts("");
}

int main(int argc, char **argv) {
    llama_log_set(log_errors, nullptr);
    mtmd_helper_log_set(log_errors, nullptr);
    llama_backend_init();
    return run_command(argc, argv, {{"bench", bench}, {"look", look}});
}
