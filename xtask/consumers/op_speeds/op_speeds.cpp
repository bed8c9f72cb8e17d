// Times the cases of upstream's `test-backend-ops perf` on the linked library and on PEER, and prints a Markdown table of
// the linked one's speed-ups, the lowest first.
//
//   driver PEER THREADS REPEAT quick|all [OP|NUMBER]...
//
// `quick` leaves out the cases that are sized for a GPU, unless they are chosen by number.

#include "ggml-backend.h"
#include "ggml-cpu.h"

static void init_tensor_uniform(ggml_tensor *tensor, float min = -1, float max = 1);

// As it is static, the compiler skips the cases that only it uses.
#define main static upstream_main
#include "test-backend-ops.cpp"
#undef main

#include <chrono>
#include <dlfcn.h>
#include <malloc.h>
#include <map>

// Upstream draws and quantises every value, which takes far longer than the timing. This repeats a prime number of blocks.
static void init_tensor_uniform(ggml_tensor *tensor, float min, float max) {
    if (!ggml_is_quantized(tensor->type) &&
        !std::set{GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16}.count(tensor->type)) {
        return upstream_init_tensor_uniform(tensor, min, max);
    }
    static std::map<std::tuple<ggml_type, float, float>, std::vector<char>> samples;
    std::vector<char> &sample = samples[{tensor->type, min, max}];
    if (sample.empty()) {
        constexpr int ROWS = 257, ROW_LEN = 256;
        std::vector<float> values(ROWS * ROW_LEN), importance(ROW_LEN, 1);
        std::minstd_rand random;
        std::generate(values.begin(), values.end(),
                      [&] { return std::uniform_real_distribution<float>(min, max)(random); });
        sample.resize(ggml_row_size(tensor->type, values.size()));
        ggml_quantize_chunk(tensor->type, values.data(), sample.data(), 0, ROWS, ROW_LEN, importance.data());
    }
    const size_t size = ggml_row_size(tensor->type, ggml_nelements(tensor));
    for (size_t done = 0; done < size; done += sample.size()) {
        ggml_backend_tensor_set(tensor, sample.data(), done, std::min(sample.size(), size - done));
    }
}

namespace {

constexpr double QUICK_OPERATIONS = 2.5e9, QUICK_BYTES = 300e6;
constexpr double PASS_SECONDS = 0.002, CASE_SECONDS = 0.015;
constexpr double GOAL = 0.9;
constexpr int MOST_NODES = 8192;

// A library's CPU backend, with threads of its own that rest between its passes.
class Contender {
public:
#define FUNCTION(name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))
    Contender(void *library, int threads)
        : backend(FUNCTION(ggml_backend_cpu_init)()), pause(FUNCTION(ggml_threadpool_pause)) {
        ggml_threadpool_params params = ggml_threadpool_params_default(threads);
        pool = FUNCTION(ggml_threadpool_new)(&params);
        FUNCTION(ggml_backend_cpu_set_n_threads)(backend, threads);
        FUNCTION(ggml_backend_cpu_set_threadpool)(backend, pool);
    }

    double seconds(ggml_cgraph *graph) const {
        const auto start = std::chrono::steady_clock::now();
        GGML_ASSERT(ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS);
        const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
        pause(pool);
        return time.count();
    }

