// Spread and norms, composed from simpler ops.
#pragma once

#include "ops/reduce.h"

namespace tg::ops {

// The sum of squared gaps from the mean over (count - correction), and its root.
Tensor variance(const Tensor& x, const Axes& axes, double correction, bool keepdim);
Tensor standard_deviation(const Tensor& x, const Axes& axes, double correction, bool keepdim);
// (x - mean) / sqrt(biased variance + epsilon); without centring, the mean counts as 0.
Tensor standardised(const Tensor& x, const Axes& axes, double epsilon, bool centres);

// The p-norm of a - b, for a finite p other than 0. The graph keeps no differences.
Tensor power_norm(const Tensor& a, const Operand& b, double p, const Axes& axes, bool keepdim);
Tensor norm(const Tensor& x, double p, const Axes& axes, bool keepdim);
// x / max(norm, epsilon), also where the norm itself is beyond the dtype.
Tensor normalize(const Tensor& x, double p, const Axes& axes, double epsilon);
// The norm of all the elements of several tensors, in float64.
Tensor total_norm(Inputs tensors, double p);
Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdim);

}  // namespace tg::ops
