// Runs whisper.cpp. Every command takes --model and --threads. --audio names raw floats, 16 kHz mono.

#include "driver.h"
#include "whisper.h"

// Older releases have no `vad` or `parakeet`.
#if __has_include("parakeet.h")
#include "parakeet.h"
#define IS_CURRENT
#endif

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <memory>
#include <vector>

// Owns a model that has just been loaded.
template <typename Context> static auto loaded(Context *context, void (*release)(Context *), const Options &options) {
    require(context != nullptr, "cannot load the model " + options.text("--model"));
    return std::unique_ptr<Context, void (*)(Context *)>(context, release);
}

static auto load_whisper(const Options &options) {
    whisper_context_params params = whisper_context_default_params();
#ifdef IS_CURRENT
    params.flash_attn = options.is_on("--flash-attention");
    if (options.is_on("--align")) {
        params.dtw_token_timestamps = true;
        params.dtw_aheads_preset = WHISPER_AHEADS_N_TOP_MOST;
        params.dtw_n_top = 2;
    }
#endif
    return loaded(whisper_init_from_file_with_params(options.text("--model").c_str(), params), whisper_free, options);
}

static std::vector<float> read_audio(const Options &options) {
    const std::string bytes = read_file(options.text("--audio"));
    std::vector<float> samples(bytes.size() / sizeof(float));
    require(!samples.empty(), "the audio is empty");
    memcpy(samples.data(), bytes.data(), samples.size() * sizeof(float));
    return samples;
}

static void print_segments(whisper_context *context, whisper_state *, int n_new, void *) {
    const int end = whisper_full_n_segments(context);
    for (int segment = end - n_new; segment < end; segment++) {
        const char *text = whisper_full_get_segment_text(context, segment);
        puts(text + strspn(text, " "));
    }
    fflush(stdout);
}

// Streams the transcript, in --language, searching with --beams, in windows of --frames.
// With `--align on`, prints for each token instead: its id, its start, its end and its aligned time, in hundredths.
static void transcribe(const Options &options) {
    const auto context = load_whisper(options);
    const std::vector<float> samples = read_audio(options);
    const int beams = options.number("--beams", 1);
    const bool align = options.is_on("--align");

    whisper_full_params params =
        whisper_full_default_params(beams > 1 ? WHISPER_SAMPLING_BEAM_SEARCH : WHISPER_SAMPLING_GREEDY);
    params.n_threads = options.threads();
    params.beam_search.beam_size = beams;
    params.language = options.has("--language") ? options.text("--language").c_str() : "en";
    params.audio_ctx = options.number("--frames", 0);
    params.print_progress = false;
    params.token_timestamps = align;
    params.new_segment_callback = align ? nullptr : print_segments;

    const Stopwatch stopwatch;
    require(whisper_full(context.get(), params, samples.data(), samples.size()) == 0, "transcribing failed");
    const double seconds = stopwatch.seconds();

    int n_tokens = 0;
    for (int segment = 0; segment < whisper_full_n_segments(context.get()); segment++) {
        const int count = whisper_full_n_tokens(context.get(), segment);
        n_tokens += count;
#ifdef IS_CURRENT
        for (int i = 0; align && i < count; i++) {
            const whisper_token_data token = whisper_full_get_token_data(context.get(), segment, i);
            if (token.id < whisper_token_eot(context.get())) {
                printf("%d %d %d %d\n", token.id, int(token.t0), int(token.t1), int(token.t_dtw));
            }
        }
#endif
    }
    fprintf(stderr, "(%.1f s of audio in %.2f s; %d tokens, %.1f a second)\n",
            double(samples.size()) / WHISPER_SAMPLE_RATE, seconds, n_tokens, n_tokens / seconds);
}

#ifdef IS_CURRENT
// Writes Silero's probability of speech for each frame. With `--time on`, it answers each line of the standard input
// with the seconds that all take, one at a time.
static void vad(const Options &options) {
    whisper_vad_context_params params = whisper_vad_default_context_params();
    params.n_threads = options.threads();
    const auto context = loaded(whisper_vad_init_from_file_with_params(options.text("--model").c_str(), params),
                                whisper_vad_free, options);
    const std::vector<float> samples = read_audio(options);
    const auto detect = [&] {
        require(whisper_vad_detect_speech(context.get(), samples.data(), samples.size()), "detecting speech failed");
    };
    if (options.is_on("--time")) {
        for (std::string line; std::getline(std::cin, line);) {
            const Stopwatch stopwatch;
            detect();
            std::cout << stopwatch.seconds() << std::endl;
        }
        return;
    }
    detect();
    write_floats(whisper_vad_probs(context.get()), whisper_vad_n_probs(context.get()));
}

