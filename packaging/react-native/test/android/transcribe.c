// Compiled into whisper.rn's library, which exports nothing but its JNI functions.

#include <stdio.h>
#include <whisper.h>

__attribute__((visibility("default"))) int transcribe(const char *model_path, const char *samples_path) {
    static float samples[WHISPER_SAMPLE_RATE * WHISPER_CHUNK_SIZE];
    FILE *file = fopen(samples_path, "rb");
    struct whisper_context *context = whisper_init_from_file_with_params(model_path, whisper_context_default_params());
    if (!file || !context) {
        return 1;
    }
    const size_t count = fread(samples, sizeof *samples, sizeof samples / sizeof *samples, file);
    const int failure =
        whisper_full(context, whisper_full_default_params(WHISPER_SAMPLING_GREEDY), samples, (int)count);
    printf("%s\n", whisper_print_system_info());
    for (int segment = 0; segment < whisper_full_n_segments(context); segment++) {
        printf("%s\n", whisper_full_get_segment_text(context, segment));
    }
    whisper_free(context);
    fclose(file);
    return failure;
}
