// Batched matrix products, shared among threads as matmul_plan.h decides.
#include "core/loop_nest.h"
#include "cpu/kernels/dots.h"
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/long_sums.h"
#include "cpu/kernels/matmul_plan.h"
#include "cpu/kernels/rows.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

// The addend, or a copy of it in `sums` if its rows are not contiguous.
template <class T>
Matrix<T> contiguous_addend(Matrix<T> addend, int64_t m, int64_t n, Matrix<T> sums) {
  if (!addend.data || addend.column_stride == 1 || n == 1) return addend;
  copy_block(m, n, addend.block(), sums.block());
  return sums;
}

// Takes finished sums through the epilogue, or else to C.
template <class T>
void deliver(const Product<T>& p, int64_t row, int64_t column, int64_t m, int64_t n, Block sums) {
  if (!p.epilogue) return copy_block(m, n, sums, p.c.at(row, column).block());
  SmallVector<Block, 16> blocks{sums};
  for (const Block& extra : p.extras) blocks.push_back(extra.at(row, column));
  run_epilogue(*p.epilogue, kDTypeOf<T>, blocks.data(), m, n);
}

// One block of C. `panels` are its columns of B, if they are packed.
template <class T>
void multiply_block(const Product<T>& p, int64_t row, int64_t column, int64_t m, int64_t n,
                    const Panels<T>* panels) {
  const Matrix<T> a = p.a.at(row, 0), b = p.b.at(0, column), c = p.c.at(row, column);
  const auto multiply_into = [&](Matrix<T> sums) {
    const Matrix<T> addend = contiguous_addend(p.addend.at(row, column), m, n, sums);
    if (panels) return multiply_panels(m, n, p.k, a, *panels, sums, addend);
    if (!suits_dots(p.n, p.k, a, b)) return multiply(m, n, p.k, a, b, sums, addend);
    if (p.m * p.n == 1) {
      *sums.data = long_dot(p.k, a.data, b.data) + (addend.data ? *addend.data : 0);
      return;
    }
    for_vectors<T>(m, [&](int64_t first, int64_t count) {
      for (int64_t j = 0; j < n; ++j) {
        T totals[kLanes<T>];
        store(totals, dots(count, p.k, a.at(first, 0), b.at(0, j).data));
        for (int64_t i = first; i < first + count; ++i) {
          sums.data[i * sums.row_stride + j] =
              totals[i - first] + (addend.data ? addend.data[i * addend.row_stride + j] : 0);
        }
      }
    });
  };
  if (c.data && (c.column_stride == 1 || n == 1)) {
    multiply_into(c);
    if (p.epilogue) deliver(p, row, column, m, n, c.block());
    return;
  }
  const Scratch<T> buffer(m * n);
  multiply_into({buffer.data(), n});
  deliver(p, row, column, m, n, Block::of(buffer.data(), n));
}

template <class T>
void multiply_part(const Product<T>& p, int64_t row, int64_t column, int64_t m, int64_t n) {
  if (!p.epilogue && !p.is_packed) return multiply_block<T>(p, row, column, m, n, nullptr);
  // An epilogue takes a band of rows while it is still in the L1 cache. All bands share one
  // packing.
  const int64_t band =
      std::max<int64_t>((24 << 10) / sizeof(T) / n / 24 * 24, p.a.column_stride == 1 ? 12 : 48);
  const bool in_bands = p.epilogue && p.c.column_stride == 1 && m > band && p.k <= kDepth &&
                        !suits_dots(p.n, p.k, p.a, p.b);
  if (!in_bands && !p.is_packed) return multiply_block<T>(p, row, column, m, n, nullptr);
  const Scratch<T> memory(p.is_packed ? 0 : packed_size<T>(p.k, n));
  const Panels<T> panels = p.is_packed ? packed_panels(p.k, p.n, p.b.data).at(0, column)
                                       : pack_panels(p.k, n, p.b.at(0, column), memory.data());
  for (int64_t first = 0, height = in_bands ? band : m; first < m; first += height) {
    multiply_block(p, row + first, column, std::min(height, m - first), n, &panels);
  }
}

