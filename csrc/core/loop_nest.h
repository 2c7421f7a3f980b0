// Nested loops over several strided operands, reduced to as few and as long loops as possible.
#pragma once

#include <cstdlib>

#include "core/small_vector.h"
#include "core/view.h"

namespace tg {

struct LoopNest {
  using Offsets = SmallVector<int64_t, 12>;

  Dims shape;
  SmallVector<Dims, 6> strides;  // One list for each operand.

  explicit LoopNest(size_t operands) : strides(operands) {}

  int depth() const { return shape.size(); }
  int64_t count() const { return shape.product(); }

  // Adds an inner loop, or merges it with the innermost. `stride_of(operand)` gives its strides.
  template <class StrideOf>
  void add_loop(int64_t size, const StrideOf& stride_of) {
    if (size == 1) return;
    bool merges = depth() > 0;
    for (size_t i = 0; merges && i < strides.size(); ++i) {
      merges = strides[i].back() == stride_of(i) * size;
    }
    if (merges) size *= pop_loop().size;
    shape.push_back(size);
    for (size_t i = 0; i < strides.size(); ++i) strides[i].push_back(stride_of(i));
  }

  struct Loop {
    int64_t size;
    Offsets strides;
  };

  // Removes the innermost loop. An empty nest gives a loop of one step.
  Loop pop_loop() {
    Loop loop{1, Offsets(strides.size())};
    if (depth() == 0) return loop;
    loop.size = shape.pop_back();
    for (size_t i = 0; i < strides.size(); ++i) loop.strides[i] = strides[i].pop_back();
    return loop;
  }

  // Where `operand` is at the `position`-th step of the whole nest.
  int64_t offset(size_t operand, int64_t position) const {
    int64_t offset = 0;
    for (int level = depth() - 1; level > 0; --level) {
      offset += position % shape[level] * strides[operand][level];
      position /= shape[level];
    }
    return depth() ? offset + position * strides[operand][0] : 0;
  }
};

// The axes of `view` from the largest stride to the smallest.
inline Dims memory_order(const View& view) {
  Dims order = identity_order(view.ndim());
  const auto weight = [&](int64_t axis) {  // A repeated axis goes outside.
    return view.strides[axis] ? std::abs(view.strides[axis]) : INT64_MAX;
  };
  for (int i = 1; i < order.size(); ++i) {
    for (int j = i; j > 0 && weight(order[j]) > weight(order[j - 1]); --j) {
      std::swap(order[j], order[j - 1]);
    }
  }
  return order;
}

// Loops over all but the last `inner` axes of `shape`, in order, for views that broadcast to it.
inline LoopNest outer_loops(const Dims& shape, int inner,
                            std::initializer_list<const View*> views) {
  LoopNest nest(views.size());
  for (int axis = 0; axis < shape.size() - inner; ++axis) {
    nest.add_loop(shape[axis], [&](size_t i) {
      const View* view = views.begin()[i];
      return view ? broadcast_stride(*view, axis, shape.size()) : 0;
    });
  }
  return nest;
}

}  // namespace tg
