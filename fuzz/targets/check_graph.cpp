#include "graph.h"

extern "C" void check_graph(const uint8_t *bytes, size_t size) { RandomGraph::check(bytes, size); }
