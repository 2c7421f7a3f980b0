#include "cpu/kernels/gemm.h"

#include <unistd.h>

#include <array>

#include "cpu/parallel.h"

namespace tg::cpu {
namespace {

// Steps along k before a tile is added to C. Summing in such blocks also bounds rounding error.
constexpr int64_t kDepth = 512;
constexpr int kMaxRows = 8;

const int64_t kL2Bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20);

int64_t block_depth(int64_t k) {
  return k <= kDepth ? k : round_up(ceil_div(k, ceil_div(k, kDepth)), 16);
}

template <class T>
struct Tile {
  int64_t depth;
  const T* a;
  int64_t a_row_stride, a_step;
  const T* b;
  int64_t b_step;
  T* c;
  int64_t c_stride;
  const T* addend;
  int64_t addend_stride;
  int64_t last_lanes;  // How much of the last vector of each row lies inside C.
};

template <class T, int kRows, int kVectors>
void multiply_tile(const Tile<T>& tile) {
  Vec<T> sums[kRows][kVectors];
  const auto each_sum = [](const auto& body) TG_LAMBDA {
    unrolled<kRows>([&](auto r)
                        TG_LAMBDA { unrolled<kVectors>([&](auto v) TG_LAMBDA { body(r, v); }); });
  };
  each_sum([&](int r, int v) TG_LAMBDA { sums[r][v] = T(0); });
  if (tile.depth >= 128) {
    each_sum([&](int r, int v)
                 TG_LAMBDA { __builtin_prefetch(tile.c + r * tile.c_stride + v * kLanes<T>, 1); });
  }

  const T *a = tile.a, *b = tile.b;
  const int64_t a_row_stride = tile.a_row_stride, a_step = tile.a_step, b_step = tile.b_step;
  for (int64_t left = tile.depth; left > 0; --left, a += a_step, b += b_step) {
    Vec<T> row[kVectors];
    unrolled<kVectors>([&](int v) TG_LAMBDA { row[v] = load(b + v * kLanes<T>); });
    unrolled<kRows>([&](int r) TG_LAMBDA {
      const Vec<T> factor(a[r * a_row_stride]);
      unrolled<kVectors>([&](int v) TG_LAMBDA { sums[r][v] = fma(factor, row[v], sums[r][v]); });
    });
  }

  T* c = tile.c;
  const T* addend = tile.addend;
  const int64_t c_stride = tile.c_stride, addend_stride = tile.addend_stride,
                last = tile.last_lanes;
  const auto lanes = [&](int v) TG_LAMBDA { return v == kVectors - 1 ? last : kLanes<T>; };
  if (addend) {
    each_sum([&](int r, int v) TG_LAMBDA {
      sums[r][v] += load(addend + r * addend_stride + v * kLanes<T>, lanes(v));
    });
  }
  each_sum([&](int r, int v)
               TG_LAMBDA { store(c + r * c_stride + v * kLanes<T>, sums[r][v], lanes(v)); });
}

// As many rows as leave registers for one row of B and the broadcast.
constexpr int rows_for(int vectors) { return vectors == kPanelVectors ? 6 : kMaxRows; }

template <class T>
constexpr auto kTiles = [] {
  std::array<std::array<void (*)(const Tile<T>&), kMaxRows>, kPanelVectors> tiles{};
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    ((tiles[kIndex / kMaxRows][kIndex % kMaxRows] =
          multiply_tile<T, std::min(kIndex % kMaxRows + 1, rows_for(kIndex / kMaxRows + 1)),
                        kIndex / kMaxRows + 1>),
     ...);
  }(std::make_integer_sequence<int, kPanelVectors * kMaxRows>());
  return tiles;
}();

// Copies `rows` rows of a column-major A into strips of `height` rows, with 8 places for each step.
template <class T>
void pack_strips(int64_t rows, int64_t depth, int64_t height, Matrix<T> a, T* strips) {
  for (int64_t first = 0; first < depth; first += 8) {
    for (int64_t row = 0; row < rows; row += height) {
      const int64_t count = std::min(height, rows - row);
      T* strip = strips + row / height * depth * kMaxRows;
      for (int64_t step = first; step < std::min(first + 8, depth); ++step) {
        const T* from = a.at(row, step).data;
        __builtin_prefetch(from + 8 * a.column_stride);
        if (row + kMaxRows <= rows) {
          std::memcpy(strip + step * kMaxRows, from, kMaxRows * sizeof(T));
        } else {
          std::copy_n(from, count, strip + step * kMaxRows);
        }
      }
    }
  }
}

