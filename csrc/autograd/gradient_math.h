// The few differentiable ops that the backward walk itself needs. ops/ defines them.
#pragma once

#include "core/batch.h"
#include "core/tensor.h"

namespace tg::gradient_math {

Tensor filled(const Dims& shape, DType dtype, Backend& backend, double value);
Tensor add(const Tensor& a, const Tensor& b);
void add_in_place(const Tensor& total, const Tensor& more);
Tensor permute(const Tensor& gradient, const Dims& order);
// Undoes broadcasting, promotion and a move to another device.
Tensor reduce_to(const Tensor& gradient, const Dims& shape, DType dtype, Backend& backend);
// Undoes the sharing of a tensor by the samples of a vmap.
Tensor sum_samples(const Tensor& gradient, const Level& level);
// Over all samples. NaN if any element is.
double largest_magnitude(const Tensor& tensor);
// A copy whose axes lie in memory as those of `model` do.
Tensor copy_like(const Tensor& gradient, const Tensor& model);
// A new tensor in the graph, with the same values and memory.
Tensor identity(const Tensor& tensor);

}  // namespace tg::gradient_math
