// Builds a graph from bytes, and checks it against the C library.
//
// Each step runs alone first. The C library gets dense f32 copies of the operands that the step really had, so
// errors do not build up, and layouts and types that it lacks are covered too. Then the whole graph runs through the
// allocator, which reuses memory and lets steps fuse, and must give the same results.
#pragma once

#include "check.h"
#include "ggml-cpp.h"
#include "ggml-cpu.h"
#include "layers.h"
#include "moves.h"

#include <optional>
#include <string>

class RandomGraph {
public:
    // How many steps of each kind have been compared.
    static inline std::map<std::string, int> compared;

    static const std::vector<Kind> &kinds() {
        static const std::vector<Kind> all = [] {
            std::vector<Kind> all;
            // Products have the most paths.
            for (const auto *some : {&ROW_KINDS, &MOVE_KINDS, &LAYER_KINDS, &PRODUCT_KINDS, &PRODUCT_KINDS}) {
                all.insert(all.end(), some->begin(), some->end());
            }
            return all;
        }();
        return all;
    }

    static void check(const uint8_t *bytes, size_t size) {
        ggml_log_set([](ggml_log_level, const char *text, void *) { last_message = text; }, nullptr);
        ggml_set_abort_callback([](const char *text) { throw Refused{last_message = text}; });
        RandomGraph graph({bytes, size});
        for (int step = 0; step < MAX_STEPS && graph.m.has_more(); step++) {
            graph.add_step();
        }
        graph.run_whole();
    }

private:
    static constexpr int MAX_STEPS = 8, MAX_TENSORS = 64 * MAX_STEPS;
    // Beyond this, exponentials overflow and sums cancel, and two right answers differ.
    static constexpr float TAME = 16;
    static inline std::string last_message;

    struct Refused {
        std::string why;
    };

    struct Expected {
        const char *kind;
        tensor *result;
        Values values;
        double slack;
    };

    ggml_context_ptr ctx{ggml_init({MAX_TENSORS * ggml_tensor_overhead() + 2 * ggml_graph_overhead(), nullptr, true})};
    ggml_cgraph *whole = ggml_new_graph(ctx.get()), *part = ggml_new_graph(ctx.get());
    Operands m;
    const int threads = m.between(1, 3);
    tensor *last_seen = nullptr;
    std::vector<tensor *> computed;
    std::vector<std::pair<tensor *, Bytes>> leaves;
    std::vector<Expected> outputs;

    explicit RandomGraph(Choices choices) : m(choices, ctx.get()) {}

    static Bytes bytes_of(const tensor *t) {
        return {static_cast<char *>(t->data), static_cast<char *>(t->data) + ggml_nbytes(t)};
    }
    tensor *after(tensor *t) const { return t ? ggml_get_next_tensor(ctx.get(), t) : ggml_get_first_tensor(ctx.get()); }

    void compute(ggml_cgraph *graph) const {
        ggml_cplan plan = ggml_graph_plan(graph, threads, nullptr);
        if (ggml_graph_compute(graph, &plan) != GGML_STATUS_SUCCESS) {
            throw Refused{last_message};
        }
    }

    // Gives memory to the tensors made since the last call, and computes them.
    void catch_up() {
        ggml_graph_clear(part);
        while (tensor *t = after(last_seen)) {
            last_seen = t;
            if (t->data && !t->view_src) {
                leaves.emplace_back(t, bytes_of(t));
                continue;
            }
            if (!t->view_src) {
                m.allocate(t);
            }
            if (!t->view_src || t->view_src->op != GGML_OP_NONE) {
                computed.push_back(t);
            }
            t->data = t->view_src ? static_cast<char *>(t->view_src->data) + t->view_offs : t->data;
            t->flags |= GGML_TENSOR_FLAG_COMPUTE;
            ggml_graph_add_node(part, t);
        }
        compute(part);
    }

    void add_step() {
        const Kind &kind = kinds()[m.below(int(kinds().size()))];
        m.is_wild = m.one_in(4);
        bool may_refuse = true;
        try {
            const Step step = kind.draw(m);
            catch_up();
            may_refuse = m.is_wild || std::any_of(step.operands.begin(), step.operands.end(), is_unusual);
            tensor *result = step.build(ctx.get(), step.operands.data());
            if (m.is_wild || ggml_nelements(result) > Operands::MAX_ELEMENTS) {
                return catch_up();
            }
            std::optional<Expected> expected = ask_c_library(kind, step, result);
            const Bytes around = surroundings(result);
            catch_up();
            CHECK(around.empty() || surroundings(result) == around);
            keep(kind, result, expected);
        } catch (const Refused &refusal) {
            if (!may_refuse) {
                fprintf(stderr, "%s on plain operands was refused: %s\n", kind.name, refusal.why.c_str());
                abort();
            }
        } catch (const TooLarge &) {
        }
        while (tensor *abandoned = after(last_seen)) {
            last_seen = abandoned;
        }
    }

    static bool is_unusual(const tensor *t) {
        return t && (t->view_src || !ggml_is_contiguous(t) || !(t->type == F32 || t->type == I32));
    }

