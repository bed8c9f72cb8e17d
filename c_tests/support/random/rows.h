// Random arithmetic, activations, norms, softmax, rotation and reductions.
#pragma once

#include "step.h"

inline Step random_rope(Operands &m) {
    const int mode = m.pick({GGML_ROPE_TYPE_NORMAL, GGML_ROPE_TYPE_NEOX, GGML_ROPE_TYPE_MROPE, GGML_ROPE_TYPE_IMROPE,
                             GGML_ROPE_TYPE_VISION});
    const int pairs = 2 * m.between(1, 20), tokens = m.few();
    const bool has_sections = mode & GGML_ROPE_TYPE_MROPE, is_back = m.one_in(3);
    const int dims = m.is_wild ? m.param(0, 90) : mode == GGML_ROPE_TYPE_VISION ? pairs : 2 * m.between(2, pairs);
    // After an empty section, the C library's vision mode does not restart the frequencies.
    const std::array<int, 4> drawn = {m.param(1, 1), m.param(mode == GGML_ROPE_TYPE_VISION, 1),
                                      m.param(0, dims > 8 ? 2 : 0), 0};
    const float scale = m.number(0.25f, 1), extrapolation = m.one_in(2) ? m.number(0, 1) : 0;
    return {{m.floats({2 * pairs, m.few(), tokens, m.few()}), m.ids({has_sections ? 4 * tokens : tokens, 1, 1, 1}, 20),
             m.one_in(3) ? m.ranged({pairs, 1, 1, 1}, 1, 4) : nullptr},
            [=](ggml_context *c, tensor *const *t) {
                std::array<int, 4> sections = drawn;
                return has_sections
                           ? (is_back ? ggml_rope_multi_back : ggml_rope_multi)(c, t[0], t[1], t[2], dims,
                                                                                sections.data(), mode, 512, 1e4f, scale,
                                                                                extrapolation, 1, 32, 1)
                           : (is_back ? ggml_rope_ext_back : ggml_rope_ext)(c, t[0], t[1], t[2], dims, mode, 512, 1e4f,
                                                                            scale, extrapolation, 1, 32, 1);
            }};
}

inline tensor *with_sinks(void (*add)(tensor *, tensor *), tensor *result, tensor *sinks) {
    add(result, sinks);
    return result;
}

