// Decisions that are read from bytes, so that a fuzzer can steer them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

class Choices {
public:
    Choices(const uint8_t *bytes, size_t size) : next(bytes), end(bytes + size) {}

    bool has_more() const { return next < end; }
    int below(int bound) { return has_more() ? *next++ % bound : 0; }
    int between(int low, int high) { return low + below(high - low + 1); }
    bool one_in(int count) { return below(count) == count - 1; }

    template <typename Value> Value pick(std::initializer_list<Value> values) {
        return values.begin()[below(int(values.size()))];
    }

    int few() { return pick({1, 1, 1, 2, 2, 3, 4, 5}); }

    // Sometimes just past the end of a vector, a tile or a piece.
    int many() { return one_in(12) ? pick({127, 128, 129, 256, 257, 300, 2049}) : between(1, one_in(3) ? 70 : 9); }

    int divisor_of(int64_t number) {
        const int wanted = below(6);
        return wanted == 0 ? int(number) : number % wanted == 0 ? wanted : 1;
    }

private:
    const uint8_t *next, *end;
};
