// Runs the cases of upstream's test-backend-ops.
//
//   backend-ops compare LIBRARY EXTENT [OP|NUMBER]...  LIBRARY's CPU backend against that of the linked library
//   backend-ops grad EXTENT [OP|NUMBER]...             the linked library's gradients against finite differences
//
// EXTENT is all, slice (some cases of each op and type) or sample (fewer and smaller ones, for an emulator).
// Each failure is a line "failed NUMBER CASE", and the last line counts the outcomes. If LIBRARY cannot run the
// instruction set that RGGML_ISA names, the exit status is 77.

#define main upstream_main
#include "test-backend-ops.cpp"
#undef main

#include "ggml-cpu.h"

#include <dlfcn.h>
#include <map>

namespace {

// This many cases of each op and type, of those that touch at most this many elements.
struct extent_limits {
    size_t cases;
    double cost;
};
constexpr extent_limits SLICE = {12, 200000}, SAMPLE = {1, 20000};

struct silent_printer : printer {
    void print_test_result(const test_result &) override {}
};

// What a case's graph shows, without any data.
struct outline {
    size_t number;
    std::string op;
    std::string kind;
    double cost;
    bool is_supported;
    bool is_miscomputed;
};

double cost_of(const ggml_tensor *tensor) {
    switch (tensor->op) {
    case GGML_OP_MUL_MAT:
    case GGML_OP_MUL_MAT_ID:
        return ggml_nelements(tensor) * (1 + tensor->src[0]->ne[0] / 64.0);
    case GGML_OP_FLASH_ATTN_EXT:
        return ggml_nelements(tensor) * (1 + tensor->src[1]->ne[1] / 16.0);
    default:
        return ggml_nelements(tensor);
    }
}

std::vector<outline> survey(ggml_backend_t reference) {
    std::vector<outline> outlines;
    for (auto &test : make_test_cases_eval()) {
        ggml_context_ptr ctx(ggml_init({ggml_tensor_overhead() * 256 + ggml_graph_overhead(), nullptr, true}));
        test->mode = MODE_SUPPORT;
        test->gf = ggml_new_graph(ctx.get());
        ggml_tensor *out = test->build_graph(ctx.get(), test->use_weight_context() ? ctx.get() : nullptr);
        outline entry{outlines.size(), test->op_desc(out), "", 0, true, false};
        entry.kind = entry.op + " " + ggml_type_name((out->src[0] ? out->src[0] : out)->type);
        for (ggml_tensor *t = ggml_get_first_tensor(ctx.get()); t; t = ggml_get_next_tensor(ctx.get(), t)) {
            entry.cost += cost_of(t);
            entry.is_supported &= ggml_backend_supports_op(reference, t);
            // The C library accepts a sum over rows with gaps, and then adds up the wrong elements.
            entry.is_miscomputed |= t->op == GGML_OP_SUM && !ggml_is_contiguous_rows(t->src[0]);
        }
        outlines.push_back(entry);
    }
    return outlines;
}

// Spreads the choice evenly over each kind's small cases. A kind that has none gives its smallest.
std::vector<outline> slice(const std::vector<outline> &outlines, extent_limits limits) {
    std::map<std::string, std::vector<outline>> kinds;
    for (const outline &entry : outlines) {
        kinds[entry.kind].push_back(entry);
    }
    std::vector<outline> chosen;
    for (auto &[kind, all] : kinds) {
        const auto is_cheaper = [](const outline &a, const outline &b) { return a.cost < b.cost; };
        const double limit = std::max(limits.cost, std::min_element(all.begin(), all.end(), is_cheaper)->cost);
        std::vector<outline> small;
        std::copy_if(all.begin(), all.end(), std::back_inserter(small), [&](auto &entry) { return entry.cost <= limit; });
        const size_t count = std::min(limit > limits.cost ? 1 : limits.cases, small.size());
        for (size_t i = 0; i < count; i++) {
            chosen.push_back(small[(2 * i + 1) * small.size() / (2 * count)]);
        }
    }
    return chosen;
}

ggml_backend_t open_other(const char *path) {
    // Both libraries define the same names, and each must call its own.
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    auto registration = ((decltype(&ggml_backend_cpu_reg))dlsym(library, "ggml_backend_cpu_reg"))();
    auto features = (ggml_backend_get_features_t)ggml_backend_reg_get_proc_address(registration, "ggml_backend_get_features");
    const char *isa = getenv("RGGML_ISA");
    for (auto *feature = features(registration); isa && feature->name; feature++) {
        if (strcmp(feature->name, "RGGML") == 0 && strcmp(feature->value, isa) != 0) {
            exit(77);
        }
    }
    return ggml_backend_dev_init(ggml_backend_reg_dev_get(registration, 0), nullptr);
}

void use_all_cores(ggml_backend_t backend) {
    auto registration = ggml_backend_dev_backend_reg(ggml_backend_get_device(backend));
    auto set = (ggml_backend_set_n_threads_t)ggml_backend_reg_get_proc_address(registration, "ggml_backend_set_n_threads");
    set(backend, std::thread::hardware_concurrency());
}

} // namespace

int main(int argc, char **argv) {
    const bool compares = argc > 1 && strcmp(argv[1], "compare") == 0;
    const int extent = compares ? 3 : 2;
    if (argc <= extent) {
        fprintf(stderr, "usage: %s (compare LIBRARY | grad) sample|slice|all [OP|NUMBER]...\n", argv[0]);
        return 2;
    }
    setvbuf(stdout, nullptr, _IOLBF, 0);
    const std::set<std::string> names(argv + extent + 1, argv + argc);
    ggml_backend_t linked = ggml_backend_cpu_init();
    ggml_backend_t other = compares ? open_other(argv[2]) : nullptr;
    // The C library starts its threads anew for each graph, and they spin, so on small cases one thread is faster.
    ggml_backend_cpu_set_n_threads(linked, 1);
    ggml_backend_cpu_set_use_ref(linked, compares);
    if (other) {
        use_all_cores(other);
    }

    const auto tests = make_test_cases_eval();
    std::vector<outline> chosen;
    size_t passed = 0, failed = 0, skipped = 0, unsupported = 0;
    for (const outline &entry : survey(linked)) {
        const bool is_named = names.empty() || names.count(entry.op) || names.count(std::to_string(entry.number));
        if (!is_named || (!compares && tests[entry.number]->run_whole_graph())) {
            continue;
        }
        if (compares && entry.is_miscomputed) {
            printf("skipped %s(%s): the C library's result is wrong\n", entry.op.c_str(), tests[entry.number]->vars().c_str());
            skipped++;
        } else if (entry.is_supported) {
            chosen.push_back(entry);
        } else {
            unsupported++;
        }
    }
    silent_printer printer;
    if (strcmp(argv[extent], "all") != 0) {
        chosen = slice(chosen, strcmp(argv[extent], "sample") == 0 ? SAMPLE : SLICE);
    }
    for (const outline &entry : chosen) {
        test_case &test = *tests[entry.number];
        // The linked library supports the case, so a refusal is a failure.
        if (compares ? test.eval(other, linked, nullptr, &printer) == test_status_t::OK : test.eval_grad(linked, nullptr, &printer)) {
            passed++;
        } else {
            failed++;
            printf("\nfailed %zu %s(%s)\n", entry.number, entry.op.c_str(), test.vars().c_str());
        }
    }
    printf("%zu passed, %zu failed, %zu skipped, %zu that the linked library does not support\n", passed, failed, skipped, unsupported);
    return failed > 0 || passed == 0;
}
