// The dtypes in which layers compute.
#pragma once

#include "ops/copy.h"

namespace tg::ops {

// The rule for a composite: it widens half floats first, and rounds its result once at the end.
inline Tensor widened(const Tensor& x) { return x ? to(x, compute_type(x.dtype())) : x; }

// Some kernels take half floats as they are.
inline DType kernel_type(const Kernel& kernel, const Tensor& x, DType dtype) {
  return is_half(dtype) && x.backend().runs(kernel, dtype) ? dtype : compute_type(dtype);
}

}  // namespace tg::ops
