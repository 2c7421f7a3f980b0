#include "cpu/kernels/tile.h"

namespace tg::cpu {
namespace {

template <class T>
struct IndexedTile {
  using Element = T;
  int64_t depth;
  IndexedMatrix<const T> a;
  const T* b;
  int64_t b_step;
  IndexedMatrix<T> c;
  const T* addend;
  int64_t addend_is_c;  // 1 or 0: a bias is the same for every row.
  int64_t last_lanes;

  void fetch_ahead(int64_t) const {}
  const T* a_row(int row) const { return a.data + a.rows[row]; }
  int64_t a_column(int64_t step) const { return a.columns[step]; }
  T* c_row(int row) const { return c.data + c.rows[row]; }
  const T* addend_row(int row) const { return addend + addend_is_c * c.rows[row]; }
};

}  // namespace

template <class T>
void multiply_indexed(int64_t m, int64_t n, int64_t k, IndexedMatrix<const T> a, Panels<T> b,
                      IndexedMatrix<T> c, bool adds, const T* bias) {
  const int64_t depth = ceil_div(k, ceil_div(k, 768));
  for (int64_t column = 0; column < n; column += kPanelWidth<T>) {
    const int64_t width = std::min(kPanelWidth<T>, n - column),
                  vectors = ceil_div(width, kLanes<T>);
    const int64_t height = tile_height<T>(width);
    for (int64_t step = 0; step < k; step += depth) {
      const bool adds_now = adds || step > 0;
      IndexedTile<T> tile{std::min(depth, k - step),
                          {a.data, a.rows, a.columns + step},
                          b.at(step, column).data,
                          b.row_stride,
                          {c.data + column, c.rows},
                          adds_now ? c.data + column
                          : bias   ? bias + column
                                   : nullptr,
                          adds_now,
                          width - (vectors - 1) * kLanes<T>};
      for (int64_t left = m; left > 0;) {
        const int64_t rows = next_tile_rows(left, height);
        kTileKernels<IndexedTile<T>>[vectors - 1][rows - 1](tile);
        tile.a.rows += rows, tile.c.rows += rows, left -= rows;
      }
    }
  }
}

template void multiply_indexed(int64_t, int64_t, int64_t, IndexedMatrix<const float>, Panels<float>,
                               IndexedMatrix<float>, bool, const float*);
template void multiply_indexed(int64_t, int64_t, int64_t, IndexedMatrix<const double>,
                               Panels<double>, IndexedMatrix<double>, bool, const double*);

}  // namespace tg::cpu
