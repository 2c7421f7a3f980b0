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
Dims reduced_shape(const Dims& shape, AxisSet axes, bool keepdim);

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

// These take floats, and are right at any magnitude. A half float gives float32. Where a root is 0,
// so is its gradient.
Tensor mean_square(const Tensor& x, const Axes& axes = {}, bool keepdim = false,
                   double correction = 0);
Tensor root_mean_square(const Tensor& x, const Axes& axes, bool keepdim, double correction = 0);
Tensor euclidean_norm(const Tensor& x, const Axes& axes, bool keepdim,
                      std::optional<DType> dtype = {});
// x / norm, or 0 where the norm is.
Tensor over_norm(const Tensor& x, const Tensor& norm);
// The gradient of x from that of its mean square, or of a `root` of its squares, with equal dims.
Tensor gradient_of_squares(const Tensor& g, const Tensor& x, double divisor, const Tensor& root);

// Undoes broadcasting from `shape`.
Tensor sum_to(const Tensor& x, const Dims& shape);
bool all_true(const Tensor& x);

Tensor cumsum(const Tensor& x, int64_t axis, std::optional<DType> dtype = {});
Tensor cumprod(const Tensor& x, int64_t axis, std::optional<DType> dtype = {});

}  // namespace tg::ops
