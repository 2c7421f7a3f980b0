#include "cpu/kernels/gemm.h"

#include "cpu/kernels/long_sums.h"
#include "cpu/kernels/tile.h"
#include "cpu/parallel.h"

namespace tg::cpu {
namespace {

template <class T>
struct StridedTile {
  using Element = T;
  int64_t depth;
  const T* a;
  int64_t a_row_stride, a_step;
  const T* b;
  int64_t b_step;
  T* c;
  int64_t c_stride;
  const T* addend;
  int64_t addend_stride;
  int64_t last_lanes;
  const char* ahead = nullptr;
  int64_t ahead_step = 0;

  void fetch_ahead(int64_t step) const { system::prefetch_to_l2(ahead + step * ahead_step); }
  const T* a_row(int row) const { return a + row * a_row_stride; }
  int64_t a_column(int64_t step) const { return step * a_step; }
  T* c_row(int row) const { return c + row * c_stride; }
  const T* addend_row(int row) const { return addend + row * addend_stride; }
};

// Copies `rows` rows of a column-major A into strips of `height` rows, with 8 places for each step.
template <class T>
void pack_strips(int64_t rows, int64_t depth, int64_t height, Matrix<T> a, T* strips) {
  for (int64_t first = 0; first < depth; first += 8) {
    for (int64_t row = 0; row < rows; row += height) {
      const int64_t count = std::min(height, rows - row);
      T* strip = strips + row / height * depth * kMaxRows;
      for (int64_t step = first; step < std::min(first + 8, depth); ++step) {
        const T* from = a.at(row, step).data;
        system::prefetch(from + 8 * a.column_stride);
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
  const int height = tile_height<T>(n);
  // Each step of a column-major A is in another cache line, and those lines evict each other.
  const bool packs_a = a.row_stride == 1 && n > kWidth && depth >= 64 &&
                       std::abs(a.column_stride) * int64_t(sizeof(T)) >= 1024;
  const Scratch<T> strips(packs_a ? kBand / height * depth * kMaxRows : 0);
  Lookahead* lookahead = depth >= 32 ? Lookahead::current : nullptr;
  StridedTile<T> tile{depth,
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
  for (int64_t row = 0, strip = 0, rows = 0; row < m; row += rows, ++strip) {
    if (packs_a && row % kBand == 0) {
      pack_strips(std::min(kBand, m - row), depth, height, a.at(row, 0), strips.data());
      strip = 0;
    }
    tile.a = packs_a ? &strips[strip * depth * kMaxRows] : a.at(row, 0).data;
    rows = packs_a ? std::min<int64_t>(height, m - row) : next_tile_rows(m - row, height);
    for (int64_t column = 0; column < n; column += kWidth) {
      const int64_t width = std::min(kWidth, n - column), vectors = ceil_div(width, kLanes<T>);
      tile.b = b.at(0, column).data;
      // The first tiles of a band each fetch one cache line of every step of the next band.
      const int64_t line =
          (strip * ceil_div(n, kWidth) + column / kWidth) * 64 / int64_t(sizeof(T));
      const int64_t next_band = row - row % kBand + kBand;
      if (packs_a && line <= kBand && next_band + line < m) {
        tile.ahead = reinterpret_cast<const char*>(a.at(next_band + line, 0).data);
        tile.ahead_step = a.column_stride * int64_t(sizeof(T));
      } else {
        const char* wanted = lookahead ? lookahead->take(depth) : nullptr;
        tile.ahead = wanted ? wanted : reinterpret_cast<const char*>(tile.b);
        tile.ahead_step = wanted ? Lookahead::kBytesPerStep : 0;
      }
      tile.c = c.data + row * c.row_stride + column;
      tile.addend = addend.data ? addend.data + row * addend.row_stride + column : nullptr;
      tile.last_lanes = width - (vectors - 1) * kLanes<T>;
      kTileKernels<StridedTile<T>>[vectors - 1][rows - 1](tile);
    }
  }
}

// Calls `body(step, depth, column, width, addend)` for blocks of B that fit the L2 cache.
template <class T, class Body>
void for_blocks(int64_t m, int64_t n, int64_t k, Matrix<T> c, Matrix<T> addend, const Body& body) {
  if (k <= kDepth && n <= kPanelWidth<T>) return body(0, k, 0, n, addend);
  const int64_t depth = block_depth(k), width = block_columns<T>(k);
  for (int64_t column = 0; column < n; column += width) {
    const int64_t columns = std::min(width, n - column);
    LongSums<T> sums(c.at(0, column).block(), m, columns, k > kDepth ? ceil_div(k, depth) : 1);
    int64_t step = 0;
    do {
      const Matrix<T> start = !sums.start_part() ? c : step ? Matrix<T>() : addend;
      body(step, std::min(depth, k - step), column, columns, start.at(0, column));
    } while ((step += depth) < k);
    sums.finish();
  }
}

}  // namespace

template <class T>
int64_t block_columns(int64_t k) {
  const int64_t panel_bytes = std::max<int64_t>(block_depth(k), 64) * kPanelWidth<T> * sizeof(T);
  const int64_t l2_bytes = std::clamp<int64_t>(host.l2_cache_bytes, 256 << 10, 2 << 20);
  return std::max<int64_t>(l2_bytes / 2 / panel_bytes, 1) * kPanelWidth<T>;
}

template <class T>
bool reads_in_place(int64_t m, int64_t n, int64_t k, Matrix<T> b) {
  const int64_t span_bytes = block_depth(k) * std::abs(b.row_stride) * sizeof(T);
  return b.column_stride == 1 && n % kLanes<T> == 0 &&
         (m <= 12 || span_bytes <= (128 << 10) || std::abs(b.row_stride) <= 2 * kPanelWidth<T>);
}

template <class T>
void pack_into(int64_t k, int64_t n, Matrix<T> b, Panels<T> panels) {
  T* memory = const_cast<T*>(panels.data);
  const int64_t stride = panels.row_stride;
  if (b.column_stride == 1) {
    for (int64_t step = 0; step < k; ++step) {
      const T* row = b.at(step, 0).data;
      for_vectors<T>(n, [&](int64_t column, int64_t count) TG_LAMBDA {
        const int64_t panel = column / kPanelWidth<T>, inside = column % kPanelWidth<T>;
        store(memory + panel * panels.panel_stride + step * stride + inside,
              load(row + column, count));
      });
    }
  } else {
    for (int64_t column = 0; column < n; column += stride) {
      T* panel = memory + column / stride * panels.panel_stride;
      const int64_t width = std::min(stride, n - column), whole = width - width % kLanes<T>;
      // Spare lanes are multiplied too, and stale bits there could be slow subnormals.
      for (int64_t step = 0; whole < width && step < k; ++step) {
        store(panel + step * stride + whole, Vec<T>(0));
      }
      copy_block(k, width, b.at(0, column).block(), Block::of(panel, stride));
    }
  }
}

template <class T>
void multiply_panels(int64_t m, int64_t n, int64_t k, Matrix<T> a, Panels<T> b, Matrix<T> c,
                     Matrix<T> addend) {
  for_blocks(m, n, k, c, addend,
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
  for_blocks(m, n, k, c, addend,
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
  template void pack_into(int64_t, int64_t, Matrix<T>, Panels<T>);                          \
  template void multiply_panels(int64_t, int64_t, int64_t, Matrix<T>, Panels<T>, Matrix<T>, \
                                Matrix<T>);                                                 \
  template void multiply(int64_t, int64_t, int64_t, Matrix<T>, Matrix<T>, Matrix<T>, Matrix<T>)
INSTANTIATE(float);
INSTANTIATE(double);
#undef INSTANTIATE

}  // namespace tg::cpu
