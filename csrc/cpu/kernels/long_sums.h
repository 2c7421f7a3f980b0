// Keeps a block of float32 sums accurate, however many parts are added to it.
#pragma once

#include "cpu/block.h"
#include "cpu/kernels/rows.h"

namespace tg::cpu {

// The rounding of this many additions comes to 1e-6 at worst.
inline constexpr int64_t kPartsInARun = 64;

// After each run it moves the sums into doubles, and they begin again. Shorter sums cost nothing.
template <class T>
class LongSums {
 public:
  LongSums(const Block& sums, int64_t rows, int64_t columns, int64_t parts)
      : sums_(sums),
        rows_(rows),
        columns_(columns),
        is_long_(sizeof(T) == 4 && parts > kPartsInARun),
        totals_(is_long_ ? rows * columns : 0) {
    if (is_long_) std::fill_n(totals_.data(), rows * columns, 0);
  }

  // Call it before each part. If it is true, the part must replace the sums, and not add to them.
  bool start_part() {
    const int64_t part = parts_++;
    if (part == 0 || !is_long_ || part % kPartsInARun) return part == 0;
    carry();
    return true;
  }

  void finish() {
    if (!is_long_) return;
    carry();
    copy_block(rows_, columns_, Block::of(totals_.data(), columns_), sums_);
  }

 private:
  TG_NOINLINE void carry() {
    for (int64_t r = 0; r < rows_; ++r) {
      for (int64_t c = 0; c < columns_; ++c) totals_[r * columns_ + c] += sums_.element<T>(r, c);
    }
  }

  Block sums_;
  int64_t rows_, columns_, parts_ = 0;
  bool is_long_;
  Scratch<double> totals_;
};

// Adds the later of `parts` arrays, which lie `pitch` apart, to the first.
template <class T>
void add_parts(T* first, int64_t length, int64_t parts, int64_t pitch) {
  LongSums<T> sums(Block::of(first, length), 1, length, parts);
  for (int64_t part = 0; part < parts; ++part) {
    if (!sums.start_part()) {
      map_row(length, first, std::plus<>(), first, first + part * pitch);
    } else if (part > 0) {
      std::copy_n(first + part * pitch, length, first);
    }
  }
  sums.finish();
}

}  // namespace tg::cpu
