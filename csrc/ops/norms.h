// Normalisation layers, fused.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace tg::ops {

// Over the last axes, whose sizes are `shape`.
Tensor layer_norm(const Tensor& x, const Dims& shape, const OptionalTensor& weight,
                  const OptionalTensor& bias, double epsilon);
Tensor rms_norm(const Tensor& x, const Dims& shape, const OptionalTensor& weight,
                std::optional<double> epsilon);

// These take (batch, channels, ...), and one weight and bias for each channel.
Tensor group_norm(const Tensor& x, int64_t groups, const OptionalTensor& weight,
                  const OptionalTensor& bias, double epsilon);
// The result, and each channel's mean and biased variance, which carry no gradient.
Tensors batch_norm(const Tensor& x, const OptionalTensor& weight, const OptionalTensor& bias,
                   double epsilon);
Tensor batch_norm_inference(const Tensor& x, const Tensor& mean, const Tensor& variance,
                            const OptionalTensor& weight, const OptionalTensor& bias,
                            double epsilon);

}  // namespace tg::ops
