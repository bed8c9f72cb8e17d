// Times the encoder of whisper.cpp's Parakeet.

#include "driver.h"
#include "parakeet.h"

#include <cmath>
#include <memory>
#include <vector>

// Reports runs a second on a made-up spectrogram that fills the window of --model.
static void bench(const Options &options) {
    const std::string &path = options.text("--model");
    const std::unique_ptr<parakeet_context, decltype(&parakeet_free)> context(
        parakeet_init_from_file_with_params(path.c_str(), parakeet_context_default_params()), parakeet_free);
    require(context != nullptr, "cannot load the model " + path);

    const int frames = parakeet_model_n_audio_ctx(context.get()), bands = parakeet_model_n_mels(context.get());
    std::vector<float> mel(frames * bands);
    for (size_t i = 0; i < mel.size(); i++) {
        mel[i] = std::sin(float(i));
    }
    require(parakeet_set_mel(context.get(), mel.data(), frames, bands) == 0, "cannot set the spectrogram");
    report_rate("prompt", 1,
                [&] { require(parakeet_encode(context.get(), 0, options.threads()) == 0, "encoding failed"); });
}

int main(int argc, char **argv) {
    parakeet_log_set(log_errors, nullptr);
    return run_command(argc, argv, {{"bench", bench}});
}
