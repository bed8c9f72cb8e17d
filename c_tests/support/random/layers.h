// Random convolutions, pooling, resizing and recurrent layers.
#pragma once

#include "products.h"

// A window along one axis, and an image that it fits in.
struct Slide {
    int kernel, stride, padding, dilation, image;

    explicit Slide(Operands &m)
        : kernel(m.between(1, 4)), stride(m.param(1, 3)), padding(m.param(0, kernel - 1)), dilation(m.param(1, 2)),
          image(2 * kernel - 1 + m.below(8)) {}

    int places(int spacing) const {
        return (image + 2 * padding - spacing * (kernel - 1) - 1) / std::max(stride, 1) + 1;
    }
};

inline Step random_scan(Operands &m) {
    const int depth = m.between(1, 40), len = m.few(), heads = m.few(), tokens = m.few(), sequences = m.few(),
              slots = m.few();
    const Shape b = {depth, m.divisor_of(heads), tokens, sequences};
    return {{m.f32({depth, len, heads, slots}), m.f32({len, heads, tokens, sequences}),
             m.f32({heads, tokens, sequences, 1}), m.ranged({m.pick({1, depth}), heads, 1, 1}, -2, 0), m.f32(b),
             m.f32(b), m.ids({sequences, 1, 1, 1}, slots)},
#ifdef RGGML_HAS_SSM_SCAN_SNAPSHOTS
            OP(ggml_ssm_scan(c, t[0], t[1], t[2], t[3], t[4], t[5], t[6], 1))};
#else
            OP(ggml_ssm_scan(c, t[0], t[1], t[2], t[3], t[4], t[5], t[6]))};
#endif
}

