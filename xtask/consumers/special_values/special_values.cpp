// driver THREADS REPEAT [NAME...]
// Prints a table of how many times longer each op takes with special values in one operand than with ordinary ones.
// A cell is the worst of the op's operands, each filled with the value and with one in sixteen of it.

#include "ggml-cpp.h"
#include "ggml-cpu.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <vector>

enum class Values { Ordinary, NaN, Infinite, Subnormal };

// The least magnitude that keeps the type's own floats normal: its elements, or its blocks' scales.
static float least_normal(ggml_type type) {
    return type == GGML_TYPE_F32 || type == GGML_TYPE_BF16 || type == GGML_TYPE_MXFP4 ? 1.2e-38f : 6e-5f;
}

// Every `period`th element is special. All rows are alike, since some quantisers are slow.
static void fill(ggml_tensor *tensor, Values kind, int period) {
    std::minstd_rand random;
    std::uniform_real_distribution<float> uniform(-1, 1);
    const bool is_quantized = ggml_is_quantized(tensor->type);
    std::vector<float> row(tensor->ne[0]), importance(row.size(), 1);
    for (size_t i = 0; i < row.size(); i++) {
        row[i] = uniform(random);
        if (kind != Values::Ordinary && i % period == 0) {
            // A quantiser takes only finite values. Large ones overflow its scale.
            const float infinite = is_quantized ? 1e12f : INFINITY;
            row[i] *= kind == Values::Subnormal              ? least_normal(tensor->type)
                      : kind == Values::NaN && !is_quantized ? NAN
                                                             : infinite;
        }
    }
    char *data = static_cast<char *>(tensor->data);
    ggml_quantize_chunk(tensor->type, row.data(), data, 0, 1, row.size(), importance.data());
    if (is_quantized && kind == Values::NaN) {
        memset(data, 0xFF, tensor->nb[1] / tensor->nb[0] / period * tensor->nb[0]);
    }
    for (int64_t i = 1; i < ggml_nrows(tensor); i++) {
        memcpy(data + i * tensor->nb[1], data, tensor->nb[1]);
    }
}

// Makes an op's operands, and remembers those that hold floats.
struct Operands {
    ggml_context *ctx;
    std::vector<ggml_tensor *> all;

    ggml_tensor *typed(ggml_type type, int n0, int n1 = 1, int n2 = 1, int n3 = 1) {
        return all.emplace_back(ggml_new_tensor_4d(ctx, type, n0, n1, n2, n3));
    }
    ggml_tensor *floats(int n0 = 1024, int n1 = 64, int n2 = 1, int n3 = 1) {
        return typed(GGML_TYPE_F32, n0, n1, n2, n3);
    }
    ggml_tensor *counting(int count) {
        ggml_tensor *indices = ggml_new_tensor_1d(ctx, GGML_TYPE_I32, count);
        std::iota(static_cast<int32_t *>(indices->data), static_cast<int32_t *>(indices->data) + count, 0);
        return indices;
    }
};

struct Case {
    std::string name;
    std::function<ggml_tensor *(ggml_context *, Operands &)> build;
};

#define CASE(name, op) cases.push_back({name, [=](ggml_context *ctx, Operands &make) { return op; }})

