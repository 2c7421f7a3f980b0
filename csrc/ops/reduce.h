// Reductions and running totals.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace tg::ops {

// No axes, or an empty list, means all of them.
using Axes = std::optional<Dims>;
AxisSet reduced_axes(const char* op, const Tensor& x, const Axes& axes);
Dims reduced_shape(const Dims& shape, AxisSet axes, bool keepdim);
int64_t reduced_count(const Dims& shape, AxisSet axes);

Tensor sum(const Tensor& x, const Axes& axes = {}, bool keepdim = false,
           std::optional<DType> dtype = {});
Tensor mean(const Tensor& x, const Axes& axes = {}, bool keepdim = false,
            std::optional<DType> dtype = {});
Tensor prod(const Tensor& x, const Axes& axes = {}, bool keepdim = false,
            std::optional<DType> dtype = {});
Tensor amax(const Tensor& x, const Axes& axes = {}, bool keepdim = false);
Tensor amin(const Tensor& x, const Axes& axes = {}, bool keepdim = false);
Tensor any(const Tensor& x, const Axes& axes = {}, bool keepdim = false);
Tensor all(const Tensor& x, const Axes& axes = {}, bool keepdim = false);

// Of float32 or float64.
Tensor sum_of_squares(const Tensor& x, const Axes& axes, bool keepdim);
Tensor mean_of_squares(const Tensor& x);

// Undoes broadcasting from `shape`.
Tensor sum_to(const Tensor& x, const Dims& shape);
bool all_true(const Tensor& x);

Tensor cumsum(const Tensor& x, int64_t axis, std::optional<DType> dtype = {});
Tensor cumprod(const Tensor& x, int64_t axis, std::optional<DType> dtype = {});

}  // namespace tg::ops