// Threads take whole blocks along k. Adding those in order gives the same bits as one pass.
template <class T>
void multiply_sharing_depth(const Product<T>& p) {
  // In elements. No two parts' sums share a cache line, nor two bands of a column-major float32 C.
  constexpr int64_t kLine = 16;
  constexpr int64_t kBandElements = 2048;  // Added up and delivered while still in the L1 cache.
  const int64_t depth = block_depth(p.k), parts = ceil_div(p.k, depth),
                size = round_up(p.m * p.n, kLine);
  const Scratch<T> sums(parts * size);
  parallel_tasks(parts, [&](int64_t part) {
    const int64_t step = part * depth, steps = std::min(depth, p.k - step);
    const Matrix<T> a = p.a.at(0, step), c{&sums[part * size], p.n};
    Matrix<T> addend = part ? Matrix<T>() : contiguous_addend(p.addend, p.m, p.n, c);
    if (p.is_packed)
      return multiply_panels(p.m, p.n, steps, a, packed_panels(p.k, p.n, p.b.data).at(step, 0), c,
                             addend);
    multiply(p.m, p.n, steps, a, p.b.at(step, 0), c, addend);
  });
  const int64_t band = std::max<int64_t>(kBandElements / p.n, p.c.column_stride == 1 ? 1 : kLine);
  parallel_for(ceil_div(p.m, band), band * p.n * (parts + (p.epilogue ? p.epilogue->cost : 1)),
               [&](int64_t begin, int64_t end) {
                 for (int64_t row = begin * band; row < end * band; row += band) {
                   const int64_t rows = std::min(band, p.m - row);
                   T* total = &sums[row * p.n];
                   add_parts(total, rows * p.n, parts, size);
                   deliver(p, row, 0, rows, p.n, Block::of(total, p.n));
                 }
               });
}

Block block_of(const View& view, int ndim) {
  return {view.data(), view.dtype, broadcast_stride(view, ndim - 2, ndim),
          broadcast_stride(view, ndim - 1, ndim)};
}

template <class T>
Matrix<T> matrix_of(const View* view) {
  if (!view) return {};
  // The stride of an axis of size 1 is free, and 1 opens the fast paths.
  const int ndim = view->ndim();
  return {view->data<T>(), view->shape[ndim - 2] == 1 ? 1 : view->strides[ndim - 2],
          view->shape[ndim - 1] == 1 ? 1 : view->strides[ndim - 1]};
}

template <class T>
void matmul(const kernel::Matmul& attributes, Views inputs, Views outputs) {
  const Program* epilogue = attributes.epilogue;
  const View& out = *outputs[0];
  const int ndim = out.ndim();
  Product<T> first{out.shape[ndim - 2],        out.shape.back(),
                   inputs[0]->shape.back(),    matrix_of<T>(inputs[0]),
                   matrix_of<T>(inputs[1]),    {},
                   matrix_of<T>(&out),         epilogue,
                   bool(attributes.is_packed), {}};
  // The sums may wait for the epilogue in its first output, unless it still has to read that.
  const auto is_out = [&](const View* input) { return input->data() == out.data(); };
  if (out.dtype != kDTypeOf<T> || std::ranges::any_of(inputs.subspan(3), is_out))
    first.c.data = nullptr;
  if (inputs[2]) {
    const Block addend = block_of(*inputs[2], ndim);
    first.addend = {inputs[2]->data<T>(), addend.row_stride, addend.column_stride};
  }
  if (epilogue) {
    for (Views views : {inputs.subspan(3), outputs}) {
      for (const View* view : views) first.extras.push_back(block_of(*view, ndim));
    }
  }
  const bool flips = is_cheaper_transposed(first);
  if (flips) first.transpose();

  const int64_t batch = ndim == 2 ? 1 : out.shape.first(ndim - 2).product();
  if (batch == 1 && should_share_depth(first)) return multiply_sharing_depth(first);
  const Grid grid = choose_grid(first, batch);
  if (batch == 1 && grid.down * grid.across == 1) {
    return multiply_part(first, 0, 0, first.m, first.n);
  }

  SmallVector<const View*, 12> views;
  views.append(inputs);
  views.append(outputs);
  LoopNest batches(views.size());
  for (int axis = 0; axis < ndim - 2; ++axis) {
    batches.add_loop(out.shape[axis], [&](size_t i) {
      return views[i] ? broadcast_stride(*views[i], axis, ndim) : 0;
    });
  }
  const int64_t down = grid.down, across = grid.across;
  const int64_t work =
      ceil_div(first.m, down) * ceil_div(first.n, across * kLanes<T>) * (first.k + 8) * 2 + 500;
  parallel_for(batch * down * across, work, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t item = task / (down * across);
      Product<T> p = first;
      p.a.data += batches.offset(flips, item);
      p.b.data += batches.offset(!flips, item);
      p.addend.data += batches.offset(2, item);
      if (p.c.data) p.c.data += batches.offset(inputs.size(), item);
      for (size_t i = 0; i < p.extras.size(); ++i) {
        p.extras[i] = p.extras[i].shifted(batches.offset(3 + i, item));
      }
      const auto [row, rows] = cut(p.m, kRowUnit, down, task / across % down);
      const auto [column, columns] = cut(p.n, kPanelWidth<T>, across, task % across);
      multiply_part(p, row, column, rows, columns);
    }
  });
}

