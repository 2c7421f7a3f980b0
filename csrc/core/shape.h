// Arithmetic on shapes, strides and axes. `op` names the caller in error messages.
#pragma once

#include <optional>

#include "core/dims.h"

namespace tg {

// The number of elements. Raises if a size is negative or the product overflows.
inline int64_t checked_numel(const Dims& shape) {
  // Empty axes count as 1 here, so that the strides of an empty tensor cannot overflow either.
  int64_t span = 1;
  for (int64_t size : shape) {
    if (size < 0) fail(Fault::Shape, "a size cannot be negative, got shape ", shape);
    if (system::multiply_overflows(span, std::max<int64_t>(size, 1), &span) || span >> 59) {
      fail(Fault::Memory, "shape ", shape, " has too many elements");
    }
  }
  return shape.product();
}

inline Dims contiguous_strides(const Dims& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

// Gapless strides for `shape` whose axes lie in memory in the same order as those of `model`.
Dims strides_like(const Dims& shape, const Dims& model);

// The strides under which the same elements have another shape, if there are any.
std::optional<Dims> reshaped_strides(const Dims& shape, const Dims& strides, const Dims& target);

Dims broadcast_shapes(const char* op, const Dims& a, const Dims& b);
bool broadcasts_to(const Dims& shape, const Dims& target);

// Counts a negative axis from the end. A 0-d tensor takes the axes of a 1-d one.
inline int wrap_axis(const char* op, int64_t axis, int ndim) {
  const int count = std::max(ndim, 1);
  if (axis < -count || axis >= count) {
    fail(Fault::Index, op, ": dim ", axis, " is out of range; expected ", -count, " to ",
         count - 1);
  }
  return int(axis < 0 ? axis + count : axis);
}
AxisSet axis_set(const char* op, const Dims& axes, int ndim);
constexpr AxisSet all_axes(int ndim) { return (AxisSet{1} << ndim) - 1; }

// 0, 1, ..., ndim - 1
Dims identity_order(int ndim);
// The same with `axis` moved to the end.
Dims order_ending_in(int axis, int ndim);
Dims inverse_order(const Dims& order);
Dims permuted(const Dims& dims, const Dims& order);

}  // namespace tg
