// The losses that the core computes itself.
#pragma once

#include "ops/formula.h"

namespace tg::ops {

extern const Elementwise squared_error;

// The mean of (x - target)^2, as one node.
Tensor mean_squared_error(const Tensor& x, const Tensor& target);

// Raises unless the two arguments of the loss `op` have one shape.
void require_same_shape(std::string_view op, const Tensor& x, const Tensor& target);

}  // namespace tg::ops
