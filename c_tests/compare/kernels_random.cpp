// Seeded random graphs, against the C library. `compare.kernels_random FIRST COUNT` runs other seeds, and prints each.
#include "isa.h"
#include "random/graph.h"

int main(int argc, char **argv) {
    const bool is_chosen = argc == 3;
    const int first = is_chosen ? atoi(argv[1]) : 0, count = is_chosen ? atoi(argv[2]) : 600;
    for (int seed = first; seed < first + count; seed++) {
        if (is_chosen) {
            fprintf(stderr, "seed %d\n", seed);
        }
        std::vector<uint8_t> bytes(512);
        std::generate(bytes.begin(), bytes.end(), std::mt19937(seed));
        RandomGraph::check(bytes.data(), bytes.size());
    }
    for (const Kind &kind : RandomGraph::kinds()) {
        printf("%s: %d\n", kind.name, RandomGraph::compared[kind.name]);
        CHECK(is_chosen || RandomGraph::compared[kind.name] > 0);
    }
}
