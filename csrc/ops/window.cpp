// The checks and sizes that convolution and pooling share.
#include "ops/image.h"

namespace tg::ops {

kernel::Pair as_pair(const char* op, const char* name, const Dims& given, int64_t lowest) {
  if (given.empty() || given.size() > 2 || std::min(given[0], given.back()) < lowest ||
      std::max(given[0], given.back()) >> 30) {
    fail(Fault::Shape, op, ": ", name, " must be one or two integers from ", lowest,
         " to 2**30, got ", given);
  }
  return {given[0], given.back()};
}

kernel::Window make_window(const char* op, const Dims& size, const Dims& stride,
                           const Dims& padding, const Dims& dilation) {
  return {as_pair(op, "the kernel size", size, 1), as_pair(op, "stride", stride, 1),
          as_pair(op, "padding", padding, 0), as_pair(op, "dilation", dilation, 1)};
}

void require_images(const char* op, const Tensor& x) {
  if (x.ndim() != 4 || x.shape().from(1).product() == 0) {
    fail(Fault::Shape, op,
         ": needs (batch, channels, height, width), with only the batch empty; got shape ",
         x.shape());
  }
}

Dims windowed_shape(const char* op, const Dims& shape, const kernel::Window& window,
                    bool ceil_mode) {
  Dims result = shape;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t size = shape[2 + axis], stride = window.stride[axis],
                  padding = window.padding[axis];
    const int64_t room = size + 2 * padding - (window.size[axis] - 1) * window.dilation[axis] - 1 +
                         (ceil_mode ? stride - 1 : 0);
    if (room < 0) {
      fail(Fault::Shape, op, ": a kernel of size ", Dims{window.size[0], window.size[1]},
           " is larger than the padded input of shape ", shape,
           "; add padding or use a larger input");
    }
    // With ceil_mode, the last window must still start before the padding.
    result[2 + axis] = room / stride + !(ceil_mode && room / stride * stride >= size + padding);
  }
  return result;
}

}  // namespace tg::ops
