// First-order linear recurrences, from ordinary ops and without a division.
#pragma once

#include "ops/formula.h"

namespace tg::ops {

// A product that is 0 if either factor is, even where the other has overflowed.
extern const Elementwise absorbing_product;

// total[i] = terms[i] + chain(total[i + 1], factors[i]) along an axis, on which `factors` is one
// shorter than `terms`.
Tensor solve_backwards(const Tensor& terms, const Tensor& factors, int axis);

}  // namespace tg::ops
