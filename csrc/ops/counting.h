// Distinct values and how often they occur. The values set the shapes of the results.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace tg::ops {

struct Unique {
  Tensor values, inverse, counts;
};
// The distinct elements, or slices along an axis, in order.
Unique unique(const Tensor& x, std::optional<int64_t> axis);
// The distinct elements alone, in order.
Tensor distinct_values(const Tensor& x);

Tensor count_nonzero(const Tensor& x, const std::optional<Dims>& axes);
bool equal(const Tensor& a, const Tensor& b);
bool allclose(const Tensor& a, const Operand& b, double rtol, double atol, bool equal_nan);

Tensor bincount(const Tensor& x, const OptionalTensor& weights, int64_t min_length);
Tensor histc(const Tensor& x, int64_t bins, double min, double max);

}  // namespace tg::ops