// Exact, and too rare to deserve tiles of its own.
void integer_matmul(const View& a, const View& b, const View& out) {
  const LoopNest batches = outer_loops(out.shape, 2, {&a, &b, &out});
  const int64_t m = out.shape[out.ndim() - 2], n = out.shape.back(), k = a.shape.back();
  const Matrix x = matrix_of<int64_t>(&a), y = matrix_of<int64_t>(&b), z = matrix_of<int64_t>(&out);
  // Each element is a dot product, so both factors want k contiguous.
  const auto with_rows = [k](Matrix<int64_t> factor, int64_t rows, int64_t* copy) {
    if (factor.column_stride == 1) return factor;
    copy_block(rows, k, factor.block(), Block::of(copy, k));
    return Matrix<int64_t>{copy, k};
  };
  const int64_t band = std::min<int64_t>(m, 32), bands = ceil_div(m, band);
  parallel_for(batches.count() * bands, band * n * (k + 16), [&](int64_t begin, int64_t end) {
    const Scratch<int64_t> rows_copy(x.column_stride == 1 ? 0 : band * k),
        columns_copy(y.row_stride == 1 ? 0 : n * k);
    Matrix<int64_t> columns;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t item = task / bands, first = task % bands * band,
                    count = std::min(band, m - first);
      const auto of_item = [&](Matrix<int64_t> matrix, int operand) {
        matrix.data += batches.offset(operand, item);
        return matrix;
      };
      if (task == begin || first == 0)
        columns = with_rows(of_item(y, 1).transposed(), n, columns_copy.data());
      const Matrix rows = with_rows(of_item(x, 0).at(first, 0), count, rows_copy.data()),
                   c = of_item(z, 2).at(first, 0);
      for (int64_t j = 0; j < n; ++j) {
        // Four rows share each load of the column. Those past the end repeat the last.
        for (int64_t i = 0; i < count; i += 4) {
          const auto row = [&](int r) { return std::min(i + r, count - 1); };
          Vec<int64_t> sums[4] = {0, 0, 0, 0};
          for_vectors<int64_t>(k, [&](int64_t at, int64_t lanes) TG_LAMBDA {
            const Vec<int64_t> column = load(columns.data + j * columns.row_stride + at, lanes);
            unrolled<4>([&](int r) TG_LAMBDA {
              sums[r] += column * load(rows.data + row(r) * rows.row_stride + at, lanes);
            });
          });
          unrolled<4>([&](int r) TG_LAMBDA { *c.at(row(r), j).data = reduce_add(sums[r]); });
        }
      }
    }
  });
}

}  // namespace

template <>
void run(const kernel::PackFactor&, Views inputs, Views outputs) {
  with_float_type(inputs[0]->dtype, [&]<class T> {
    const int64_t k = inputs[0]->shape[0], n = inputs[0]->shape[1];
    const Matrix<T> b = matrix_of<T>(inputs[0]);
    const Panels<T> panels = packed_panels(k, n, outputs[0]->data<T>());
    // Each thread takes rows of the weight as it lies, which it has just updated itself.
    const bool by_columns = b.column_stride != 1;
    const int64_t size = by_columns ? n : k, unit = by_columns ? kPanelWidth<T> : 16;
    parallel_for(ceil_div(size, unit), 2 * unit * (by_columns ? k : n),
                 [&](int64_t begin, int64_t end) {
                   const int64_t first = begin * unit, count = std::min(end * unit, size) - first;
                   by_columns ? pack_into(k, count, b.at(0, first), panels.at(0, first))
                              : pack_into(count, n, b.at(first, 0), panels.at(first, 0));
                 });
  });
}

template <>
void run(const kernel::Matmul& attributes, Views inputs, Views outputs) {
  if (outputs[0]->numel() == 0) return;
  if (!is_float(inputs[0]->dtype)) return integer_matmul(*inputs[0], *inputs[1], *outputs[0]);
  with_float_type(inputs[0]->dtype, [&]<class T> { matmul<T>(attributes, inputs, outputs); });
}

}  // namespace tg::cpu
