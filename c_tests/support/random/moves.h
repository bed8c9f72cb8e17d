// Random copies, gathers, padding and the other ops that move elements.
#pragma once

#include "step.h"

// Sometimes the coarsest type that a cache has, which the plain result differs from by half a step.
inline ggml_type cache_type(Operands &m) {
    return m.one_in(3) ? m.pick({GGML_TYPE_Q8_0, GGML_TYPE_Q5_1, GGML_TYPE_Q4_0}) : m.float_type();
}
inline double rounding_to(ggml_type type) { return ggml_is_quantized(type) ? 1.0 / 8 : 0; }

inline const std::vector<Kind> MOVE_KINDS = {
    {"copy",
     [](Operands &m) -> Step {
         const ggml_type from = m.weight_type(), to = cache_type(m);
         const Shape shape = {GGML_PAD(m.row_len(from), ggml_blck_size(to)), m.one_in(3) ? m.many() : m.few(), m.few(),
                              m.few()};
         const Shape other = m.pick<Shape>(
             {shape, {shape[0] * shape[1], shape[2], shape[3], 1}, {shape[0], shape[3], shape[1], shape[2]}});
         return {{m.typed(from, shape), m.target(to, other)}, OP(ggml_cpy(c, t[0], t[1])), rounding_to(to)};
     }},
    {"permute",
     [](Operands &m) -> Step {
         std::array<int, 4> axes = {0, 1, 2, 3};
         for (int turns = m.below(24); turns > 0; turns--) {
             std::next_permutation(axes.begin(), axes.end());
         }
         return {{m.any()}, OP(ggml_cont(c, ggml_permute(c, t[0], axes[0], axes[1], axes[2], axes[3]))), 0};
     }},
    {"set",
     [](Operands &m) -> Step {
         const Shape whole = m.shape(), part = m.tile_of(whole);
         const auto op = m.pick({ggml_set, ggml_set_inplace, ggml_acc, ggml_acc_inplace});
         const int skipped = m.param(0, int(std::min<int64_t>(whole[0] - part[0], 200)));
         // The region is given in bytes, which mean the same for the C library's copy only if the layout is dense.
         tensor *base = m.target(F32, whole);
         return {{m.is_wild || ggml_is_contiguous(base) ? base : ggml_cont(m.ctx, base), m.f32(part)},
                 OP(op(c, t[0], t[1], t[0]->nb[1], t[0]->nb[2], t[0]->nb[3], 4 * skipped))};
     }},
    {"get_rows",
     [](Operands &m) -> Step {
         const ggml_type type = m.weight_type();
         const Shape table = {m.row_len(type), m.few(), m.few(), m.few()};
         return {{m.typed(type, table), m.ids({m.few(), table[2], table[3], 1}, int(table[1]))},
                 OP(ggml_get_rows(c, t[0], t[1])),
                 0};
     }},
    {"get_rows_back",
     [](Operands &m) -> Step {
         const int len = m.many(), picked = m.few(), rows = m.few();
         return {{m.floats({len, picked, 1, 1}), m.ids({picked, 1, 1, 1}, rows), m.f32({len, rows, 1, 1})},
                 OP(ggml_get_rows_back(c, t[0], t[1], t[2]))};
     }},
    {"set_rows",
     [](Operands &m) -> Step {
         const ggml_type type = cache_type(m);
         const Shape rows = {m.row_len(type), m.many(), m.few(), m.few()}, tile = m.tile_of(rows);
         const int64_t room = rows[1] + m.below(4);
         return {{m.target(type, {rows[0], room, rows[2], rows[3]}), m.typed(m.pick({F32, F32, F16}), rows),
                  m.distinct(m.pick({I32, I64}), {rows[1], tile[2], tile[3], 1}, room)},
                 OP(ggml_set_rows(c, t[0], t[1], t[2])),
                 rounding_to(type)};
     }},
    {"concat",
     [](Operands &m) -> Step {
         const int dim = m.below(4);
         tensor *a = m.any();
         Shape shape = shape_of(a);
         shape[dim] = m.few();
         return {{a, m.typed(a->type, shape)}, OP(ggml_concat(c, t[0], t[1], dim)), 0};
     }},
    {"repeat",
     [](Operands &m) -> Step {
         const Shape whole = m.shape();
         return {{m.floats(m.tile_of(whole))}, OP(ggml_repeat_4d(c, t[0], whole[0], whole[1], whole[2], whole[3])), 0};
     }},
    {"pad",
     [](Operands &m) -> Step {
         std::array<int, 8> p;
         std::generate(p.begin(), p.end(), [&] { return m.param(0, 1); });
         const auto op = m.pick({ggml_pad_ext, ggml_pad_ext_circular});
         return {{m.any()}, OP(op(c, t[0], p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7])), 0};
     }},
    {"reflect",
     [](Operands &m) -> Step {
         const int len = m.between(1, 40), before = m.param(0, len - 1), after = m.param(0, len - 1);
         return {{m.f32({len, m.few(), m.few(), m.few()})}, OP(ggml_pad_reflect_1d(c, t[0], before, after)), 0};
     }},
    {"roll",
     [](Operands &m) -> Step {
         tensor *a = m.any();
         const auto shift = [&](int dim) { return m.param(-9, 9) % int(std::max<int64_t>(a->ne[dim], 1)); };
         const std::array<int, 4> by = {shift(0), shift(1), shift(2), shift(3)};
         return {{a}, OP(ggml_roll(c, t[0], by[0], by[1], by[2], by[3])), 0};
     }},
    {"triangle",
     [](Operands &m) -> Step {
         const int which = m.below(4), side = m.between(1, 20), past = m.param(0, 5);
         const auto part = ggml_tri_type(m.below(4));
         return {{m.f32({side, which == 0 ? 1 : side, m.few(), m.few()})},
                 OP(which == 0   ? ggml_diag(c, t[0])
                    : which == 1 ? ggml_tri(c, t[0], part)
                                 : (which == 2 ? ggml_diag_mask_inf : ggml_diag_mask_zero)(c, t[0], past)),
                 0};
     }},
    {"formula",
     [](Operands &m) -> Step {
         const int which = m.below(3), len = m.param(2, 40);
         const float step = m.number(0.25f, 2);
         return {{m.f32({m.many(), 1, 1, 1})},
                 OP(which == 0   ? ggml_fill(c, t[0], step)
                    : which == 1 ? ggml_arange(c, -1, len, step)
                                 : ggml_timestep_embedding(c, t[0], len, 100))};
     }},
    {"windows",
     [](Operands &m) -> Step {
         const int len = m.few(), width = m.between(1, 9), height = m.between(1, 9), side = m.between(1, 4);
         const int tiles = (width + side - 1) / side * ((height + side - 1) / side), given = m.param(side, side);
         return m.one_in(2)
                    ? Step{{m.f32({len, width, height, 1})}, OP(ggml_win_part(c, t[0], given)), 0}
                    : Step{{m.f32({len, side, side, tiles})}, OP(ggml_win_unpart(c, t[0], width, height, given)), 0};
     }},
    {"relative_positions",
     [](Operands &m) -> Step {
         const int side = m.few();
         const Shape biases = {side, m.few(), m.few(), m.few()};
         return m.one_in(2)
                    ? Step{{ggml_set_name(m.typed(F16, {m.many(), 2 * side - 1, 1, 1}), Operands::KEEPS_TYPE)},
                           OP(ggml_get_rel_pos(c, t[0], side, side)),
                           0}
                    : Step{{m.f32({side * side, biases[1] * biases[2], biases[3], 1}), m.f32(biases), m.f32(biases)},
                           OP(ggml_add_rel_pos(c, t[0], t[1], t[2]))};
     }},
};
