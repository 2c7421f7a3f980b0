// Convolution and pooling of ([batch,] channels) and one to three further `axes`. A size is one
// number, or one for each of those axes.
#pragma once

#include <optional>

#include "core/tensor.h"
#include "core/window.h"

namespace tg::ops {

Tensor conv(int axes, const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
            const Dims& stride, const Dims& padding, const Dims& dilation, int64_t groups);
Tensor conv_transpose(int axes, const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                      const Dims& stride, const Dims& padding, const Dims& output_padding,
                      int64_t groups, const Dims& dilation);

Tensor max_pool(int axes, const Tensor& x, const Dims& size, const Dims& stride,
                const Dims& padding, const Dims& dilation, bool ceil_mode);
Tensors max_pool_with_indices(int axes, const Tensor& x, const Dims& size, const Dims& stride,
                              const Dims& padding, const Dims& dilation, bool ceil_mode);
Tensor avg_pool(int axes, const Tensor& x, const Dims& size, const Dims& stride,
                const Dims& padding, bool ceil_mode, bool counts_padding,
                std::optional<int64_t> divisor);
Tensor adaptive_avg_pool(int axes, const Tensor& x, const Dims& output_size);
Tensors adaptive_max_pool(int axes, const Tensor& x, const Dims& output_size);

// window.cpp: the input of one such op, which checks it and the sizes that come with it.
struct Images {
  const char* op;
  int axes;
  const Tensor& input;
  Tensor batch;  // The input, or a batch of just that.

  Images(const char* op, int axes, const Tensor& input);

  // Absent axes get `lowest`.
  kernel::Triple sizes(const char* name, const Dims& given, int64_t lowest) const;
  kernel::Window window(const Dims& size, const Dims& stride, const Dims& padding,
                        const Dims& dilation) const;
  // The batch's shape with other sides.
  Dims shape_with(const kernel::Triple& sides) const;
  // The shape with one pixel for each window.
  Dims windowed_shape(const kernel::Window& window, bool ceil_mode) const;
  // A result for the batch, as one for the input.
  Tensor restored(Tensor result) const;
};

}  // namespace tg::ops
