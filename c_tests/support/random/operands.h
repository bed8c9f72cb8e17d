// Random operands: any type, on any view, new or from an earlier step.
#pragma once

#include "choices.h"
#include "values.h"

#include <map>
#include <numeric>
#include <random>

// Ends a step that would take too long.
struct TooLarge {};

class Operands : public Choices {
public:
    static constexpr int64_t MAX_ELEMENTS = 1 << 16;
    // The name of an operand that the C library takes in no other type.
    static constexpr const char *KEEPS_TYPE = "typed";

    ggml_context *const ctx;
    // A wild step breaks the op's rules at random. Its result means nothing, but the process must live.
    bool is_wild = false;
    std::vector<tensor *> results;

    Operands(Choices choices, ggml_context *ctx) : Choices(choices), ctx(ctx) {}

    // Memory of the exact size, so that a sanitiser sees any access beyond it.
    void allocate(tensor *t) {
        if (ggml_nelements(t) > 8 * MAX_ELEMENTS) {
            throw TooLarge{};
        }
        t->data = memory.emplace_back(std::max<size_t>(ggml_nbytes(t), 1), 0x7b).data();
    }

    int param(int low, int high) { return is_wild && one_in(3) ? between(-3, 12) : between(low, high); }
    float number(float low, float high) {
        return is_wild && one_in(4) ? pick<float>({0, -1, 1e30f, INFINITY, NAN}) : low + (high - low) * below(17) / 16;
    }

    Shape shape() { return {many(), one_in(6) ? many() : few(), few(), few()}; }
    Shape tile_of(Shape whole) {
        return {divisor_of(whole[0]), divisor_of(whole[1]), divisor_of(whole[2]), divisor_of(whole[3])};
    }
    ggml_type float_type() { return pick({F32, F32, F32, F16, BF16}); }

    ggml_type quantised_type() {
        const ggml_type type = ggml_type(below(GGML_TYPE_COUNT));
        const bool is_for_weights = ggml_blck_size(type) > 1 && type != GGML_TYPE_Q8_1 && type != GGML_TYPE_Q8_K;
        return is_for_weights ? type : pick({GGML_TYPE_Q4_0, GGML_TYPE_Q8_0, GGML_TYPE_Q4_K, GGML_TYPE_Q6_K});
    }

    ggml_type weight_type() { return one_in(2) ? quantised_type() : float_type(); }
    int64_t row_len(ggml_type type) { return ggml_is_quantized(type) ? ggml_blck_size(type) * few() : many(); }

    // Floats of any shape.
    tensor *any() { return !results.empty() && !is_wild && one_in(2) ? earlier() : floats(shape()); }
    tensor *floats(Shape shape) { return typed(float_type(), shape); }
    tensor *f32(Shape shape) { return typed(F32, shape); }

    tensor *typed(ggml_type type, Shape shape) {
        disturb(type, shape);
        tensor *source = !results.empty() && one_in(3) ? earlier() : nullptr;
        if (source && source->type == type && ggml_is_contiguous(source) && count_of(shape) <= ggml_nelements(source)) {
            return ggml_reshape_4d(ctx, ggml_view_1d(ctx, source, count_of(shape), 0), shape[0], shape[1], shape[2],
                                   shape[3]);
        }
        tensor *t = filled(type, shape, uniform(-1, 1));
        if (t->view_src && one_in(6)) {
            // Rows that repeat, or overlap.
            t->nb[between(1, 3)] = one_in(2) ? 0 : ggml_type_size(type);
        }
        return t;
    }

    tensor *ranged(Shape shape, float low, float high, ggml_type type = F32) {
        disturb(type, shape);
        return filled(type, shape, uniform(low, high));
    }

    // Something to overwrite, which nothing else reads.
    tensor *target(ggml_type type, Shape shape) {
        tensor *t = ranged(shape, -1, 1, type);
        return !is_wild && one_in(4) ? ggml_dup(ctx, t) : t;
    }

    tensor *ids(Shape shape, int limit) {
        return is_wild && one_in(3) ? ranged(shape, -2, pick({float(limit + 2), 1e9f}), I32)
                                    : ranged(shape, 0, limit - 0.01f, I32);
    }

    // Whole numbers below `limit`, or as floats a small part of that, with none twice in a row of the tensor.
    tensor *distinct(ggml_type type, Shape shape, int64_t limit) {
        disturb(type, shape);
        int64_t step = between(1, 100), next = below(256);
        while (std::gcd(step, limit) != 1) {
            step++;
        }
        return filled(type, shape,
                      [=]() mutable { return (next += step) % limit / (is_integer(type) ? 1.0f : 256.0f); });
    }

    // Every row sees its first cell.
    tensor *mask(ggml_type type, Shape shape) {
        disturb(type, shape);
        const int64_t len = std::max<int64_t>(shape[0], 1), visible = between(1, 255);
        auto value = [=, cell = int64_t(0), noise = uniform(-1, 1)]() mutable {
            const int64_t column = cell % len, row = cell++ / len;
            const float drawn = noise();
            return column > 0 && (column > visible + row || drawn < -0.9f) ? -INFINITY : visible % 2 ? drawn : 0;
        };
        return ggml_set_name(write(leaf(type, shape), value), KEEPS_TYPE);
    }

private:
    std::vector<Bytes> memory;
    std::minstd_rand random;

