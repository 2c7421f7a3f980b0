// Ops whose results share their input's memory. Axes may be negative.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace tg::ops {

// One size may be -1. `view` raises where `reshape` would copy.
Tensor view(const Tensor& x, const Dims& shape);
Tensor reshape(const Tensor& x, const Dims& shape);
// For the fresh result of an op: users should not find that it is a view of something else.
Tensor reshape_result(Tensor x, const Dims& shape);
// The same bytes as another dtype, outside the graph.
Tensor reinterpret(const Tensor& x, DType dtype);
Tensor flatten(const Tensor& x, int64_t first = 0, int64_t last = -1);
Tensor unflatten(const Tensor& x, int64_t axis, const Dims& sizes);
Tensor squeeze(const Tensor& x, const std::optional<Dims>& axes);
Tensor unsqueeze(const Tensor& x, int64_t axis);

Tensor permute(const Tensor& x, const Dims& order);
Tensor transpose(const Tensor& x, int64_t a = -2, int64_t b = -1);
Tensor movedim(const Tensor& x, const Dims& sources, const Dims& destinations);
Tensor reverse_axes(const Tensor& x);
// -1 keeps a size.
Tensor expand(const Tensor& x, const Dims& shape);

// What one entry of `x[...]` does, with its numbers already in range.
struct Cut {
  enum Kind { Range, Point, NewAxis } kind;
  int64_t start = 0, length = 1, step = 1;
};
using Cuts = SmallVector<Cut, 4>;
// Axes after the last cut stay whole.
Tensor slice(const Tensor& x, const Cuts& cuts);
Tensor slice(const Tensor& x, int axis, Cut cut);
Tensor narrow(const Tensor& x, int64_t axis, int64_t start, int64_t length);
Tensor select(const Tensor& x, int64_t axis, int64_t index);
// Counts a negative index from the end.
int64_t wrap_index(const char* op, int64_t index, int axis, int64_t size);

Tensors split(const Tensor& x, int64_t size, int64_t axis);
Tensors split_with_sizes(const Tensor& x, List<int64_t> sizes, int64_t axis);
Tensors chunk(const Tensor& x, int64_t chunks, int64_t axis);
Tensors unbind(const Tensor& x, int64_t axis);

Tensor diagonal(const Tensor& x, int64_t offset, int64_t axis1, int64_t axis2);
Tensor unfold(const Tensor& x, int64_t axis, int64_t size, int64_t step);

// Like `wrap_axis`, but raises on a 0-d tensor.
int real_axis(const char* op, const Tensor& x, int64_t axis);

}  // namespace tg::ops
