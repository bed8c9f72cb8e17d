// A sound file with seeded damage in several places at once.
#include "any_file.h"
#include "sample_graphs.h"

enum { SEEDS = 20000 };

static void damage(struct bytes *file, uint32_t *state) {
    const uint64_t numbers[] = {0, 1, 2, 9, 32, 64, 1 << 30, INT32_MAX, UINT32_MAX, 1ull << 61, INT64_MAX, UINT64_MAX};
    const size_t at = draw(state, (uint32_t)file->size - 8), len = 1 << draw(state, 4);
    unsigned char *place = file->data + at;
    switch (draw(state, 4)) {
    case 0:
        *place ^= 1 << draw(state, 8);
        break;
    case 1:
        memcpy(place, &numbers[draw(state, COUNT_OF(numbers))], len);
        break;
    case 2:
        memmove(place, file->data + draw(state, (uint32_t)file->size - 8), len);
        break;
    default:
        memmove(place, place + len, (file->size -= len) - at);
    }
}

int main(void) {
    struct ggml_context *tensors = sample_tensors();
    struct gguf_context *sample = sample_file(tensors);
    gguf_set_val_u32(sample, GGUF_KEY_GENERAL_ALIGNMENT, 16);
    const struct bytes sound = written_bytes(sample, false);
    CHECK(check_any_file(sound));

    unsigned char *copy = malloc(sound.size);
    int loaded = 0;
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        struct bytes file = {memcpy(copy, sound.data, sound.size), sound.size};
        for (uint32_t state = seed, count = 0; count <= seed % 3; count++) {
            damage(&file, &state);
        }
        loaded += check_any_file(file);
    }
    CHECK(loaded > 0 && loaded < SEEDS);
    free(copy);
    free(sound.data);
    gguf_free(sample);
    ggml_free(tensors);
}