    const ggml_backend_t backend;

private:
    decltype(&ggml_threadpool_pause) pause;
    ggml_threadpool *pool;
};

struct Turn {
    double peer, linked;
    double speed_up() const { return peer / linked; }
    bool is_long() const { return peer + linked >= 2 * PASS_SECONDS; }
    bool operator<(const Turn &other) const { return speed_up() < other.speed_up(); }
};

// A shared machine's speed changes within a second, so the libraries take turns, and the median turn counts.
Turn compare(ggml_cgraph *graph, const Contender &peer, const Contender &linked, int repeat) {
    const auto take_turn = [&] { return Turn{peer.seconds(graph), linked.seconds(graph)}; };
    const std::vector<ggml_tensor *> nodes(ggml_graph_nodes(graph),
                                           ggml_graph_nodes(graph) + ggml_graph_n_nodes(graph));
    // As upstream does, a short case is repeated within its graph. These turns are also the warm-up.
    int copies = 1;
    Turn turn = take_turn();
    // One slow turn may be a thread's start, or the host's doing.
    const auto is_long = [&] { return turn.is_long() && (turn = take_turn()).is_long(); };
    for (; 4 * copies * nodes.size() <= MOST_NODES && !is_long(); turn = take_turn()) {
        for (int added = 3 * copies; added > 0; added--, copies++) {
            for (ggml_tensor *node : nodes) {
                if (!ggml_is_view_op(node->op)) {
                    ggml_graph_add_node(graph, node);
                }
            }
        }
    }
    std::vector<Turn> turns;
    const auto median_of = [&](size_t count) {
        while (turns.size() < count) {
            turns.push_back(take_turn());
        }
        std::sort(turns.begin(), turns.end());
        return turns[count / 2];
    };
    const size_t count = size_t(std::min(CASE_SECONDS / (turn.peer + turn.linked), 3.0) * repeat) | 1;
    turn = median_of(count);
    // A close result gets a second look.
    turn = turn.speed_up() > 0.6 && turn.speed_up() < 1.1 ? median_of(2 * count + 1) : turn;
    return {turn.peer / copies, turn.linked / copies};
}

// Upstream's, and then some ops that it does not time.
std::vector<std::unique_ptr<test_case>> speed_cases() {
    auto cases = make_test_cases_perf();
    for (const ggml_scale_mode mode : {GGML_SCALE_MODE_NEAREST, GGML_SCALE_MODE_BILINEAR, GGML_SCALE_MODE_BICUBIC}) {
        cases.emplace_back(new test_upscale(GGML_TYPE_F32, {512, 512, 3, 1}, 2, mode));
        cases.emplace_back(new test_upscale(GGML_TYPE_F32, {24, 24, 1280, 1}, 2, mode));
    }
    for (const int tokens : {1, 128}) {
        cases.emplace_back(new test_rwkv_wkv6(GGML_TYPE_F32, 32, 64, tokens, 1));
        cases.emplace_back(new test_rwkv_wkv7(GGML_TYPE_F32, 32, 64, tokens, 1));
        cases.emplace_back(new test_gla(GGML_TYPE_F32, 32, 64, tokens, 1));
    }
    return cases;
}

} // namespace

int main(int argc, char **argv) {
    void *peer_library = argc >= 5 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
    if (!peer_library) {
        fprintf(stderr, "%s\n", argc >= 5 ? dlerror() : "usage: driver PEER THREADS REPEAT quick|all [OP|NUMBER]...");
        return 2;
    }
    // Each case takes over the last one's pages, which spares faulting them in.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    const Contender peer(peer_library, atoi(argv[2])), linked(RTLD_DEFAULT, atoi(argv[2]));
    const std::set<std::string> names(argv + 5, argv + argc);

    const auto cases = speed_cases();
    std::multimap<Turn, std::string> results;
    size_t too_large = 0, unsupported = 0;
    for (size_t number = 0; number < cases.size(); number++) {
        test_case &test = *cases[number];
        test.mode = MODE_PERF;
        const size_t context_size = ggml_tensor_overhead() * 256 + ggml_graph_overhead_custom(MOST_NODES, false);
        const ggml_context_ptr ctx(ggml_init({context_size, nullptr, true}));
        ggml_tensor *out = test.build_graph(ctx.get(), test.use_weight_context() ? ctx.get() : nullptr);
        const bool is_numbered = names.count(std::to_string(number));
        if (!names.empty() && !is_numbered && !names.count(test.op_desc(out))) {
            continue;
        }
        const size_t bytes = ggml_backend_alloc_ctx_tensors_from_buft_size(ctx.get(), ggml_backend_cpu_buffer_type());
        if (!ggml_backend_supports_op(peer.backend, out)) {
            unsupported++;
        } else if (strcmp(argv[4], "all") != 0 && !is_numbered &&
                   (test.op_flops(out) > QUICK_OPERATIONS || bytes > QUICK_BYTES)) {
            too_large++;
        } else {
            const ggml_backend_buffer_ptr buffer(ggml_backend_alloc_ctx_tensors(ctx.get(), linked.backend));
            GGML_ASSERT(buffer);
            test.initialize_tensors(ctx.get());
            ggml_cgraph *graph = ggml_new_graph_custom(ctx.get(), MOST_NODES, false);
            ggml_build_forward_expand(graph, out);
            const std::string name = std::to_string(number) + " | " + test.op_desc(out) + " " + test.vars();
            results.emplace(compare(graph, peer, linked, atoi(argv[3])), name);
        }
    }
    if (results.empty() && too_large + unsupported == 0) {
        fprintf(stderr, "no case is of such an op or has such a number; an op is written like MUL_MAT\n");
        return 1;
    }

    printf("| Over C | C, µs | rggml, µs | Number | Case |\n|--:|--:|--:|--:|---|\n");
    for (const auto &[turn, name] : results) {
        printf("| %.2f | %.2f | %.2f | %s |\n", turn.speed_up(), turn.peer * 1e6, turn.linked * 1e6, name.c_str());
    }
    printf(
        "\n%td of %zu cases are under %.1f. Left out: %zu large ones, and %zu that the C library does not support.\n",
        std::distance(results.begin(), results.lower_bound(Turn{GOAL, 1})), results.size(), GOAL, too_large,
        unsupported);
}
