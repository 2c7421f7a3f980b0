// Seeded random tensors.
#pragma once

#include "core/tensor.h"

namespace tg::ops {

// The whole state of a stream. Each draw takes the next range of counters.
struct Generator {
  uint64_t seed = 0, counter = 0;
};
// Seeded from the system until `manual_seed` is called.
Generator& default_generator();
uint64_t fresh_seed();

// With a leading axis for each vmap whose samples draw differently. Raises inside a vmap that has
// not chosen its randomness.
Dims shape_of_draws(const Dims& shape);

Tensor uniform(const Dims& shape, double low, double high, DType dtype, Backend& backend,
               Generator& generator);
Tensor normal(const Dims& shape, double mean, double deviation, DType dtype, Backend& backend,
              Generator& generator);
Tensor normal_around(const Operand& mean, const Operand& deviation, Generator& generator);
// From `low` up to, but without, `high`.
Tensor randint(const Dims& shape, int64_t low, int64_t high, DType dtype, Backend& backend,
               Generator& generator);
// Bools that are true with probability p, a number or a tensor that broadcasts to `shape`.
Tensor bernoulli(const Dims& shape, const Operand& p, Backend& backend, Generator& generator);
Tensor randperm(int64_t count, DType dtype, Backend& backend, Generator& generator);
Tensor multinomial(const Tensor& weights, int64_t samples, bool replacement, Generator& generator);
// Each slice over the last `slice_axes` is kept or dropped as a whole.
Tensor dropout(const Tensor& x, double p, Generator& generator, int64_t slice_axes = 0);

}  // namespace tg::ops