// One block along k.
template <class T>
void multiply_block(int64_t m, int64_t n, int64_t depth, Matrix<T> a, Panels<T> b, Matrix<T> c,
                    Matrix<T> addend) {
  constexpr int64_t kWidth = kPanelWidth<T>, kBand = 48;
  const int height = n > kWidth - kLanes<T> ? rows_for(kPanelVectors) : kMaxRows;
  // Each step of a column-major A is in another cache line, and those lines evict each other.
  const bool packs_a = a.row_stride == 1 && n > kWidth && depth >= 64 &&
                       std::abs(a.column_stride) * int64_t(sizeof(T)) >= 1024;
  const Scratch<T> strips(packs_a ? kBand / height * depth * kMaxRows : 0);
  Tile<T> tile{depth,
               nullptr,
               a.row_stride,
               packs_a ? kMaxRows : a.column_stride,
               nullptr,
               b.row_stride,
               nullptr,
               c.row_stride,
               nullptr,
               addend.row_stride,
               0};
  for (int64_t row = 0, strip = 0; row < m; row += height, ++strip) {
    if (packs_a && row % kBand == 0) {
      pack_strips(std::min(kBand, m - row), depth, height, a.at(row, 0), strips.data());
      strip = 0;
    }
    tile.a = packs_a ? &strips[strip * depth * kMaxRows] : a.at(row, 0).data;
    const int64_t rows = std::min<int64_t>(height, m - row);
    for (int64_t column = 0; column < n; column += kWidth) {
      const int64_t width = std::min(kWidth, n - column), vectors = ceil_div(width, kLanes<T>);
      tile.b = b.at(0, column).data;
      tile.c = c.data + row * c.row_stride + column;
      tile.addend = addend.data ? addend.data + row * addend.row_stride + column : nullptr;
      tile.last_lanes = width - (vectors - 1) * kLanes<T>;
      kTiles<T>[vectors - 1][rows - 1](tile);
    }
  }
}

// Calls `body(step, depth, column, width, addend)` for blocks of B that fit the L2 cache.
template <class T, class Body>
void for_blocks(int64_t n, int64_t k, Matrix<T> c, Matrix<T> addend, const Body& body) {
  if (k <= kDepth && n <= kPanelWidth<T>) return body(0, k, 0, n, addend);
  const int64_t depth = block_depth(k), width = block_columns<T>(k);
  for (int64_t column = 0; column < n; column += width) {
    int64_t step = 0;
    do {
      body(step, std::min(depth, k - step), column, std::min(width, n - column),
           (step ? c : addend).at(0, column));
    } while ((step += depth) < k);
  }
}

}  // namespace

template <class T>
int64_t block_columns(int64_t k) {
  const int64_t panel_bytes = std::max<int64_t>(block_depth(k), 64) * kPanelWidth<T> * sizeof(T);
  return std::max<int64_t>(kL2Bytes / 2 / panel_bytes, 1) * kPanelWidth<T>;
}

template <class T>
bool reads_in_place(int64_t m, int64_t n, int64_t k, Matrix<T> b) {
  const int64_t span_bytes = block_depth(k) * std::abs(b.row_stride) * sizeof(T);
  return b.column_stride == 1 && n % kLanes<T> == 0 && (m <= 12 || span_bytes <= (128 << 10));
}

template <class T>
Panels<T> pack_panels(int64_t k, int64_t n, Matrix<T> b, T* memory) {
  const int64_t stride = std::min(kPanelWidth<T>, round_up(n, kLanes<T>));
  if (b.column_stride == 1) {
    for (int64_t step = 0; step < k; ++step) {
      const T* row = b.at(step, 0).data;
      for_vectors<T>(n, [&](int64_t column, int64_t count) TG_LAMBDA {
        const int64_t panel = column / kPanelWidth<T>, inside = column % kPanelWidth<T>;
        store(memory + (panel * k + step) * stride + inside, load(row + column, count));
      });
    }
  } else {
    for (int64_t column = 0; column < n; column += stride) {
      T* panel = memory + column * k;
      const int64_t width = std::min(stride, n - column), whole = width - width % kLanes<T>;
      // Spare lanes are multiplied too, and stale bits there could be slow subnormals.
      for (int64_t step = 0; whole < width && step < k; ++step) {
        store(panel + step * stride + whole, Vec<T>(0));
      }
      copy_block(k, width, b.at(0, column).block(), Block::of(panel, stride));
    }
  }
  return {memory, stride, k * stride};
}

template <class T>
void multiply_panels(int64_t m, int64_t n, int64_t k, Matrix<T> a, Panels<T> b, Matrix<T> c,
                     Matrix<T> addend) {
  for_blocks(n, k, c, addend,
             [&](int64_t step, int64_t depth, int64_t column, int64_t width, Matrix<T> start) {
               multiply_block(m, width, depth, a.at(0, step), b.at(step, column), c.at(0, column),
                              start);
             });
}

template <class T>
void multiply(int64_t m, int64_t n, int64_t k, Matrix<T> a, Matrix<T> b, Matrix<T> c,
              Matrix<T> addend) {
  if (reads_in_place(m, n, k, b)) {
    return multiply_panels(m, n, k, a, {b.data, b.row_stride, kPanelWidth<T>}, c, addend);
  }
  for_blocks(n, k, c, addend,
             [&](int64_t step, int64_t depth, int64_t column, int64_t width, Matrix<T> start) {
               const Scratch<T> packed(packed_size<T>(depth, width));
               const Panels<T> panels =
                   pack_panels(depth, width, b.at(step, column), packed.data());
               multiply_block(m, width, depth, a.at(0, step), panels, c.at(0, column), start);
             });
}

#define INSTANTIATE(T)                                                                      \
  template int64_t block_columns<T>(int64_t);                                               \
  template bool reads_in_place(int64_t, int64_t, int64_t, Matrix<T>);                       \
  template Panels<T> pack_panels(int64_t, int64_t, Matrix<T>, T*);                          \
  template void multiply_panels(int64_t, int64_t, int64_t, Matrix<T>, Panels<T>, Matrix<T>, \
                                Matrix<T>);                                                 \
  template void multiply(int64_t, int64_t, int64_t, Matrix<T>, Matrix<T>, Matrix<T>, Matrix<T>)
INSTANTIATE(float);
INSTANTIATE(double);
#undef INSTANTIATE

}  // namespace tg::cpu
