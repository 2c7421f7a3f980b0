// Convolution and pooling of (batch, channels, height, width). Sizes are one number or a pair.
#pragma once

#include <optional>

#include "core/instruction.h"
#include "core/tensor.h"

namespace tg::ops {

Tensor conv2d(const Tensor& x, const Tensor& weight, const OptionalTensor& bias, const Dims& stride,
              const Dims& padding, const Dims& dilation, int64_t groups);
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                        const Dims& stride, const Dims& padding, const Dims& output_padding,
                        int64_t groups, const Dims& dilation);

Tensor max_pool2d(const Tensor& x, const Dims& size, const Dims& stride, const Dims& padding,
                  const Dims& dilation, bool ceil_mode);
Tensors max_pool2d_with_indices(const Tensor& x, const Dims& size, const Dims& stride,
                                const Dims& padding, const Dims& dilation, bool ceil_mode);
Tensor avg_pool2d(const Tensor& x, const Dims& size, const Dims& stride, const Dims& padding,
                  bool ceil_mode, bool counts_padding, std::optional<int64_t> divisor);
Tensor adaptive_avg_pool2d(const Tensor& x, const Dims& output_size);
Tensors adaptive_max_pool2d(const Tensor& x, const Dims& output_size);

// window.cpp: the checks that they share.
kernel::Pair as_pair(const char* op, const char* name, const Dims& given, int64_t lowest);
kernel::Window make_window(const char* op, const Dims& size, const Dims& stride,
                           const Dims& padding, const Dims& dilation);
void require_images(const char* op, const Tensor& x);
// The shape with one pixel for each window.
Dims windowed_shape(const char* op, const Dims& shape, const kernel::Window& window,
                    bool ceil_mode);

}  // namespace tg::ops
