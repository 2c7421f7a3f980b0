// Kernels for images want the channels, axis 1, last in memory. Their results stay that way from
// layer to layer, as a hidden layout: the first view or look at the strides makes one contiguous.
#pragma once

#include "core/tensor.h"

namespace tg::ops {

// x itself if it already lies so.
Tensor channels_last(const Tensor& x, DType dtype);
// Uninitialised, with a hidden layout.
Tensor empty_channels_last(const Tensor& like, const Dims& shape, DType dtype);
// Shows the result's layout if the user's own input had it, as PyTorch does.
Tensor laid_out_for(const Tensor& input, Tensor result);

}  // namespace tg::ops