static std::vector<Case> all_cases() {
    std::vector<Case> cases;
    for (int id = 0; id < GGML_TYPE_COUNT; id++) {
        const ggml_type type = ggml_type(id);
        const bool is_float = type == GGML_TYPE_F32 || type == GGML_TYPE_F16 || type == GGML_TYPE_BF16;
        if (is_float || (ggml_blck_size(type) > 1 && type != GGML_TYPE_Q8_1 && type != GGML_TYPE_Q8_K)) {
            for (int tokens : {1, 64}) {
                CASE(std::string("product ") + ggml_type_name(type) + " by " + std::to_string(tokens),
                     ggml_mul_mat(ctx, make.typed(type, 1024, 1024), make.floats(1024, tokens)));
            }
        }
    }
    for (ggml_type type : {GGML_TYPE_F16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0}) {
        const std::string name = ggml_type_name(type);
        for (int tokens : {1, 64}) {
            CASE("attention " + name + " by " + std::to_string(tokens),
                 ggml_flash_attn_ext(ctx, make.floats(64, tokens, 8), make.typed(type, 64, 1024, 2),
                                     make.typed(type, 64, 1024, 2), nullptr, 0.125f, 0, 0));
        }
        CASE("cast to " + name, ggml_cast(ctx, make.floats(), type));
        CASE("get_rows " + name, ggml_get_rows(ctx, make.typed(type, 1024, 64), make.counting(64)));
    }
    for (int op = 0; op < GGML_UNARY_OP_COUNT; op++) {
        if (op != GGML_UNARY_OP_XIELU) {
            CASE(ggml_unary_op_name(ggml_unary_op(op)), ggml_unary(ctx, make.floats(), ggml_unary_op(op)));
        }
    }
    for (int op = 0; op < GGML_GLU_OP_COUNT; op++) {
        CASE(ggml_glu_op_name(ggml_glu_op(op)), ggml_glu_split(ctx, make.floats(), make.floats(), ggml_glu_op(op)));
    }
#define OF_ONE(op) CASE(#op, ggml_##op(ctx, make.floats()))
#define OF_TWO(op) CASE(#op, ggml_##op(ctx, make.floats(), make.floats()))
    OF_ONE(sqr), OF_ONE(sqrt), OF_ONE(log), OF_ONE(sin), OF_ONE(cos), OF_ONE(sum_rows), OF_ONE(cumsum), OF_ONE(argmax);
    OF_ONE(soft_max), OF_TWO(add), OF_TWO(mul), OF_TWO(div);
    CASE("scale", ggml_scale(ctx, make.floats(), 0.3f));
    CASE("norm", ggml_norm(ctx, make.floats(), 1e-5f));
    CASE("rms_norm", ggml_rms_norm(ctx, make.floats(), 1e-5f));
    CASE("l2_norm", ggml_l2_norm(ctx, make.floats(), 1e-5f));
    CASE("rope", ggml_rope(ctx, make.floats(64, 16, 64), make.counting(64), 64, 0));
    CASE("argsort", ggml_argsort(ctx, make.floats(), GGML_SORT_ORDER_DESC));
    CASE("top_k", ggml_top_k(ctx, make.floats(), 8));
    CASE("conv_1d", ggml_conv_1d(ctx, make.typed(GGML_TYPE_F16, 3, 64, 64), make.floats(512, 64), 1, 1, 1));
    CASE("ssm_conv", ggml_ssm_conv(ctx, make.floats(67, 1024), make.floats(4, 1024)));
    CASE("ssm_scan",
         ggml_ssm_scan(ctx, make.floats(128, 64, 4), make.floats(64, 4, 16), make.floats(4, 16), make.floats(1, 4),
                       make.floats(128, 1, 16), make.floats(128, 1, 16), make.counting(1)));
    return cases;
}

// The first pass warms up.
static double seconds(ggml_backend_t cpu, ggml_cgraph *graph) {
    GGML_ASSERT(ggml_backend_graph_compute(cpu, graph) == GGML_STATUS_SUCCESS);
    const auto start = std::chrono::steady_clock::now();
    GGML_ASSERT(ggml_backend_graph_compute(cpu, graph) == GGML_STATUS_SUCCESS);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The median of passes that take turns with ordinary ones.
static double slowdown(ggml_backend_t cpu, ggml_cgraph *graph, ggml_tensor *operand, Values kind, int period,
                       int repeat) {
    std::vector<double> ratios(3 * repeat);
    for (double &ratio : ratios) {
        fill(operand, kind, period);
        const double special = seconds(cpu, graph);
        fill(operand, Values::Ordinary, 1);
        ratio = special / seconds(cpu, graph);
    }
    std::sort(ratios.begin(), ratios.end());
    return ratios[ratios.size() / 2];
}

int main(int argc, char **argv) {
    GGML_ASSERT(argc > 2);
    const ggml_backend_ptr cpu(ggml_backend_cpu_init());
    ggml_backend_cpu_set_n_threads(cpu.get(), atoi(argv[1]));
    puts("| Op | NaN | Infinity | Subnormal |\n|---|--:|--:|--:|");
    for (const Case &item : all_cases()) {
        const auto is_named = [&](const char *part) { return item.name.find(part) != std::string::npos; };
        if (argc > 3 && std::none_of(argv + 3, argv + argc, is_named)) {
            continue;
        }
        const ggml_context_ptr ctx(ggml_init({32 << 20, nullptr, false}));
        Operands operands{ctx.get(), {}};
        ggml_cgraph *graph = ggml_new_graph(ctx.get());
        ggml_build_forward_expand(graph, item.build(ctx.get(), operands));
        for (ggml_tensor *operand : operands.all) {
            fill(operand, Values::Ordinary, 1);
        }
        printf("| %s |", item.name.c_str());
        for (Values kind : {Values::NaN, Values::Infinite, Values::Subnormal}) {
            double worst = 0;
            for (ggml_tensor *operand : operands.all) {
                for (int period : {1, 16}) {
                    worst = std::max(worst, slowdown(cpu.get(), graph, operand, kind, period, atoi(argv[2])));
                }
            }
            printf(" %.1f |", worst);
        }
        puts("");
    }
}
