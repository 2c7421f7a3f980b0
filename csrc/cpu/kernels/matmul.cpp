// Batched matrix products: picks the cheaper way round, and shares blocks of C among threads.
#include <bit>
#include <numeric>

#include "core/loop_nest.h"
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/long_sums.h"
#include "cpu/kernels/rows.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

// C = A B + addend, then the epilogue.
template <class T>
struct Product {
  int64_t m, n, k;
  Matrix<T> a, b, addend, c;
  const Program* epilogue;
  bool is_packed;
  SmallVector<Block, 8> extras;  // The epilogue's further inputs, then its outputs.

  // Turns this into the product of the transposes, which has the same elements.
  void transpose() {
    std::swap(m, n);
    std::swap(a, b);
    for (Matrix<T>* matrix : {&a, &b, &addend, &c}) *matrix = matrix->transposed();
    for (Block& block : extras) block = block.transposed();
  }
};

template <class T>
T dot(int64_t length, const T* a, const T* b) {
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
T long_dot(int64_t length, const T* a, const T* b) {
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
Vec<T> dots(int64_t count, int64_t length, Matrix<T> a, const T* b) {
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
bool suits_dots(int64_t n, int64_t k, Matrix<T> a, Matrix<T> b) {
  return n <= 3 && k >= kLanes<T> * n && a.column_stride == 1 && b.row_stride == 1;
}

// Estimated cycles for C (m, n) with vectors along n.
template <class T>
TG_INLINE double cost(int64_t m, int64_t n, int64_t k, Matrix<T> a, Matrix<T> b, Matrix<T> c) {
  if (suits_dots(n, k, a, b)) return double(m * n) * double(k / kLanes<T> / 2 + 4);
  const double vectors = double(ceil_div(n, kLanes<T>));
  const double packing = b.column_stride == 1 || n == 1 ? 1 : b.row_stride == 1 ? 4 : kLanes<T>;
  const double storing = c.column_stride == 1 || n == 1 ? 1 : 6;
  return double(m) * double(k) * std::max(vectors / 2, 0.7) +
         vectors * (double(k) * packing + double(m) * storing);
}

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

// A weight's gradient is small but deep, and each thread has just made its own rows of the factors.
// Likewise in `x @ w` with a small batch, each has just updated its own rows of w. So threads take
// whole blocks along k. Adding those in order gives the same bits as one pass.
template <class T>
bool try_sharing_depth(const Product<T>& p) {
  const int64_t depth = block_depth(p.k), parts = ceil_div(p.k, std::max<int64_t>(depth, 1)),
                threads = host.num_threads();
  const bool has_rows_along_k = (p.a.column_stride != 1 || 2 * p.m <= p.n) && p.b.row_stride != 1;
  if (!has_rows_along_k || p.k <= std::max({kDepth, p.m, p.n}) || threads == 1 ||
      (parts % threads && parts < 4 * threads) || parts * p.m * p.n > (1 << 20) ||
      p.m * p.n < 256 || suits_dots(p.n, p.k, p.a, p.b)) {
    return false;
  }
  const int64_t size = round_up(p.m * p.n, 16);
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
  const int64_t band = std::max<int64_t>(2048 / p.n, p.c.column_stride == 1 ? 1 : 16);
  parallel_for(ceil_div(p.m, band), band * p.n * (parts + (p.epilogue ? p.epilogue->cost : 1)),
               [&](int64_t begin, int64_t end) {
                 for (int64_t row = begin * band; row < end * band; row += band) {
                   const int64_t rows = std::min(band, p.m - row);
                   T* total = &sums[row * p.n];
                   add_parts(total, rows * p.n, parts, size);
                   deliver(p, row, 0, rows, p.n, Block::of(total, p.n));
                 }
               });
  return true;
}

// Blocks of C. An element's value does not depend on the cuts, so they may follow the threads.
struct Grid {
  int64_t down = 1, across = 1;
};

// The `index`-th of `parts` nearly equal ranges of whole units: its start and its length.
std::pair<int64_t, int64_t> cut(int64_t size, int64_t unit, int64_t parts, int64_t index) {
  const int64_t units = ceil_div(size, unit), start = units * index / parts * unit;
  return {start, std::min(units * (index + 1) / parts * unit, size) - start};
}

template <class T>
Grid choose_grid(const Product<T>& p, int64_t batch) {
  constexpr int64_t kWidth = kPanelWidth<T>, kTaskWork = 1 << 17;
  // Dot products fill their lanes, but load a vector for every multiplication.
  const int64_t lanes =
      suits_dots(p.n, p.k, p.a, p.b) ? 3 * p.n : std::max<int64_t>(p.n, kLanes<T>);
  const int64_t work = p.m * lanes * std::max<int64_t>(p.k, 8);
  if (work < 2 * kTaskWork) return {};

  const bool buffered = !p.c.data || p.c.column_stride != 1;
  const int64_t panels = ceil_div(p.n, kWidth),
                fewest_across = ceil_div(p.n, block_columns<T>(p.k));
  const int64_t threads = ceil_div(std::min<int64_t>(host.num_threads(), work / kTaskWork), batch);
  // Cutting the rows makes each task pack B again. It is still preferred while C is the larger,
  // because the next kernel cuts C by rows too, and then finds its part in its own cache.
  const bool packs = !p.is_packed && !reads_in_place(p.m, p.n, p.k, p.b);
  const double repacking = packs ? (p.m > std::min(p.n, p.k) ? 8 : 48) : 0;
  Grid best;
  double least = 1e300;
  for (int64_t sideways = 1; sideways <= std::min(threads, panels); ++sideways) {
    // The slowest thread's rows, with the packing counted as rows, times its columns.
    const int64_t down = ceil_div(threads, sideways);
    const double rows = double(std::max<int64_t>(ceil_div(p.m, down), 4));
    const double time = (rows + repacking) *
                        double(std::min(ceil_div(panels, sideways) * kWidth, p.n)) *
                        (sideways > 1 ? 1.02 : 1);
    if (time >= least) continue;
    least = time;
    best = {down, std::min(round_up(fewest_across, sideways), panels)};
  }
  if (buffered)
    best.down *= ceil_div(ceil_div(p.m, best.down) * ceil_div(p.n, best.across), 128 << 10);
  best.down = std::min(best.down, ceil_div(p.m, 2));
  return best;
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
  const bool flips =
      !first.is_packed && cost(first.n, first.m, first.k, first.b.transposed(),
                               first.a.transposed(), first.c.transposed()) <
                              0.95 * cost(first.m, first.n, first.k, first.a, first.b, first.c);
  if (flips) first.transpose();

  const int64_t batch = ndim == 2 ? 1 : out.shape.first(ndim - 2).product();
  if (batch == 1 && first.k > kDepth && try_sharing_depth(first)) return;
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
      const auto [row, rows] = cut(p.m, 2, down, task / across % down);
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