    struct Uniform {
        std::minstd_rand *random;
        float low, high;
        float operator()() const { return low + (high - low) * float((*random)() & 0xffff) / 0x10000; }
    };
    Uniform uniform(float low, float high) { return {&random, low, high}; }

    tensor *earlier() { return results[below(int(results.size()))]; }

    void disturb(ggml_type &type, Shape &shape) {
        if (is_wild && one_in(6)) {
            type = one_in(3) ? quantised_type()
                             : pick({F32, F16, BF16, I32, I64, GGML_TYPE_I8, GGML_TYPE_Q8_1, GGML_TYPE_Q8_K});
            shape[0] = GGML_PAD(shape[0], ggml_blck_size(type));
        }
        if (is_wild && one_in(3)) {
            const int dim = below(4);
            shape[dim] = pick<int64_t>({0, 1, shape[dim] + (dim ? 1 : ggml_blck_size(type)), 2 * shape[dim]});
        }
        for (int64_t &len : shape) {
            len = std::max<int64_t>(len, 0);
        }
        shape[0] = GGML_PAD(shape[0], ggml_blck_size(type));
    }

    tensor *leaf(ggml_type type, Shape shape) {
        if (count_of(shape) > MAX_ELEMENTS) {
            throw TooLarge{};
        }
        tensor *t = ggml_new_tensor(ctx, type, 4, shape.data());
        allocate(t);
        return t;
    }

    // Dense, or with gaps, another order of dimensions, or an odd address.
    template <typename Next> tensor *filled(ggml_type type, Shape shape, Next next) {
        if (!one_in(2)) {
            return write(leaf(type, shape), next);
        }
        int order[4] = {0, 1, 2, 3};
        if (one_in(2)) {
            const int first = ggml_is_quantized(type) || one_in(2);
            for (int dim = first; dim < 3; dim++) {
                std::swap(order[dim], order[between(dim, 3)]);
            }
        }
        const bool has_gaps = one_in(2);
        const size_t offset = one_in(2) ? 0 : one_in(4) ? 1 : ggml_type_size(type);
        Shape stored;
        size_t strides[5] = {ggml_type_size(type)};
        for (int dim = 0; dim < 4; dim++) {
            stored[dim] = shape[order[dim]];
            strides[dim + 1] =
                strides[dim] * (stored[dim] / (dim ? 1 : ggml_blck_size(type)) + (has_gaps && dim < 3 ? below(3) : 0));
        }
        tensor *whole = leaf(type, {int64_t(strides[4] / strides[0] + 1) * ggml_blck_size(type), 1, 1, 1});
        tensor *view = ggml_view_4d(ctx, whole, stored[0], stored[1], stored[2], stored[3], strides[1], strides[2],
                                    strides[3], offset);
        return write(ggml_permute(ctx, view, order[0], order[1], order[2], order[3]), next);
    }

    template <typename Next> tensor *write(tensor *t, Next next) {
        const size_t size = ggml_type_size(t->type);
        const Bytes *blocks = ggml_is_quantized(t->type) ? &sample_blocks(t->type) : nullptr;
        const bool has_extremes = is_wild && !is_integer(t->type) && one_in(4);
        for_each_block(t, [&](char *block) {
            const float extremes[] = {NAN, INFINITY, -INFINITY, 3e38f, 1e-42f};
            const float value = has_extremes && random() % 8 == 0 ? extremes[random() % 5] : next();
            const auto put = [&](auto element) { memcpy(block, &element, sizeof element); };
            if (has_extremes && blocks) {
                std::generate_n(block, size, std::ref(random));
            } else if (blocks) {
                memcpy(block, &(*blocks)[random() % (blocks->size() / size) * size], size);
            } else if (t->type == F16) {
                put(ggml_fp32_to_fp16(value));
            } else if (t->type == BF16) {
                put(ggml_fp32_to_bf16(value));
            } else if (is_integer(t->type)) {
                t->type == I32 ? put(int32_t(value)) : put(int64_t(value));
            } else {
                memcpy(block, &value, std::min(size, sizeof value));
            }
        });
        return t;
    }

    // Quantising is too slow to do for each operand.
    static const Bytes &sample_blocks(ggml_type type) {
        static std::map<ggml_type, Bytes> samples;
        Bytes &blocks = samples[type];
        if (blocks.empty()) {
            const int len = 7 * 256;
            std::minstd_rand random;
            Values values(len), importance(len, 1);
            std::generate(values.begin(), values.end(), Uniform{&random, -1, 1});
            blocks.resize(ggml_row_size(type, len));
            if (type != GGML_TYPE_Q8_1 && type != GGML_TYPE_Q8_K) {
                ggml_quantize_chunk(type, values.data(), blocks.data(), 0, 1, len, importance.data());
            }
        }
        return blocks;
    }
};
