// Random matrix products and attention.
#pragma once

#include "rows.h"

// The C library is given the weights widened, so its result is the exact one, and ours has the activations' rounding.
inline double product_rounding(ggml_type type, int64_t depth) {
    return (type == F32 ? ROUNDING : type == F16 ? HALF_ROUNDING : BYTE_ROUNDING) * std::sqrt(depth);
}

inline const std::vector<Kind> PRODUCT_KINDS = {
    {"mul_mat",
     [](Operands &m) -> Step {
         const ggml_type type = m.weight_type();
         const Shape input = {m.row_len(type), m.one_in(2) ? m.many() : m.few(), m.pick({1, 1, 2, 4}),
                              m.pick({1, 1, 1, 2})},
                     tile = m.tile_of(input);
         return {{m.typed(type, {input[0], m.many(), tile[2], tile[3]}), m.floats(input)},
                 OP(ggml_mul_mat(c, t[0], t[1])),
                 product_rounding(type, input[0])};
     }},
    {"mul_mat_id",
     [](Operands &m) -> Step {
         const ggml_type type = m.weight_type();
         const int64_t depth = m.row_len(type), experts = m.few(), chosen = m.between(1, int(experts)),
                       tokens = m.many();
         return {{m.typed(type, {depth, m.many(), experts, 1}), m.floats({depth, m.divisor_of(chosen), tokens, 1}),
                  m.distinct(I32, {chosen, tokens, 1, 1}, experts)},
                 OP(ggml_mul_mat_id(c, t[0], t[1], t[2])),
                 product_rounding(type, depth)};
     }},
    {"out_prod",
     [](Operands &m) -> Step {
         const ggml_type type = m.weight_type();
         const Shape b = m.shape(), tile = m.tile_of(b);
         return {{m.typed(type, {m.row_len(type), b[1], tile[2], tile[3]}), m.floats(b)},
                 OP(ggml_out_prod(c, t[0], t[1])),
                 product_rounding(F32, b[1])};
     }},
    {"solve_tri",
     [](Operands &m) -> Step {
         const Shape b = {m.many(), m.few(), m.few(), m.few()};
         return {{m.ranged({b[1], b[1], b[2], b[3]}, 0.5f, 1), m.f32(b)},
                 OP(ggml_solve_tri(c, t[0], t[1], true, true, false))};
     }},
    {"flash_attention",
     [](Operands &m) -> Step {
         const ggml_type type = m.pick({F16, F16, F32, BF16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0});
         const auto head_len = [&] { return ggml_is_quantized(type) ? 32 * m.between(1, 2) : m.between(1, 70); };
         const Shape q = {head_len(), m.one_in(2) ? m.many() : m.few(), m.few(), m.pick({1, 1, 2})},
                     tile = m.tile_of(q);
         const int cells = m.many(), heads = m.divisor_of(q[2]);
         tensor *mask = m.one_in(3) ? nullptr : m.mask(F16, {cells, q[1], tile[2], tile[3]});
         const float scale = m.number(0.1f, 1) / q[0], bias = mask && m.one_in(3) ? m.number(1, 8) : 0,
                     cap = m.one_in(3) ? m.number(1, 5) : 0;
         return {{m.f32(q), m.typed(type, {q[0], cells, heads, q[3]}), m.typed(type, {head_len(), cells, heads, q[3]}),
                  mask, m.one_in(3) ? m.f32({q[2], 1, 1, 1}) : nullptr},
                 OP(with_sinks(ggml_flash_attn_ext_add_sinks,
                               ggml_flash_attn_ext(c, t[0], t[1], t[2], t[3], scale * 8, bias, cap), t[4])),
                 product_rounding(type, 1)};
     }},
    // A whole graph fuses these.
    {"attention",
     [](Operands &m) -> Step {
         const ggml_type type = m.pick({F16, F32});
         const Shape q = {m.between(1, 70), m.one_in(2) ? m.many() : m.few(), m.few(), m.pick({1, 1, 2})};
         const int cells = m.many(), heads = m.divisor_of(q[2]);
         const float scale = m.number(1, 8) / q[0];
         return {
             {m.f32(q), m.typed(type, {q[0], cells, heads, q[3]}), m.typed(type, {cells, m.many(), heads, q[3]}),
              m.one_in(3) ? nullptr : m.mask(m.pick({F16, F32}), {cells, q[1], 1, 1})},
             OP(ggml_cont(c, ggml_mul_mat(c, t[2], ggml_soft_max_ext(c, ggml_mul_mat(c, t[1], t[0]), t[3], scale, 0)))),
             product_rounding(type, 4)};
     }},
};
