// Distances between all pairs of rows.
#pragma once

#include "core/tensor.h"

namespace tg::ops {

// From true differences: |a|^2 + |b|^2 - 2ab would lose the small distances.
Tensor cdist(const Tensor& a, const Tensor& b, double p);

}  // namespace tg::ops