// Writes four floats for each of Parakeet's tokens: its id, its frame, its duration and its probability.
static void parakeet(const Options &options) {
    const std::string &path = options.text("--model");
    const auto context = loaded(parakeet_init_from_file_with_params(path.c_str(), parakeet_context_default_params()),
                                parakeet_free, options);
    const std::vector<float> samples = read_audio(options);
    parakeet_full_params params = parakeet_full_default_params(PARAKEET_SAMPLING_GREEDY);
    params.n_threads = options.threads();
    require(parakeet_full(context.get(), params, samples.data(), samples.size()) == 0, "transcribing failed");

    for (int segment = 0; segment < parakeet_full_n_segments(context.get()); segment++) {
        for (int i = 0; i < parakeet_full_n_tokens(context.get(), segment); i++) {
            const parakeet_token_data token = parakeet_full_get_token_data(context.get(), segment, i);
            const float fields[] = {float(token.id), float(token.frame_index), float(token.duration_value), token.p};
            write_floats(fields, std::size(fields));
        }
    }
}
#endif

// Gives the encoder a made-up spectrogram, of which it is to read a window of --frames.
static void set_spectrogram(whisper_context *context, const Options &options) {
    const int n_mels = whisper_model_n_mels(context);
    const int n_frames = 2 * whisper_model_n_audio_ctx(context);
    std::vector<float> mel(n_frames * n_mels);
    for (size_t i = 0; i < mel.size(); i++) {
        mel[i] = std::sin(float(i));
    }
    require(whisper_set_mel(context, mel.data(), n_frames, n_mels) == 0, "cannot set the spectrogram");

    if (options.has("--frames")) {
        // Only a transcription sets the window's length, so one is started and stopped.
        whisper_full_params params = whisper_full_default_params(WHISPER_SAMPLING_GREEDY);
        params.audio_ctx = options.number("--frames", 0);
        params.encoder_begin_callback = [](whisper_context *, whisper_state *, void *) { return false; };
        whisper_full(context, params, nullptr, 0);
    }
}

// Times the encoder on one window of --frames, and the decoder on --tokens tokens. Both are reported as runs a second.
static void bench(const Options &options) {
    const Stopwatch starting;
    const auto context = load_whisper(options);
    report("load_ms", starting.seconds() * 1e3);

    const int threads = options.threads();
    set_spectrogram(context.get(), options);
    report_rate("prompt", 1, [&] { require(whisper_encode(context.get(), 0, threads) == 0, "encoding failed"); });

    const int count = options.number("--tokens", 64);
    report_rate("generation", count, [&] {
        for (whisper_token token = 0; token < count; token++) {
            require(whisper_decode(context.get(), &token, 1, token, threads) == 0, "decoding failed");
        }
    });
    report_memory();
}

// Writes the logits of --tokens tokens: those that start a transcript, and then the file --text.
static void logits(const Options &options) {
    const auto owner = load_whisper(options);
    whisper_context *context = owner.get();
    set_spectrogram(context, options);
    require(whisper_encode(context, 0, options.threads()) == 0, "encoding failed");

    std::vector<whisper_token> tokens = {whisper_token_sot(context)};
    if (whisper_is_multilingual(context)) {
        tokens.insert(tokens.end(),
                      {whisper_token_lang(context, whisper_lang_id("en")), whisper_token_transcribe(context)});
    }
    tokens.push_back(whisper_token_not(context));
    const std::string text = read_file(options.text("--text"));
    std::vector<whisper_token> words(text.size());
    words.resize(std::max(0, whisper_tokenize(context, text.c_str(), words.data(), words.size())));
    tokens.insert(tokens.end(), words.begin(), words.end());

    const int count = options.number("--tokens", tokens.size());
    require(size_t(count) <= tokens.size(), "the text has only " + std::to_string(tokens.size()) + " tokens");
    for (int done = 0; done < count; done++) {
        require(whisper_decode(context, &tokens[done], 1, done, options.threads()) == 0, "decoding failed");
        write_floats(whisper_get_logits(context), whisper_n_vocab(context));
    }
}

// Prints what the library says of itself and of the CPU.
static void describe(const Options &) { puts(whisper_print_system_info()); }

int main(int argc, char **argv) {
// The oldest release has no such function.
#if GGML_MAX_SRC > 6
    whisper_log_set(log_errors, nullptr);
#endif
#ifdef IS_CURRENT
    parakeet_log_set(log_errors, nullptr);
    return run_command(argc, argv,
                       {{"bench", bench},
                        {"describe", describe},
                        {"logits", logits},
                        {"parakeet", parakeet},
                        {"transcribe", transcribe},
                        {"vad", vad}});
#else
    return run_command(argc, argv,
                       {{"bench", bench}, {"describe", describe}, {"logits", logits}, {"transcribe", transcribe}});
#endif
}
