#include "ops/folding.h"

#include "ops/views.h"

namespace tg::ops {

Folding::Folding(const Tensor& x, int inner, const Dims& batch) : x_(x) {
  const int rows = x.ndim() - 2;
  Dims summed;
  shape_ = Dims::filled(batch.size(), 1) + x.shape().from(rows);
  for (int axis = 0; axis < rows; ++axis) {
    const int own = axis + batch.size() - rows;
    const bool is_summed = own < 0 || batch[own] == 1;
    (is_summed ? summed : order_).push_back(axis);
    shape_[is_summed ? batch.size() + inner : own] *= x.size(axis);
  }
  order_ = order_ + (inner ? Dims{rows} + summed : summed + Dims{rows}) + Dims{rows + 1};
}

int64_t Folding::copied_elements() const {
  const View arranged = x_.view().permuted(order_);
  return reshaped_strides(arranged.shape, arranged.strides, shape_) ? 0 : x_.numel();
}

Tensor Folding::folded() const { return reshape(permute(x_, order_), shape_); }

}  // namespace tg::ops
