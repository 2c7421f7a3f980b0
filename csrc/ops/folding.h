// Lets a sum along one axis of a batch of matrices take in some of the batch axes too, so that the
// gradient of a broadcast operand is not made once for each repeat.
#pragma once

#include "core/tensor.h"

namespace tg::ops {

class Folding {
 public:
  // Joins the axes where `batch` has 1, or nothing, to the rows (`inner` 0) or the columns (1) of
  // x.
  Folding(const Tensor& x, int inner, const Dims& batch);

  int64_t copied_elements() const;
  Tensor folded() const;

 private:
  Tensor x_;
  Dims order_, shape_;
};

}  // namespace tg::ops
