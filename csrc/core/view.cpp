#include "core/view.h"

#include <cstdlib>

namespace tg {

bool View::is_dense() const { return is_contiguous() || has_strides(strides_like(shape, strides)); }

bool View::may_repeat_elements() const {
  if (is_contiguous()) return false;
  // Elements are distinct if each axis steps over all that the finer axes reach.
  for (int axis = 0; axis < ndim(); ++axis) {
    if (shape[axis] == 1) continue;
    int64_t finer_reach = 0;
    for (int other = 0; other < ndim(); ++other) {
      if (other != axis && std::abs(strides[other]) <= std::abs(strides[axis])) {
        finer_reach += (shape[other] - 1) * std::abs(strides[other]);
      }
    }
    if (std::abs(strides[axis]) <= finer_reach) return true;
  }
  return false;
}

std::pair<int64_t, int64_t> View::reach() const {
  int64_t lowest = 0, highest = 0;
  for (int axis = 0; axis < ndim(); ++axis) {
    (strides[axis] < 0 ? lowest : highest) += std::max<int64_t>(shape[axis] - 1, 0) * strides[axis];
  }
  return {lowest, highest};
}

View View::restrided(const Dims& new_shape, const Dims& new_strides, int64_t shift) const {
  return {storage, {offset + shift}, dtype, new_shape, new_strides};
}

View View::permuted(const Dims& order) const {
  return {storage, {offset}, dtype, tg::permuted(shape, order), tg::permuted(strides, order)};
}

View View::transposed() const {
  View result = *this;
  std::swap(result.shape[ndim() - 2], result.shape.back());
  std::swap(result.strides[ndim() - 2], result.strides.back());
  return result;
}

View View::broadcast_to(const Dims& target) const {
  Dims spread = target;
  for (int axis = 0; axis < target.size(); ++axis) {
    spread[axis] = broadcast_stride(*this, axis, target.size());
  }
  return restrided(target, spread);
}

View View::narrowed(int axis, int64_t start, int64_t length) const {
  return restrided(shape.with(axis, length), strides, length ? start * strides[axis] : 0);
}

Overlap overlap_in_memory(const View& a, const View& b) {
  const bool one_storage = a.storage.get() == b.storage.get();
  if (a.numel() == 0 || b.numel() == 0) return Overlap::None;

  const auto address = [&](const View& view, int64_t element) {
    const intptr_t origin = one_storage ? 0 : reinterpret_cast<intptr_t>(view.storage->data);
    return origin + (view.offset + element) * size_of(view.dtype);
  };
  if (address(a, 0) == address(b, 0) && a.dtype == b.dtype && a.shape == b.shape &&
      a.has_strides(b.strides)) {
    return Overlap::Same;
  }
  const auto [a_lowest, a_highest] = a.reach();
  const auto [b_lowest, b_highest] = b.reach();
  const bool apart = address(a, a_highest + 1) <= address(b, b_lowest) ||
                     address(b, b_highest + 1) <= address(a, a_lowest);
  return apart ? Overlap::None : Overlap::Partial;
}

}  // namespace tg
