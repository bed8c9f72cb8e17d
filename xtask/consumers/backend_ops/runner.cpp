// Runs the cases of upstream's test-backend-ops.
//
//   backend-ops compare LIBRARY ISA,... EXTENT [OP|NUMBER]...  LIBRARY's CPU backend against the linked library's
//   backend-ops grad EXTENT [OP|NUMBER]...                     the linked library's gradients against finite differences
//
// EXTENT is all, slice (some cases of each op and type) or sample (fewer and smaller ones, for an emulator).
// In place of an op, a word that starts with a colon picks the cases that have it among their settings, as :f8_e4m3 does.
// Each failure is a line "failed NUMBER CASE", and the last line counts the outcomes. An instruction set that this CPU
// lacks gets a line "lacks ISA", and a case with no gradient to check "untested NUMBER".

#include "ggml-backend.h"
#include "ggml-cpu.h"
#include "ggml-impl.h"

#include <future>
#include <random>

// Making a case's data and its reference takes most of a run, so every instruction set shares them.
static decltype(ggml_backend_compare_graph_backend) compare_each_candidate;

// Upstream draws new data in every run, on several threads. A near-tie among a router's scores then fails a case now and
// again, and no failure can be repeated. So its seeds are fixed, and it draws on one thread.
#define random_device minstd_rand
#define async(policy, ...) async(std::launch::deferred, __VA_ARGS__)
#define main upstream_main
#define ggml_backend_compare_graph_backend compare_each_candidate
#include "test-backend-ops.cpp"
#undef random_device
#undef async
#undef main
#undef ggml_backend_compare_graph_backend

#include <dlfcn.h>
#include <map>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static std::vector<ggml_backend_t> candidates;

// Steps through the graph, unless `watched` names the only nodes to compare after all of it.
static bool compare_each_candidate(ggml_backend_t tested, ggml_backend_t reference, ggml_cgraph *graph,
                                   ggml_backend_eval_callback compare, void *data, const ggml_tensor *const *watched,
                                   size_t watched_count) {
    // Some cases also want the same bits from two runs of one backend.
    if (tested == reference) {
        return std::all_of(candidates.begin(), candidates.end(), [&](ggml_backend_t candidate) {
            return ggml_backend_compare_graph_backend(candidate, candidate, graph, compare, data, watched,
                                                      watched_count);
        });
    }
    std::vector<ggml_backend_t> backends = candidates;
    backends.push_back(reference);
    std::vector<struct ggml_backend_graph_copy> copies(backends.size());
    copies[0].graph = graph;
    for (size_t i = 1; i < backends.size(); i++) {
        copies[i] = ggml_backend_graph_copy(backends[i], graph);
        GGML_ASSERT(copies[i].buffer);
    }
    bool has_computed = true;
    const int stride = watched_count ? graph->n_nodes : 1;
    for (int first = 0; first < graph->n_nodes; first += stride) {
        for (size_t i = 0; i < backends.size(); i++) {
            ggml_cgraph part = ggml_graph_view(copies[i].graph, first, first + stride);
            has_computed &=
                ggml_backend_graph_compute(backends[i], watched_count ? copies[i].graph : &part) == GGML_STATUS_SUCCESS;
        }
        for (int n = first; n < first + stride; n++) {
            const ggml_tensor *node = graph->nodes[n];
            const bool is_view = node->op != GGML_OP_NONE && ggml_op_is_empty(node->op);
            if (watched_count ? std::count(watched, watched + watched_count, node) > 0 : !is_view) {
                for (size_t i = 0; i < candidates.size(); i++) {
                    compare(n, copies[i].graph->nodes[n], copies.back().graph->nodes[n], data);
                }
            }
        }
    }
    std::for_each(copies.begin() + 1, copies.end(), ggml_backend_graph_copy_free);
    return has_computed;
}

namespace {

// This many cases of each op and type, of those that touch at most this many elements.
struct extent_limits {
    size_t cases;
    double cost;
};
constexpr extent_limits SLICE = {12, 200000}, SAMPLE = {2, 20000};

// The C library takes most of a minute to prepare its quantisers for these, and an emulator a hundred times that.
bool has_codebook(ggml_type type) {
    const std::string_view name = ggml_type_name(type);
    return name.substr(0, 2) == "iq" && name[2] != '4';
}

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
    bool has_codebook;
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
        outline entry{outlines.size(), test->op_desc(out), "", 0, true, false, false};
        entry.kind = entry.op + " " + ggml_type_name((out->src[0] ? out->src[0] : out)->type);
        for (ggml_tensor *t = ggml_get_first_tensor(ctx.get()); t; t = ggml_get_next_tensor(ctx.get(), t)) {
            entry.cost += cost_of(t);
            entry.is_supported &= ggml_backend_supports_op(reference, t);
            // The C library accepts a sum over rows with gaps, and then adds up the wrong elements.
            entry.is_miscomputed |= t->op == GGML_OP_SUM && !ggml_is_contiguous_rows(t->src[0]);
            entry.has_codebook |= has_codebook(t->type);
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
        std::copy_if(all.begin(), all.end(), std::back_inserter(small),
                     [&](auto &entry) { return entry.cost <= limit; });
        const size_t count = std::min(limit > limits.cost ? 1 : limits.cases, small.size());
        for (size_t i = 0; i < count; i++) {
            chosen.push_back(small[(2 * i + 1) * small.size() / (2 * count)]);
        }
    }
    return chosen;
}

