// New tensors.
#pragma once

#include "core/tensor.h"

namespace tg::ops {

Tensor full(const Dims& shape, const Operand& value, DType dtype, Backend& backend);
inline Tensor zeros(const Dims& shape, DType dtype, Backend& backend) {
  return full(shape, 0, dtype, backend);
}
inline Tensor new_zeros(const Tensor& like, const Dims& shape) {
  return zeros(shape, like.dtype(), like.backend());
}

// start, end and step are numbers.
Tensor arange(const View& start, const View& end, const View& step, DType dtype, Backend& backend);
// 0, 1, ..., count - 1 as int64.
Tensor arange(int64_t count, Backend& backend);
Tensor linspace(double start, double end, int64_t steps, DType dtype, Backend& backend);
Tensor eye(int64_t rows, int64_t columns, DType dtype, Backend& backend);

}  // namespace tg::ops