inline const std::vector<Kind> ROW_KINDS = {
    {"unary",
     [](Operands &m) -> Step {
         const auto op = ggml_unary_op(m.below(GGML_UNARY_OP_COUNT));
         // The C library reads these two from tables in half precision.
         const double tolerance = op == GGML_UNARY_OP_GELU || op == GGML_UNARY_OP_GELU_QUICK ? HALF_ROUNDING : ROUNDING;
         if (op == GGML_UNARY_OP_XIELU) {
             return {{m.any()}, OP(ggml_xielu(c, t[0], 0.8f, 0.7f, 0.5f, -1e-6f))};
         }
         return m.one_in(3)
                    ? Step{{m.target(m.float_type(), m.shape())}, OP(ggml_unary_inplace(c, t[0], op)), tolerance}
                    : Step{{m.any()}, OP(ggml_unary(c, t[0], op)), tolerance};
     }},
    {"map",
     [](Operands &m) -> Step {
         const auto op = m.pick({ggml_sqr, ggml_sqrt, ggml_log, ggml_sin, ggml_cos, ggml_dup, ggml_cont});
         return {{m.any()}, OP(op(c, t[0]))};
     }},
    {"scale",
     [](Operands &m) -> Step {
         const float a = m.number(-1, 0), b = m.number(0, 1);
         const auto op = m.pick({ggml_scale_bias, ggml_scale_bias_inplace, ggml_clamp});
         return {{m.target(m.float_type(), m.shape())}, OP(op(c, t[0], a, b))};
     }},
    {"leaky_relu", [](Operands &m) -> Step { return {{m.any()}, OP(ggml_leaky_relu(c, t[0], 0.1f, false))}; }},
    {"binary",
     [](Operands &m) -> Step {
         const bool in_place = m.one_in(3);
         const auto op = in_place ? m.pick({ggml_add_inplace, ggml_sub_inplace, ggml_mul_inplace, ggml_div_inplace})
                                  : m.pick({ggml_add, ggml_sub, ggml_mul, ggml_div});
         tensor *a = in_place ? m.target(m.float_type(), m.shape()) : m.any();
         return {{a, m.one_in(8) ? a : m.floats(m.tile_of(shape_of(a)))}, OP(op(c, t[0], t[1]))};
     }},
    {"add_id",
     [](Operands &m) -> Step {
         const int len = m.many(), slots = m.few(), tokens = m.few(), rows = m.few();
         return {{m.floats({len, slots, tokens, 1}), m.floats({len, rows, 1, 1}), m.ids({slots, tokens, 1, 1}, rows)},
                 OP(ggml_add_id(c, t[0], t[1], t[2]))};
     }},
    {"glu",
     [](Operands &m) -> Step {
         const auto op = ggml_glu_op(m.below(GGML_GLU_OP_COUNT));
         const ggml_type type = m.float_type();
         const bool swapped = m.one_in(2);
         Shape shape = m.shape();
         if (op == GGML_GLU_OP_SWIGLU_OAI || m.one_in(2)) {
             return {{m.typed(type, shape), m.typed(type, shape)},
                     OP(op == GGML_GLU_OP_SWIGLU_OAI ? ggml_swiglu_oai(c, t[0], t[1], 1.7f, 0.7f)
                                                     : ggml_glu_split(c, t[0], t[1], op)),
                     HALF_ROUNDING};
         }
         shape[0] *= 2;
         return {{m.typed(type, shape)}, OP(ggml_glu(c, t[0], op, swapped)), HALF_ROUNDING};
     }},
    {"norm",
     [](Operands &m) -> Step {
         const float eps = m.number(0.1f, 1);
         const bool in_place = m.one_in(3);
         const auto op = in_place ? m.pick({ggml_norm_inplace, ggml_rms_norm_inplace, ggml_l2_norm_inplace})
                                  : m.pick({ggml_norm, ggml_rms_norm, ggml_l2_norm});
         return {{in_place ? m.target(m.float_type(), m.shape()) : m.any()}, OP(op(c, t[0], eps))};
     }},
    {"group_norm",
     [](Operands &m) -> Step {
         const int groups = m.param(1, 4);
         return {{m.any()}, OP(ggml_group_norm(c, t[0], groups, 0.1f))};
     }},
    {"soft_max",
     [](Operands &m) -> Step {
         tensor *a = m.any();
         const Shape tile = m.tile_of(shape_of(a));
         tensor *mask =
             m.one_in(2) ? m.mask(m.pick({F16, F32}), {a->ne[0], a->ne[1] + m.below(2), tile[2], tile[3]}) : nullptr;
         const float scale = m.number(0.1f, 2), bias = mask && m.one_in(2) ? m.number(1, 8) : 0;
         return {{a, mask, m.one_in(3) ? m.f32({a->ne[2], 1, 1, 1}) : nullptr},
                 OP(with_sinks(ggml_soft_max_add_sinks, ggml_soft_max_ext(c, t[0], t[1], scale, bias), t[2]))};
     }},
    {"rope", random_rope},
    {"gradient",
     [](Operands &m) -> Step {
         const int which = m.below(4);
         tensor *a = m.any();
         return {{a, m.floats(shape_of(a)), m.f32({1, 1, 1, 1})},
                 OP(which == 0   ? ggml_silu_back(c, t[0], t[1])
                    : which == 1 ? ggml_rms_norm_back(c, t[0], t[1], 0.5f)
                    : which == 2 ? ggml_soft_max_ext_back(c, t[0], t[1], 0.5f, 0)
                                 : ggml_cross_entropy_loss_back(c, t[2], t[0], t[1]))};
     }},
    {"cross_entropy",
     [](Operands &m) -> Step {
         tensor *a = m.any();
         return {{a, m.ranged(shape_of(a), 0, 1)}, OP(ggml_cross_entropy_loss(c, t[0], t[1])), 5 * ROUNDING};
     }},
    {"sum",
     [](Operands &m) -> Step {
         const auto op = m.pick({ggml_sum, ggml_sum_rows, ggml_mean, ggml_cumsum});
         return {{m.any()}, OP(op(c, t[0]))};
     }},
    {"repeat_back",
     [](Operands &m) -> Step {
         tensor *a = m.any();
         return {{a, m.f32(m.tile_of(shape_of(a)))},
                 OP(ggml_repeat_back(c, t[0], t[1])),
                 ROUNDING * std::sqrt(ggml_nelements(a))};
     }},
    {"order",
     [](Operands &m) -> Step {
         const Shape shape = {m.many(), m.few(), 1, 1};
         const int which = m.below(4), k = m.param(1, int(std::min<int64_t>(shape[0], 200)));
         // The order of the top few is not defined, so their sum stands for the set.
         return {{m.distinct(F32, shape, shape[0])},
                 OP(which < 2    ? ggml_argsort(c, t[0], ggml_sort_order(which))
                    : which == 2 ? ggml_argmax(c, t[0])
                                 : ggml_sum_rows(c, ggml_cast(c, ggml_top_k(c, t[0], k), F32))),
                 0};
     }},
    {"count_equal",
     [](Operands &m) -> Step {
         const Shape shape = {m.many(), m.few(), 1, 1};
         return {{m.ids(shape, 2), m.ids(shape, 2)}, OP(ggml_count_equal(c, t[0], t[1])), 0};
     }},
    {"optimiser",
     [](Operands &m) -> Step {
         const Shape shape = m.shape();
         const bool is_sgd = m.one_in(2);
         return {{m.ranged(shape, -1, 1), m.f32(shape), m.ranged(shape, -1, 1), m.ranged(shape, 0.1f, 1),
                  m.ranged({is_sgd ? 2 : 7, 1, 1, 1}, 0.1f, 0.9f)},
                 OP(t[0]->flags |= GGML_TENSOR_FLAG_PARAM, is_sgd
                                                               ? ggml_opt_step_sgd(c, t[0], t[1], t[4])
                                                               : ggml_opt_step_adamw(c, t[0], t[1], t[2], t[3], t[4]))};
     }},
};
