// For kernels that work along the last axis, one line or one band of neighbouring lines at a time.
#pragma once

#include "core/loop_nest.h"
#include "cpu/block.h"
#include "cpu/parallel.h"

namespace tg::cpu {

// The lines of views that differ at most in their last size.
class Lines {
 public:
  explicit Lines(std::initializer_list<const View*> views)
      : outer_(outer_loops(views.begin()[0]->shape, 1, views)), inner_(outer_.pop_loop()) {
    for (const View* view : views) {
      firsts_.push_back(
          {view->data(), view->dtype, inner_.strides[firsts_.size()], view->strides.back()});
    }
  }

  // How many lines lie evenly spaced, and how far apart they are in the `operand`-th view.
  int64_t neighbours() const { return inner_.size; }
  int64_t spacing(int operand) const { return inner_.strides[operand]; }
  int64_t count() const { return outer_.count() * inner_.size; }

  struct Band {
    const Lines& lines;
    int64_t outer, first, height;

    // The band's part of the `operand`-th view, with a line in each row.
    Block operator[](int operand) const {
      return lines.firsts_[operand].at(first, 0).shifted(lines.outer_.offset(operand, outer));
    }
  };

  // Calls `body(band)` in parallel, on bands of at most `height` lines that cost `work` each.
  template <class Body>
  void for_bands(int64_t height, int64_t work, const Body& body) const {
    const int64_t bands = ceil_div(inner_.size, height);
    const int64_t band_work = std::min(height, inner_.size) * work + 100;
    parallel_for(outer_.count() * bands, band_work, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % bands * height;
        body(Band{*this, task / bands, first, std::min(height, inner_.size - first)});
      }
    });
  }

 private:
  LoopNest outer_;
  LoopNest::Loop inner_;
  SmallVector<Block, 3> firsts_;
};

// The rows of a block as contiguous arrays of T: in place, or else copied.
template <class T>
class PlainRows {
 public:
  PlainRows(const Block& block, int64_t rows, int64_t columns)
      : in_place_(block.dtype == kDTypeOf<T> && block.column_stride == 1),
        copy_(in_place_ ? 0 : rows * columns),
        first_(in_place_ ? reinterpret_cast<const T*>(block.data) : copy_.data()),
        stride_(in_place_ ? block.row_stride : columns) {
    if (!in_place_) copy_block(rows, columns, block, Block::of(first_, stride_));
  }
  const T* operator[](int64_t row) const { return first_ + row * stride_; }

 private:
  bool in_place_;
  Scratch<T> copy_;
  const T* first_;
  int64_t stride_;
};

// Lines in a band, so that a copy of it stays in the cache.
inline int64_t band_height(int64_t length) { return length > 1 << 14 ? 1 : length >= 64 ? 16 : 64; }

}  // namespace tg::cpu
