// Sorting, and what follows from order.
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
// All the elements as a vector, sooner than `sort` because no positions are found.
Tensor sorted_values(const Tensor& x);
Ranked topk(const Tensor& x, int64_t k, int64_t axis, bool largest);
Ranked kthvalue(const Tensor& x, int64_t k, int64_t axis, bool keepdim);
// Of two middle values, the lower.
Ranked median(const Tensor& x, int64_t axis, bool keepdim);
Tensor median(const Tensor& x);
Tensor quantile(const Tensor& x, const Operand& q, std::optional<int64_t> axis, bool keepdim,
                std::string_view interpolation);

}  // namespace tg::ops
