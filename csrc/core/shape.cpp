#include "core/shape.h"

#include <cstdlib>

namespace tg {

Dims strides_like(const Dims& shape, const Dims& model) {
  // Axes that the model broadcasts, or that have one element, say nothing: they keep their place.
  Dims order = identity_order(shape.size());
  const auto telling = [&](int64_t axis) { return shape[axis] > 1 && model[axis] != 0; };
  for (int i = 0; i < order.size(); ++i) {
    for (int j = i + 1; j < order.size() && telling(order[i]); ++j) {
      if (telling(order[j]) && std::abs(model[order[j]]) > std::abs(model[order[i]])) {
        std::swap(order[i], order[j]);
      }
    }
  }
  Dims strides = shape;
  int64_t stride = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    strides[order[i]] = stride;
    stride *= std::max<int64_t>(shape[order[i]], 1);
  }
  return strides;
}

std::optional<Dims> reshaped_strides(const Dims& shape, const Dims& strides, const Dims& target) {
  Dims result = contiguous_strides(target);
  if (shape.product() <= 1) return result;
  // From the right, deal out each evenly spaced run of elements to the target's axes.
  int axis = shape.size() - 1;
  int64_t run_left = 1, stride = 1;
  for (int i = target.size() - 1; i >= 0; --i) {
    while (run_left % target[i] != 0) {
      while (shape[axis] == 1) --axis;
      if (run_left == 1) stride = strides[axis];
      if (strides[axis] != stride * run_left) return std::nullopt;
      run_left *= shape[axis--];
    }
    result[i] = stride;
    stride *= target[i];
    run_left /= target[i];
  }
  return result;
}

Dims broadcast_shapes(const char* op, const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (int i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (size != shorter[i] && shorter[i] != 1) {
      fail(Fault::Shape, op, ": shapes ", a, " and ", b,
           " do not broadcast; counted from the right, sizes must be equal or 1");
    }
  }
  return result;
}

bool broadcasts_to(const Dims& shape, const Dims& target) {
  const int extra = target.size() - shape.size();
  if (extra < 0) return false;
  for (int i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1 && shape[i] != target[extra + i]) return false;
  }
  return true;
}

AxisSet axis_set(const char* op, const Dims& axes, int ndim) {
  AxisSet set = 0;
  for (int64_t given : axes) {
    const int axis = wrap_axis(op, given, ndim);
    if (contains(set, axis)) fail(Fault::Shape, op, ": dim ", axis, " appears twice in ", axes);
    set |= AxisSet{1} << axis;
  }
  return set & all_axes(ndim);
}

Dims identity_order(int ndim) {
  Dims order;
  for (int axis = 0; axis < ndim; ++axis) order.push_back(axis);
  return order;
}

Dims order_ending_in(int last, int ndim) {
  Dims order;
  for (int axis = 0; axis < ndim - 1; ++axis) order.push_back(axis + (axis >= last));
  order.push_back(last);
  return order;
}

Dims inverse_order(const Dims& order) {
  Dims inverse = order;
  for (int i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  return inverse;
}

Dims permuted(const Dims& dims, const Dims& order) {
  Dims result = order;
  for (int64_t& item : result) item = dims[item];
  return result;
}

}  // namespace tg
