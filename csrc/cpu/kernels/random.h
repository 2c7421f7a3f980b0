// The random draws that other kernels make.
#pragma once

#include <cstdint>

namespace tg::cpu {

// Elements `first` to `first + count` of the Bernoulli draw that starts at this counter.
void draw_bools(uint64_t seed, uint64_t counter, double p, int64_t first, int64_t count,
                uint8_t* out);

}  // namespace tg::cpu
