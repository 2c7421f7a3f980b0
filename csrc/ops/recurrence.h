// First-order linear recurrences, from ordinary ops and without a division.
#pragma once

#include "core/tensor.h"

namespace tg::ops {

// total[i] = terms[i] + chain(total[i + 1], factors[i]) along an axis, on which `factors` is one
// shorter than `terms`.
Tensor solve_backwards(const Tensor& terms, const Tensor& factors, int axis);

}  // namespace tg::ops
