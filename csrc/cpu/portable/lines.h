// For kernels that work along the last axis, one line at a time.
#pragma once

#include "cpu/block.h"
#include "cpu/loop_nest.h"
#include "cpu/parallel.h"

namespace tg::cpu {

// The `position`-th line of the `operand`-th view of `lines`.
inline Block line_of(const View& view, const LoopNest& lines, int operand, int64_t position) {
  const Block first{view.data(), view.dtype, 0, view.strides.back()};
  return first.shifted(lines.offset(operand, position));
}

// Calls `body(position, values)` with each line of x, the first view of `lines`, as contiguous T.
template <class T, class Body>
void for_lines(const View& x, const LoopNest& lines, int64_t work_per_element, const Body& body) {
  const int64_t length = x.shape.back();
  const bool in_place = x.dtype == kDTypeOf<T> && x.strides.back() == 1;
  parallel_for(lines.count(), length * work_per_element + 100, [&](int64_t begin, int64_t end) {
    const Scratch<T> copy(in_place ? 0 : length);
    for (int64_t position = begin; position < end; ++position) {
      const Block line = line_of(x, lines, 0, position);
      if (!in_place) copy_block(1, length, line, Block::of(copy.data(), 0));
      body(position, in_place ? reinterpret_cast<const T*>(line.data) : copy.data());
    }
  });
}

}  // namespace tg::cpu
