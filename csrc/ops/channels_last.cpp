#include "ops/channels_last.h"

#include "autograd/layout.h"
#include "core/window.h"
#include "ops/copy.h"

namespace tg::ops {

using kernel::channels_last_strides;

Tensor channels_last(const Tensor& x, DType dtype) {
  const Dims strides = channels_last_strides(x.shape());
  return x.dtype() == dtype && x.view().has_strides(strides) ? x : relaid(x, strides, dtype);
}

Tensor empty_channels_last(const Tensor& like, const Dims& shape, DType dtype) {
  checked_numel(shape);
  return hide_layout(Tensor::empty(shape, channels_last_strides(shape), dtype, like.backend()));
}

Tensor laid_out_for(const Tensor& input, Tensor result) {
  const View& view = input.view();
  if (!has_hidden_layout(input) && !view.is_contiguous() &&
      view.restrided(view.shape, strides_like(view.shape, view.strides))
          .has_strides(channels_last_strides(view.shape))) {
    show_layout(result);
  }
  return result;
}

}  // namespace tg::ops