    // The memory that a view lies in, without the view's own elements.
    static Bytes surroundings(const tensor *view) {
        if (!view->view_src || !view->view_src->data) {
            return {};
        }
        Bytes bytes = bytes_of(view->view_src);
        tensor within = *view;
        within.data = bytes.data() + view->view_offs;
        for_each_block(&within, [&](char *block) { memset(block, 0, ggml_type_size(view->type)); });
        return bytes;
    }

    void keep(const Kind &kind, tensor *result, const std::optional<Expected> &expected) {
        ggml_build_forward_expand(whole, result);
        if (expected) {
            compare(*expected, "alone");
            compared[kind.name]++;
        }
        // Fusing rounds otherwise, and a later step could magnify that. An output is never fused away.
        const bool fuses = kind.name == std::string("attention");
        if (fuses || result->op == GGML_OP_SOFT_MAX || m.one_in(2)) {
            ggml_set_output(result);
            ggml_set_output(result->view_src ? result->view_src : result);
            if (expected) {
                outputs.push_back(*expected);
            }
        }
        if (!fuses && !is_integer(result->type) && !ggml_is_quantized(result->type)) {
            m.results.push_back(result);
        }
    }

    static std::optional<Expected> ask_c_library(const Kind &kind, const Step &step, tensor *result) {
        static const ggml_context_ptr plain(ggml_init({64 << 20, nullptr, false}));
        ggml_reset(plain.get());
        std::vector<tensor *> copies;
        double magnitude = 1;
        for (const tensor *operand : step.operands) {
            if (!operand) {
                copies.push_back(nullptr);
                continue;
            }
            const bool keeps_type = is_integer(operand->type) || strcmp(operand->name, Operands::KEEPS_TYPE) == 0;
            const Values values = values_of(operand);
            const auto is_tame = [&](float value) {
                return std::fabs(value) <= TAME || (keeps_type && value == -INFINITY);
            };
            if (!is_integer(operand->type)) {
                if (!std::all_of(values.begin(), values.end(), is_tame)) {
                    return {};
                }
                magnitude *= std::max(1.0f, largest_finite(values));
            }
            tensor *copy =
                copies.emplace_back(ggml_new_tensor(plain.get(), keeps_type ? operand->type : F32, 4, operand->ne));
            memcpy(copy->data, keeps_type ? static_cast<const void *>(packed(operand).data()) : values.data(),
                   ggml_nbytes(copy));
        }
        tensor *exact = step.build(plain.get(), copies.data());
        ggml_cgraph *graph = ggml_new_graph_custom(plain.get(), 32, false);
        ggml_build_forward_expand(graph, exact);
        ggml_cplan plan = ORACLE(ggml_graph_plan)(graph, 1, nullptr);
        std::vector<uint8_t> work(plan.work_size + 1);
        plan.work_data = work.data();
        // Its tiled attention gives weight to padding when there is a softcap and no mask.
        plan.use_ref = true;
        CHECK(ORACLE(ggml_graph_compute)(graph, &plan) == GGML_STATUS_SUCCESS);
        const Values values = values_of(exact);
        return Expected{kind.name, result, values, step.tolerance * (largest_finite(values) + magnitude)};
    }

    static void compare(const Expected &expected, const char *when) {
        const tensor *result = expected.result;
        const Values found = values_of(result);
        CHECK(found.size() == expected.values.size());
        const double precision = result->type == F16 ? 0x1p-11 : result->type == BF16 ? 0x1p-8 : 0;
        for (size_t i = 0; i < found.size(); i++) {
            const float ours = found[i], theirs = expected.values[i];
            const bool overflows = result->type == F16 && std::fabs(theirs) > 65000 && ours == theirs * INFINITY;
            const bool is_same = ours == theirs || (std::isnan(ours) && std::isnan(theirs)) || overflows;
            // Half precision has less of it near zero.
            if (!is_same && !(std::fabs(ours - theirs) <= expected.slack + precision * (std::fabs(theirs) + 0x1p-14))) {
                fprintf(stderr, "%s, %s: element %zu is %.9g, not %.9g\n", expected.kind, when, i, ours, theirs);
                describe(result);
                std::for_each(std::begin(result->src), std::end(result->src), describe);
                abort();
            }
        }
    }

    static void describe(const tensor *t) {
        if (t) {
            fprintf(stderr, "  %s %s [%d %d %d %d], strides [%zu %zu %zu %zu], at %p\n", ggml_op_desc(t),
                    ggml_type_name(t->type), int(t->ne[0]), int(t->ne[1]), int(t->ne[2]), int(t->ne[3]), t->nb[0],
                    t->nb[1], t->nb[2], t->nb[3], t->data);
        }
    }

    void run_whole() {
        for (const auto &[leaf, bytes] : leaves) {
            std::copy(bytes.begin(), bytes.end(), static_cast<char *>(leaf->data));
        }
        for (tensor *t : computed) {
            t->data = nullptr;
        }
        const ggml_gallocr_ptr allocator(ggml_gallocr_new(ggml_backend_cpu_buffer_type()));
        CHECK(ggml_gallocr_alloc_graph(allocator.get(), whole));
        compute(whole);
        for (const Expected &expected : outputs) {
            compare(expected, "in the whole graph");
        }
    }
};
