// `ceilings THREADS` prints int8 and f32 operations a second, and bytes read a second.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#if defined(__x86_64__)
#include <immintrin.h>
#define VECTOR_REGISTER "+v"
#else
#include <arm_neon.h>
#define VECTOR_REGISTER "+w"
#endif

#if defined(__AVX512BW__)
constexpr int WIDTH = 64;
#elif defined(__AVX2__)
constexpr int WIDTH = 32;
#else
constexpr int WIDTH = 16;
#endif

using Floats = float __attribute__((vector_size(WIDTH)));
using Ints = int32_t __attribute__((vector_size(WIDTH)));

// Adds the products of WIDTH pairs of bytes to 32-bit sums, in the fewest instructions that this CPU needs.
static Ints add_products(Ints sums, Ints a, Ints b) {
#if defined(__AVX512VNNI__)
    return Ints(_mm512_dpbusd_epi32(__m512i(sums), __m512i(a), __m512i(b)));
#elif defined(__AVX512BW__)
    return sums + Ints(_mm512_madd_epi16(_mm512_maddubs_epi16(__m512i(a), __m512i(b)), _mm512_set1_epi16(1)));
#elif defined(__AVXVNNI__)
    return Ints(_mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(a), __m256i(b)));
#elif defined(__AVX2__)
    return sums + Ints(_mm256_madd_epi16(_mm256_maddubs_epi16(__m256i(a), __m256i(b)), _mm256_set1_epi16(1)));
#elif defined(__x86_64__)
    return sums + Ints(_mm_madd_epi16(_mm_maddubs_epi16(__m128i(a), __m128i(b)), _mm_set1_epi16(1)));
#elif defined(__ARM_FEATURE_DOTPROD)
    return Ints(vdotq_s32(int32x4_t(sums), int8x16_t(a), int8x16_t(b)));
#else
    const int16x8_t low = vmull_s8(vget_low_s8(int8x16_t(a)), vget_low_s8(int8x16_t(b)));
    return Ints(vpadalq_s16(int32x4_t(sums), vmlal_high_s8(low, int8x16_t(a), int8x16_t(b))));
#endif
}

static Floats add_products(Floats sums, Floats a, Floats b) { return sums + a * b; }

// Hides a value from the optimiser, so that the work on it is neither hoisted nor dropped.
template <typename Vector> static void hide(Vector &value) { asm volatile("" : VECTOR_REGISTER(value)); }

// Enough independent sums to cover the latency, and few enough for 16 registers.
constexpr int CHAINS = 10;
constexpr int ROUNDS = 5'000'000;

template <typename Vector> static void multiply(int) {
    Vector sums[CHAINS] = {}, a = {}, b = {};
    hide(b);
    for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 16
        for (Vector &sum : sums) {
            hide(a);
            Vector next = add_products(sum, a, b);
            hide(next);
            sum = next;
        }
    }
}

// The best of several runs of `work` on every thread.
template <typename Work> static double best_seconds(int n_threads, Work work) {
    double best = 1e9;
    for (int run = 0; run < 7; run++) {
        const auto start = std::chrono::steady_clock::now();
        std::vector<std::thread> threads;
        for (int i = 0; i < n_threads; i++) {
            threads.emplace_back(work, i);
        }
        for (std::thread &thread : threads) {
            thread.join();
        }
        best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    return best;
}

// Bytes a second, when each thread reads its share in this many streams.
template <size_t STREAMS> static double bandwidth(const std::vector<Ints> &memory, int n_threads) {
    constexpr size_t LINE = 64 / WIDTH, AHEAD = 4096 / WIDTH;
    // An odd number of lines keeps the streams out of each other's cache sets.
    const size_t length = (((memory.size() - AHEAD) / LINE / n_threads / STREAMS - 1) | 1) * LINE;
    const double seconds = best_seconds(n_threads, [&](int thread) {
        Ints sum = {};
        for (size_t i = 0; i < length; i += LINE) {
            for (size_t stream = 0; stream < STREAMS; stream++) {
                const Ints *line = &memory[(thread * STREAMS + stream) * length + i];
                __builtin_prefetch(line + AHEAD);
                for (size_t part = 0; part < LINE; part++) {
                    sum ^= line[part];
                }
            }
        }
        hide(sum);
    });
    return length * WIDTH * STREAMS * n_threads / seconds;
}

int main(int argc, char **argv) {
    const int n_threads = argc > 1 ? std::max(1, atoi(argv[1])) : 1;
    const double operations = 2.0 * n_threads * ROUNDS * CHAINS;
    printf("int8 %g\n", operations * WIDTH / best_seconds(n_threads, multiply<Ints>));
    printf("f32 %g\n", operations * WIDTH / sizeof(float) / best_seconds(n_threads, multiply<Floats>));

    // Far more than any cache. Some CPUs keep more loads in flight with several streams, and some with one.
    const std::vector<Ints> memory((size_t(768) << 20) / WIDTH, Ints{1});
    printf("bandwidth %g\n", std::max(bandwidth<1>(memory, n_threads), bandwidth<4>(memory, n_threads)));
}
