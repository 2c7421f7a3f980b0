// The checks and sizes that convolution and pooling share.
#include "ops/channels_last.h"
#include "ops/image.h"
#include "ops/views.h"

namespace tg::ops {

Images::Images(const char* op, int axes, const Tensor& input) : op(op), axes(axes), input(input) {
  if (input.ndim() != axes + 1 && input.ndim() != axes + 2) {
    fail(Fault::Shape, op, ": input must have ", axes + 1, " or ", axes + 2,
         " dimensions, got shape ", input.shape());
  }
  batch = input.ndim() == axes + 2 ? input : unsqueeze(input, 0);
  if (batch.shape().from(1).product() == 0)
    fail(Fault::Shape, op, ": only the batch may be empty, got shape ", input.shape());
}

kernel::Triple Images::sizes(const char* name, const Dims& given, int64_t lowest) const {
  const auto is_wrong = [&](int64_t size) { return size < lowest || size >> 30; };
  if ((given.size() != 1 && given.size() != axes) || std::ranges::any_of(given, is_wrong)) {
    fail(Fault::Shape, op, ": ", name, " must be one integer",
         axes > 1 ? join(" or ", axes, " of them,") : "", " from ", lowest, " to 2**30, got ",
         given);
  }
  kernel::Triple sizes{lowest, lowest, lowest};
  for (int i = 0; i < axes; ++i) sizes[3 - axes + i] = given[given.size() > 1 ? i : 0];
  return sizes;
}

kernel::Window Images::window(const Dims& size, const Dims& stride, const Dims& padding,
                              const Dims& dilation) const {
  return {sizes("the kernel size", size, 1), sizes("stride", stride, 1),
          sizes("padding", padding, 0), sizes("dilation", dilation, 1)};
}

Dims Images::shape_with(const kernel::Triple& sides) const {
  Dims shape = batch.shape();
  for (int i = 0; i < axes; ++i) shape[2 + i] = sides[3 - axes + i];
  return shape;
}

Dims Images::windowed_shape(const kernel::Window& window, bool ceil_mode) const {
  kernel::Triple sides = kernel::sides_of(batch.shape());
  for (int axis = 3 - axes; axis < 3; ++axis) {
    const int64_t size = sides[axis], stride = window.stride[axis], padding = window.padding[axis];
    const int64_t room = size + 2 * padding - window.extent(axis) + (ceil_mode ? stride - 1 : 0);
    if (room < 0) {
      fail(Fault::Shape, op, ": a kernel of size ", shape_with(window.size).from(2),
           " is larger than the padded input of shape ", input.shape(),
           "; add padding or use a larger input");
    }
    // With ceil_mode, the last window must still start before the padding.
    sides[axis] = room / stride + !(ceil_mode && room / stride * stride >= size + padding);
  }
  return shape_with(sides);
}

Tensor Images::restored(Tensor result) const {
  result = laid_out_for(batch, std::move(result));
  return input.ndim() == batch.ndim() ? result : squeeze(result, Dims{0});
}

}  // namespace tg::ops