// A library chooses its instruction set once, so each gets a copy of its own. NULL if this CPU lacks it.
ggml_backend_t open_candidate(const char *path, const std::string &isa) {
    const std::string copy = "/proc/self/fd/" + std::to_string(memfd_create(isa.c_str(), 0));
    std::ofstream(copy, std::ios::binary) << std::ifstream(path, std::ios::binary).rdbuf();
    setenv("RGGML_ISA", isa.c_str(), 1);
    // Both libraries define the same names, and each must call its own.
    void *library = dlopen(copy.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    auto registration = ((decltype(&ggml_backend_cpu_reg))dlsym(library, "ggml_backend_cpu_reg"))();
    auto features =
        (ggml_backend_get_features_t)ggml_backend_reg_get_proc_address(registration, "ggml_backend_get_features");
    for (auto *feature = features(registration); feature->name; feature++) {
        if (strcmp(feature->name, "RGGML") == 0 && feature->value == isa) {
            return ggml_backend_dev_init(ggml_backend_reg_dev_get(registration, 0), nullptr);
        }
    }
    return nullptr;
}

void use_all_cores(ggml_backend_t backend) {
    auto registration = ggml_backend_dev_backend_reg(ggml_backend_get_device(backend));
    auto set =
        (ggml_backend_set_n_threads_t)ggml_backend_reg_get_proc_address(registration, "ggml_backend_set_n_threads");
    set(backend, std::thread::hardware_concurrency());
}

// Upstream counts a case that it cannot run as passed.
struct support_printer : silent_printer {
    bool is_supported = true;
    void print_operation(const test_operation_info &info) override {
        is_supported &= info.status != test_status_t::NOT_SUPPORTED;
    }
};

// Either library aborts on an op that has no gradient, so each case gets a process.
test_status_t check_gradient(test_case &test, ggml_backend_t backend) {
    if (fork() == 0) {
        ggml_set_abort_callback([](const char *) { _exit(int(test_status_t::FAIL)); });
        support_printer output;
        const bool is_right = test.eval_grad(backend, nullptr, &output);
        _exit(int(!is_right             ? test_status_t::FAIL
                  : output.is_supported ? test_status_t::OK
                                        : test_status_t::NOT_SUPPORTED));
    }
    int status;
    return wait(&status) > 0 && WIFEXITED(status) ? test_status_t(WEXITSTATUS(status)) : test_status_t::FAIL;
}

} // namespace

int main(int argc, char **argv) {
    const bool compares = argc > 1 && strcmp(argv[1], "compare") == 0;
    const int extent = compares ? 4 : 2;
    if (argc <= extent) {
        fprintf(stderr, "usage: %s (compare LIBRARY ISA,... | grad) sample|slice|all [OP|NUMBER]...\n", argv[0]);
        return 2;
    }
    setvbuf(stdout, nullptr, _IOLBF, 0);
    const std::set<std::string> names(argv + extent + 1, argv + argc);
    ggml_backend_t linked = ggml_backend_cpu_init();
    // The C library starts its threads anew for each graph, and they spin, so on small cases one thread is faster.
    ggml_backend_cpu_set_n_threads(linked, 1);
    ggml_backend_cpu_set_use_ref(linked, compares);
    std::istringstream isas(compares ? argv[3] : "");
    for (std::string isa; std::getline(isas, isa, ',');) {
        if (ggml_backend_t candidate = open_candidate(argv[2], isa)) {
            use_all_cores(candidate);
            candidates.push_back(candidate);
        } else {
            printf("lacks %s\n", isa.c_str());
        }
    }
    if (compares && candidates.empty()) {
        return 1;
    }

    const auto tests = make_test_cases_eval();
    std::vector<outline> chosen;
    size_t passed = 0, failed = 0, skipped = 0, unsupported = 0;
    for (const outline &entry : survey(linked)) {
        const bool is_named =
            names.empty() || names.count(entry.op) || names.count(std::to_string(entry.number)) ||
            std::any_of(names.begin(), names.end(), [&](const std::string &name) {
                return name[0] == ':' && tests[entry.number]->vars().find(name.substr(1)) != std::string::npos;
            });
        const bool is_too_slow = entry.has_codebook && strcmp(argv[extent], "sample") == 0;
        if (!is_named || is_too_slow || (!compares && tests[entry.number]->run_whole_graph())) {
            continue;
        }
        if (compares && entry.is_miscomputed) {
            printf("skipped %s(%s): the C library's result is wrong\n", entry.op.c_str(),
                   tests[entry.number]->vars().c_str());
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
        const test_status_t status =
            compares ? test.eval(candidates[0], linked, nullptr, &printer) : check_gradient(test, linked);
        // In a comparison the linked library supports the case, so a refusal is a failure.
        if (status == test_status_t::NOT_SUPPORTED && !compares) {
            unsupported++;
            printf("untested %zu\n", entry.number);
        } else if (status == test_status_t::OK) {
            passed++;
        } else {
            failed++;
            printf("\nfailed %zu %s(%s)\n", entry.number, entry.op.c_str(), test.vars().c_str());
        }
    }
    printf("%zu passed, %zu failed, %zu skipped, %zu that the linked library does not support\n", passed, failed,
           skipped, unsupported);
    return failed > 0 || passed == 0;
}
