// Images, and the windows that convolution and pooling slide over them.
//
// An image is (batch, channels) and then one to three axes: the last of (depth, height, width).
// Kernels are written for all three, and see an absent axis as one of size 1.
#pragma once

#include <array>

#include "core/dims.h"

namespace tg::kernel {

using Triple = std::array<int64_t, 3>;

// Along an absent axis it has size 1, stride 1, no padding and dilation 1.
struct Window {
  Triple size, stride, padding, dilation;

  // How far it reaches along an axis.
  int64_t extent(int axis) const { return (size[axis] - 1) * dilation[axis] + 1; }
};

// The depth, height and width in an image's shape, or in its strides.
inline Triple sides_of(const Dims& dims) {
  Triple sides{1, 1, 1};
  for (int axis = 2; axis < dims.size(); ++axis) sides[axis + 3 - dims.size()] = dims[axis];
  return sides;
}

inline Dims channels_last_strides(const Dims& shape) {
  Dims strides = shape.with(1, 1);
  int64_t stride = std::max<int64_t>(shape[1], 1);
  for (int axis = shape.size() - 1; axis > 1; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  strides[0] = stride;
  return strides;
}

}  // namespace tg::kernel
