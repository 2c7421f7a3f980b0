// Dot products, for matrix products too narrow for a tile.
#pragma once

#include <bit>
#include <numeric>

#include "cpu/kernels/gemm.h"
#include "cpu/kernels/rows.h"
#include "cpu/parallel.h"

namespace tg::cpu {

template <class T>
static T dot(int64_t length, const T* a, const T* b) {
  constexpr int64_t kStride = 4 * kLanes<T>;
  double total = 0;
  for (int64_t i = 0; i < length;) {
    const int64_t end = std::min(length, i + 64 * kStride);
    Vec<T> sums[4] = {T(0), T(0), T(0), T(0)};
    for (; i + kStride <= end; i += kStride) {
      unrolled<4>([&](int v) TG_LAMBDA {
        sums[v] = fma(load(a + i + v * kLanes<T>), load(b + i + v * kLanes<T>), sums[v]);
      });
    }
    for (; i < end; i += kLanes<T>) {
      const int64_t count = std::min<int64_t>(end - i, kLanes<T>);
      sums[0] = fma(load(a + i, count), load(b + i, count), sums[0]);
    }
    total += reduce_add((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  return T(total);
}

// Cut by its length alone.
template <class T>
static T long_dot(int64_t length, const T* a, const T* b) {
  constexpr int64_t kParts = 16;
  if (length < 4 * kGrain) return dot(length, a, b);
  const int64_t share = round_up(ceil_div(length, kParts), 64);
  double parts[kParts];
  parallel_tasks(kParts, [&](int64_t part) {
    const int64_t start = part * share;
    parts[part] = dot(std::min(share, length - start), a + start, b + start);
  });
  return T(std::accumulate(parts, parts + kParts, 0.0));
}

// The dot products of `count` rows, at most a vector's worth, with b. Interleaving them in pairs
// then does all their horizontal sums at once.
template <class T>
static Vec<T> dots(int64_t count, int64_t length, Matrix<T> a, const T* b) {
  Vec<T> sums[kLanes<T>];
  // A long row repays its own horizontal sum, and is better read straight through.
  if (length > 256) {
    T totals[kLanes<T>] = {};
    for (int64_t r = 0; r < count; ++r) totals[r] = dot(length, a.at(r, 0).data, b);
    return load(totals);
  }
  const T* rows[kLanes<T>];
  unrolled<kLanes<T>>([&](int r) TG_LAMBDA {
    sums[r] = T(0);
    rows[r] = a.data + std::min<int64_t>(r, count - 1) * a.row_stride;
  });
  for_vectors<T>(length, [&](int64_t i, int64_t n) TG_LAMBDA {
    const Vec<T> factor = load(b + i, n);
    unrolled<kLanes<T>>([&](int r)
                            TG_LAMBDA { sums[r] = fma(load(rows[r] + i, n), factor, sums[r]); });
  });
  unrolled<std::countr_zero(unsigned(kLanes<T>))>([&](auto round) TG_LAMBDA {
    constexpr int kHalf = kLanes<T> / 2 >> round;
    unrolled<kHalf>([&](int r) TG_LAMBDA {
      sums[r] =
          interleave<false>(sums[r], sums[r + kHalf]) + interleave<true>(sums[r], sums[r + kHalf]);
    });
  });
  return sums[0];
}

// With only a few columns, a tile would leave most lanes idle; dot products fill them along k.
template <class T>
static bool suits_dots(int64_t n, int64_t k, Matrix<T> a, Matrix<T> b) {
  return n <= 3 && k >= kLanes<T> * n && a.column_stride == 1 && b.row_stride == 1;
}

}  // namespace tg::cpu
