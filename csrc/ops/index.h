// Reading and writing through index tensors. All of it comes down to `take` and `put_`.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace tg::ops {

struct Indexing {
  const char* op;
  Dims axes;  // The axes that the index tensors run over, in rising order.
  bool wraps_negatives = false;
  bool is_in_range = false;  // Known, as in a backward pass. It spares a write its first look.
};

// The indices broadcast together. Their shape replaces the indexed axes if those are neighbours,
// and goes first otherwise. A null index stands for each element's own position along its axis.
Tensor take(const Tensor& x, const Indexing& indexing, Inputs indices);
// Assigns or adds `values`, broadcast to the shape that `take` gives. Of repeated assignments the
// last one stays.
Tensor put_(const Tensor& x, const Indexing& indexing, Inputs indices, const Operand& values,
            bool adds);

Tensor index_select(const Tensor& x, int64_t axis, const Tensor& index);
Tensor index_add_(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source,
                  const std::optional<Operand>& alpha);
Tensor index_copy_(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source);
Tensor index_fill_(const Tensor& x, int64_t axis, const Tensor& index, const Operand& value);

Tensor gather(const Tensor& x, int64_t axis, const Tensor& index);
Tensor take_along_dim(const Tensor& x, const Tensor& index, std::optional<int64_t> axis);
Tensor scatter_(const Tensor& x, int64_t axis, const Tensor& index, const Operand& source);
Tensor scatter_add_(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source);

// (count, ndim) coordinates of the non-zero elements.
Tensor nonzero(const Tensor& x);
Tensor masked_select(const Tensor& x, const Tensor& mask);

Tensor embedding(const Tensor& ids, const Tensor& weight, std::optional<int64_t> padding_index);
Tensor one_hot(const Tensor& labels, int64_t classes);

// As int64. Raises on other than integers.
Tensor as_index(const char* op, const Tensor& index);

}  // namespace tg::ops
