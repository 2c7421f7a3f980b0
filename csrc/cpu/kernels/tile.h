// The innermost matrix kernel: one tile of C, held in registers.
//
// A Tile says where the operands lie: a_row(r)[a_column(k)], b + k * b_step, c_row(r) and, if
// `addend` is set, addend_row(r). Only `last_lanes` of each row's last vector lie inside C.
// `fetch_ahead(k)` may prefetch something for later.
#pragma once

#include <array>

#include "cpu/kernels/gemm.h"
#include "cpu/lookahead.h"

namespace tg::cpu {

inline constexpr int kMaxRows = 8;

// As many rows as leave registers for one row of B and the broadcast.
constexpr int rows_for(int vectors) { return vectors == kPanelVectors ? 6 : kMaxRows; }

template <class T>
int tile_height(int64_t columns) {
  return rows_for(int(ceil_div(std::min(columns, kPanelWidth<T>), kLanes<T>)));
}

// The last two tiles share what is left, because a tile of one or two rows is slow.
inline int64_t next_tile_rows(int64_t left, int64_t height) {
  return left >= 2 * height ? height : left > height ? left / 2 : left;
}

template <class Tile, int kRows, int kVectors>
void multiply_tile(const Tile& given) {
  using T = typename Tile::Element;
  const Tile tile = given;  // A copy, which the stores to C cannot alias.
  Vec<T> sums[kRows][kVectors];
  const auto each_sum = [](const auto& body) TG_LAMBDA {
    unrolled<kRows>([&](auto r)
                        TG_LAMBDA { unrolled<kVectors>([&](auto v) TG_LAMBDA { body(r, v); }); });
  };
  each_sum([&](int r, int v) TG_LAMBDA { sums[r][v] = T(0); });
  if (tile.depth >= 128) {
    each_sum([&](int r, int v) TG_LAMBDA {
      system::prefetch_to_write(tile.c_row(r) + v * kLanes<T>);
      if (tile.addend) system::prefetch(tile.addend_row(r) + v * kLanes<T>);
    });
  }

  const T* a[kRows];
  unrolled<kRows>([&](int r) TG_LAMBDA { a[r] = tile.a_row(r); });
  const T* b = tile.b;
  for (int64_t step = 0; step < tile.depth; ++step, b += tile.b_step) {
    const int64_t column = tile.a_column(step);
    tile.fetch_ahead(step);
    Vec<T> row[kVectors];
    unrolled<kVectors>([&](int v) TG_LAMBDA { row[v] = load(b + v * kLanes<T>); });
    unrolled<kRows>([&](int r) TG_LAMBDA {
      const Vec<T> factor(a[r][column]);
      unrolled<kVectors>([&](int v) TG_LAMBDA { sums[r][v] = fma(factor, row[v], sums[r][v]); });
    });
  }

  const auto lanes = [&](int v)
                         TG_LAMBDA { return v == kVectors - 1 ? tile.last_lanes : kLanes<T>; };
  if (!tile.addend) {
    return each_sum([&](int r, int v)
                        TG_LAMBDA { store(tile.c_row(r) + v * kLanes<T>, sums[r][v], lanes(v)); });
  }
  each_sum([&](int r, int v) TG_LAMBDA {
    const Vec<T> start = load(tile.addend_row(r) + v * kLanes<T>, lanes(v));
    store(tile.c_row(r) + v * kLanes<T>, start + sums[r][v], lanes(v));
  });
}

// By the number of vectors less one, then of rows less one.
template <class Tile>
inline constexpr auto kTileKernels = [] {
  std::array<std::array<void (*)(const Tile&), kMaxRows>, kPanelVectors> kernels{};
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    ((kernels[kIndex / kMaxRows][kIndex % kMaxRows] =
          multiply_tile<Tile, std::min(kIndex % kMaxRows + 1, rows_for(kIndex / kMaxRows + 1)),
                        kIndex / kMaxRows + 1>),
     ...);
  }(std::make_integer_sequence<int, kPanelVectors * kMaxRows>());
  return kernels;
}();

}  // namespace tg::cpu
