// The dtypes in which layers compute: autocast's, and the kernels' own.
#pragma once

#include "autograd/autocast.h"
#include "ops/copy.h"

namespace tg::ops {

// The rule for a composite: it widens half floats first, and rounds its result once at the end.
inline Tensor widened(const Tensor& x) { return x ? to(x, compute_type(x.dtype())) : x; }

inline std::optional<DType> autocast_for(const Tensor& x) {
  if (!autocast::is_used || !x || !is_float(x.dtype()) || x.dtype() == DType::Float64) return {};
  return autocast::dtypes[int(x.backend().device().type)];
}

// Under autocast, products run in a half float.
inline bool would_lower(Inputs tensors) {
  return autocast::is_used && std::ranges::any_of(tensors, [](const Tensor& x) {
           return autocast_for(x) && autocast_for(x) != x.dtype();
         });
}
inline Tensor lowered(const Tensor& x) {
  const std::optional<DType> dtype = autocast_for(x);
  return dtype ? to_operand_type(x, *dtype) : x;
}

// Under autocast, softmax, norms and losses keep their results in float32.
inline DType steadied(const Tensor& x, DType dtype) {
  return is_half(dtype) && autocast_for(x) ? DType::Float32 : dtype;
}

// Some kernels take half floats as they are.
inline DType kernel_type(const Kernel& kernel, const Tensor& x, DType dtype) {
  return is_half(dtype) && x.backend().runs(kernel, dtype) ? dtype : compute_type(dtype);
}

}  // namespace tg::ops
