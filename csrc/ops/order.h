// Sorting, and what follows from order. Values are gathered by position, which gives the gradient.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace tg::ops {

struct Ranked {
  Tensor values, indices;
};

// Without an axis, the position in the flattened tensor.
Tensor argmax(const Tensor& x, std::optional<int64_t> axis, bool keepdim);
Tensor argmin(const Tensor& x, std::optional<int64_t> axis, bool keepdim);
Ranked extreme_along(const Tensor& x, int64_t axis, bool keepdim, bool largest);

// Always stable. NaN counts as the largest value.
Ranked sort(const Tensor& x, int64_t axis, bool descending);
Ranked topk(const Tensor& x, int64_t k, int64_t axis, bool largest);
Ranked kthvalue(const Tensor& x, int64_t k, int64_t axis, bool keepdim);
// Of two middle values, the lower.
Ranked median(const Tensor& x, int64_t axis, bool keepdim);
Tensor median(const Tensor& x);
Tensor quantile(const Tensor& x, const Operand& q, std::optional<int64_t> axis, bool keepdim,
                std::string_view interpolation);

struct Unique {
  Tensor values, inverse, counts;
};
// The distinct elements, or slices along an axis, in order.
Unique unique(const Tensor& x, std::optional<int64_t> axis);

}  // namespace tg::ops
