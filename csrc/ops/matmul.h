// Matrix products.
#pragma once

#include "core/tensor.h"

namespace tg::ops {

// NumPy's rules for vectors and batches.
Tensor matmul(const Tensor& a, const Tensor& b);
// `matmul` for operands that must have exactly these numbers of dimensions, without broadcasting.
Tensor strict_matmul(const char* op, const Tensor& a, int a_ndim, const Tensor& b, int b_ndim);
// x @ weight.T + bias
Tensor linear(const Tensor& x, const Tensor& weight, const OptionalTensor& bias);
// beta * input + alpha * (a @ b), for operands of `ndim` dimensions.
Tensor add_matmul(const char* op, int ndim, const Tensor& input, const Tensor& a, const Tensor& b,
                  const Operand& beta, const Operand& alpha);
Tensor outer(const Tensor& a, const Tensor& b);

// einsum.cpp. These call `multiply` for each matrix product that they need.
using Multiply = Tensor (*)(const Tensor&, const Tensor&);
Tensor einsum(std::string_view equation, Inputs operands, Multiply multiply);
Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& a_axes, const Dims& b_axes,
                 Multiply multiply);

}  // namespace tg::ops