inline const std::vector<Kind> LAYER_KINDS = {
    {"conv_1d",
     [](Operands &m) -> Step {
         const Slide x(m);
         const int channels = m.few();
         return {
             {m.typed(m.pick({F32, F16}), {x.kernel, channels, m.few(), 1}), m.floats({x.image, channels, m.few(), 1})},
             OP(ggml_conv_1d(c, t[0], t[1], x.stride, x.padding, x.dilation)),
             product_rounding(F16, x.kernel * channels)};
     }},
    {"conv_2d",
     [](Operands &m) -> Step {
         const Slide x(m), y(m);
         const int channels = m.few();
         const auto op = m.pick({ggml_conv_2d, ggml_conv_2d_direct, ggml_conv_2d_dw_direct});
         const bool is_depthwise = op == ggml_conv_2d_dw_direct;
         return {{m.typed(m.pick({F32, F16}),
                          {x.kernel, y.kernel, is_depthwise ? 1 : channels, is_depthwise ? channels : m.few()}),
                  m.f32({x.image, y.image, channels, m.few()})},
                 OP(op(c, t[0], t[1], x.stride, y.stride, x.padding, y.padding, x.dilation, y.dilation)),
                 product_rounding(F16, x.kernel * y.kernel * channels)};
     }},
    {"conv_3d",
     [](Operands &m) -> Step {
         const Slide x(m), y(m), z(m);
         const int channels = m.param(1, 2), batches = m.param(1, 2), filters = m.param(1, 2);
         const bool is_direct = m.one_in(2);
         return {{m.typed(m.pick({F32, F16}), {x.kernel, y.kernel, z.kernel, channels * filters}),
                  m.f32({x.image, y.image, z.image, channels * batches})},
                 OP(is_direct
                        ? ggml_conv_3d_direct(c, t[0], t[1], x.stride, y.stride, z.stride, x.padding, y.padding,
                                              z.padding, x.dilation, y.dilation, z.dilation, channels, batches, filters)
                        : ggml_im2col_3d(c, t[0], t[1], channels, x.stride, y.stride, z.stride, x.padding, y.padding,
                                         z.padding, x.dilation, y.dilation, z.dilation, F32)),
                 product_rounding(F16, 64)};
     }},
    {"conv_transpose",
     [](Operands &m) -> Step {
         const int channels = m.few(), stride = m.param(1, 3);
         const ggml_type type = m.pick({F32, F16});
         const double tolerance = product_rounding(type, 16 * channels);
         return m.one_in(2) ? Step{{m.typed(type, {m.few(), m.few(), channels, 1}), m.f32({m.many(), channels, 1, 1})},
                                   OP(ggml_conv_transpose_1d(c, t[0], t[1], stride, 0, 1)),
                                   tolerance}
                            : Step{{m.typed(type, {m.few(), m.few(), m.few(), channels}),
                                    m.f32({m.few(), m.few(), channels, 1})},
                                   OP(ggml_conv_transpose_2d_p0(c, t[0], t[1], stride)),
                                   tolerance};
     }},
    {"col2im",
     [](Operands &m) -> Step {
         const Slide x(m), y(m);
         const Shape image = {x.image, y.image, m.few(), m.few()};
         if (m.one_in(2)) {
             return {{m.floats({x.kernel * image[2], x.image + 2, 1, 1})},
                     OP(ggml_col2im_1d(c, t[0], x.stride, image[2], x.padding / 2))};
         }
         return {{m.f32({x.kernel * y.kernel * image[2], x.places(x.dilation), y.places(y.dilation), image[3]}),
                  m.f32({x.kernel, y.kernel, image[2], 1})},
                 OP(ggml_im2col_back(c, t[0], t[1], Shape(image).data(), x.stride, y.stride, x.padding, y.padding,
                                     x.dilation, y.dilation, true))};
     }},
    {"pool",
     [](Operands &m) -> Step {
         const Slide x(m), y(m);
         const auto op = m.pick({GGML_OP_POOL_MAX, GGML_OP_POOL_AVG});
         const Shape image = {x.image, y.image, m.few(), m.few()};
         const int which = m.below(3), width = m.param(x.kernel, x.kernel);
         return {{m.floats(image), m.f32({x.places(1), y.places(1), image[2], image[3]})},
                 OP(which == 0   ? ggml_pool_1d(c, t[0], op, width, x.stride, x.padding)
                    : which == 1 ? ggml_pool_2d(c, t[0], op, width, y.kernel, x.stride, y.stride, x.padding, y.padding)
                                 : ggml_pool_2d_back(c, t[1], t[0], op, width, y.kernel, x.stride, y.stride, x.padding,
                                                     y.padding))};
     }},
    {"interpolate",
     [](Operands &m) -> Step {
         const int filter = m.pick<int>({GGML_SCALE_MODE_NEAREST, GGML_SCALE_MODE_BILINEAR, GGML_SCALE_MODE_BICUBIC,
                                         GGML_SCALE_MODE_BILINEAR | GGML_SCALE_FLAG_ANTIALIAS});
         const int mode = filter | (m.one_in(3) ? GGML_SCALE_FLAG_ALIGN_CORNERS : 0);
         const Shape to = {m.param(1, 20), m.param(1, 9), m.few(), m.few()};
         return {{m.f32({m.between(1, 20), m.between(1, 9), m.few(), m.few()})},
                 OP(ggml_interpolate(c, t[0], to[0], to[1], to[2], to[3], mode))};
     }},
    {"ssm_conv",
     [](Operands &m) -> Step {
         const int taps = m.few(), channels = m.many();
         return {{m.floats({taps + m.below(5), channels, m.few(), 1}), m.floats({taps, channels, 1, 1})},
                 OP(ggml_ssm_conv(c, t[0], t[1]))};
     }},
    {"ssm_scan", random_scan},
    {"linear_attention",
     [](Operands &m) -> Step {
         const int which = m.below(3), sequences = m.between(1, 2);
         // The C library's RWKV 7 takes only whole multiples of its vectors.
         const int len = which == 2 && !m.is_wild ? 64 : m.between(1, 40);
         const Shape shape = {len, m.between(1, 2), sequences * m.between(1, 3), 1};
         return {{m.f32(shape), m.f32(shape), m.f32(shape), m.ranged(shape, 0.1f, 0.9f),
                  m.f32({len * len * shape[1], sequences, 1, 1}),
                  which == 2 ? m.ranged(shape, -0.1f, 0.1f) : m.f32({len, shape[1], 1, 1})},
                 OP(which == 0   ? ggml_rwkv_wkv6(c, t[0], t[1], t[2], t[5], t[3], t[4])
                    : which == 1 ? ggml_gated_linear_attn(c, t[0], t[1], t[2], t[3], t[4], 0.3f)
                                 : ggml_rwkv_wkv7(c, t[0], t[3], t[1], t[2], t[5], t[5], t[4]))};
     }},
    {"delta_net",
     [](Operands &m) -> Step {
         const int len = m.between(1, 20), heads = m.few(), tokens = m.few(), sequences = m.few(),
                   kept = m.param(1, tokens);
         const Shape keys = {len, m.divisor_of(heads), tokens, m.divisor_of(sequences)};
         return {{m.f32(keys), m.ranged(keys, -0.3f, 0.3f), m.f32({len, heads, tokens, sequences}),
                  m.ranged({m.pick({1, len}), heads, tokens, sequences}, -1, 0),
                  m.ranged({1, heads, tokens, sequences}, 0.1f, 0.9f), m.f32({len, len, heads, sequences})},
                 OP(ggml_gated_delta_net(c, t[0], t[1], t[2], t[3], t[4], t[5], kept))};
     }},
    {"streams",
     [](Operands &m) -> Step {
         const int len = m.many(), streams = m.few(), tokens = m.few(), rounds = m.param(1, 4);
         const Shape all = {len, streams, tokens, 1}, shares = {streams, tokens, 1, 1};
         switch (m.below(3)) {
         case 0:
             return {{m.f32({24, tokens, 1, 1}), m.ranged({3, 1, 1, 1}, -1, 1), m.f32({24, 1, 1, 1})},
                     OP(ggml_dsv4_hc_comb(c, t[0], t[1], t[2], 1e-6f, rounds))};
         case 1:
             return {{m.f32(all), m.f32(shares)}, OP(ggml_dsv4_hc_pre(c, t[0], t[1]))};
         default:
             return {{m.f32({len, tokens, 1, 1}), m.f32(all), m.f32(shares), m.f32({streams, streams, tokens, 1})},
                     OP(ggml_dsv4_hc_post(c, t[0], t[1], t[2], t[3]))};
         }
     }},
    {"indexer",
     [](Operands &m) -> Step {
         const Shape q = {32 * m.between(1, 2), m.few(), m.few(), m.few()};
         const int keys = m.many();
         return {{m.f32(q), m.typed(m.pick({F32, F16, GGML_TYPE_Q8_0}), {q[0], 1, keys, q[3]}),
                  m.f32({q[1], q[2], 1, q[3]}), m.mask(F16, {keys, q[2], 1, m.divisor_of(q[3])})},
                 OP(ggml_lightning_indexer(c, t[0], t[1], t[2], t[3]))};
     }},
};
