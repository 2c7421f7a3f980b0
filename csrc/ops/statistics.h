// Spread and norms, composed from simpler ops.
#pragma once

#include "ops/formula.h"
#include "ops/reduce.h"

namespace tg::ops {

// The sum of squared deviations over (count - correction), and the mean.
std::pair<Tensor, Tensor> var_mean(const Tensor& x, const Axes& axes, double correction,
                                   bool keepdim);
// A square root whose gradient at 0 is 0, as that of a norm is.
Tensor root_of_sum(const Tensor& x);
// abs(input) ** p, whose gradient at 0 is 0 too.
extern const Elementwise guarded_power;
Tensor norm(const Tensor& x, double p, const Axes& axes, bool keepdim);
// The norm of all the elements of several tensors.
Tensor total_norm(Inputs tensors, double p);
Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdim);

}  // namespace tg::ops
