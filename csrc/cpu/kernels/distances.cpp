// Sums over the differences between all pairs of rows. They run like a matrix product, with a
// tile of the result in registers and one more subtraction in each step.
#include "core/loop_nest.h"
#include "cpu/block.h"
#include "cpu/kernels/long_sums.h"
#include "cpu/kernels/rescaling.h"
#include "cpu/kernels/simd.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

constexpr int kVectors = 2;
constexpr int64_t kBand = 96, kSteps = 128;
template <class T>
constexpr int64_t kWidth = kVectors * kLanes<T>;

// out[row, column] is a sum over steps. Each term reads left[row, step] and right[step, column]:
// (left - right)^2, or with `kWeighs`, left * (centres[row, column] - right).
struct Operands {
  Block left, right, centres, out;
};

// For up to `kRows` rows and `kWidth` columns. `panel` holds `steps` rows of `right`.
template <class T, bool kWeighs, int kRows>
TG_INLINE void add_tile(const Operands& at, int64_t rows, int64_t columns, int64_t steps,
                        const T* panel, bool is_first) {
  const auto row_of = [&](const Block& block, int64_t row) TG_LAMBDA {
    return reinterpret_cast<T*>(block.data) + std::min(row, rows - 1) * block.row_stride;
  };
  const auto count = [&](int v) {
    return std::clamp<int64_t>(columns - v * kLanes<T>, 0, kLanes<T>);
  };
  const auto each = [](const auto& body) TG_LAMBDA {
    unrolled<kRows * kVectors>([&](int i) TG_LAMBDA { body(i / kVectors, i % kVectors); });
  };
  Vec<T> sums[kRows][kVectors], centres[kRows][kVectors];
  each([&](int r, int v) TG_LAMBDA {
    sums[r][v] = 0;
    if (kWeighs) centres[r][v] = load(row_of(at.centres, r) + v * kLanes<T>, count(v));
  });
  for (int64_t step = 0; step < steps; ++step, panel += kWidth<T>) {
    each([&](int r, int v) TG_LAMBDA {
      const Vec<T> left = row_of(at.left, r)[step * at.left.column_stride];
      const Vec<T> gap = (kWeighs ? centres[r][v] : left) - load(panel + v * kLanes<T>);
      // A weight of 0 gives 0, even for an infinite gap.
      Vec<T>& sum = sums[r][v];
      sum = kWeighs ? select(left != T(0), fma(left, gap, sum), sum) : fma(gap, gap, sum);
    });
  }
  each([&](int r, int v) TG_LAMBDA {
    T* out = row_of(at.out, r) + v * kLanes<T>;
    if (r < rows) store(out, is_first ? sums[r][v] : sums[r][v] + load(out, count(v)), count(v));
  });
}

// The distance between a row of `left` and a column of `right`, summed in this unit.
template <class T>
TG_NOINLINE T rescaled_distance(const Block& left, const Block& right, int64_t depth, T unit) {
  double total = 0;
  for (int64_t step = 0; step < depth; ++step) {
    const T gap = (left.element<T>(0, step) - right.element<T>(step, 0)) * unit;
    total += gap * gap;
  }
  return T(std::sqrt(total) / unit);
}

// Turns the sums of squares of up to `kWidth` columns into distances.
template <class T>
void take_roots(const Operands& at, int64_t rows, int64_t columns, int64_t depth) {
  for (int64_t row = 0; row < rows; ++row) {
    T* out = &at.out.element<T>(row, 0);
    for_vectors<T>(columns, [&](int64_t first, int64_t n) TG_LAMBDA {
      const Vec<T> sums = load(out + first, n, T(1));
      if (all((sums >= kSmallestSumOfSquares<T>)&(sums < kInfinity<T>)))
        return store(out + first, sqrt(sums), n);
      for (int64_t c = first; c < first + n; ++c) {
        const T unit = unit_for<T>(out[c], true);
        out[c] = unit == 1 ? std::sqrt(out[c])
                           : rescaled_distance(at.left.at(row, 0), at.right.at(0, c), depth, unit);
      }
    });
  }
}

// For up to `kBand` rows and `kWidth` columns.
template <class T, bool kWeighs>
void fill_band(const Operands& at, int64_t rows, int64_t columns, int64_t depth) {
  constexpr int kRows = kVectorRegisters / (kWeighs ? 8 : 4);
  alignas(64) T panel[kSteps * kWidth<T>], centres[kWeighs ? kBand * kWidth<T> : 1];
  if (columns < kWidth<T>) std::fill_n(panel, std::min(kSteps, depth) * kWidth<T>, 0);
  if (kWeighs) copy_block(rows, columns, at.centres, Block::of(centres, kWidth<T>));
  LongSums<T> sums(at.out, rows, columns, ceil_div(depth, kSteps));
  for (int64_t first = 0; first < std::max<int64_t>(depth, 1); first += kSteps) {
    const bool is_first = sums.start_part();
    const int64_t steps = std::min(kSteps, depth - first);
    copy_block(steps, columns, at.right.at(first, 0), Block::of(panel, kWidth<T>));
    for (int64_t row = 0; row < rows; row += kRows) {
      const Block own = Block::of(centres + kWeighs * row * kWidth<T>, kWidth<T>);
      add_tile<T, kWeighs, kRows>({at.left.at(row, first), {}, own, at.out.at(row, 0)}, rows - row,
                                  columns, steps, panel, is_first);
    }
  }
  sums.finish();
  if (!kWeighs) take_roots<T>(at, rows, columns, depth);
}

template <bool kWeighs>
void sum_over_pairs(const View& left, const View& b, const View* centres, const View& out) {
  if (out.numel() == 0) return;
  const LoopNest batch = outer_loops(out.shape, 2, {&left, &b, centres, &out});
  const int64_t rows = out.shape[out.ndim() - 2], columns = out.shape.back();
  const int64_t depth = left.shape.back(), bands = ceil_div(rows, kBand);
  with_float_type(out.dtype, [&]<class T> {
    const int64_t panels = ceil_div(columns, kWidth<T>);
    const int64_t work = std::min(rows, kBand) * kWidth<T> * (depth / 4 + 1);
    parallel_for(batch.count() * bands * panels, work, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t row = task / panels % bands * kBand, column = task % panels * kWidth<T>;
        const auto matrix = [&](const View& view, size_t operand) {
          return Block::of(view.data<T>() + batch.offset(operand, task / panels / bands),
                           view.strides[view.ndim() - 2], view.strides.back());
        };
        const Block others = kWeighs ? matrix(b, 1) : matrix(b, 1).transposed();
        fill_band<T, kWeighs>({matrix(left, 0).at(row, 0), others.at(0, column),
                               centres ? matrix(*centres, 2).at(row, column) : Block{},
                               matrix(out, 3).at(row, column)},
                              std::min(kBand, rows - row), std::min(kWidth<T>, columns - column),
                              depth);
      }
    });
  });
}

}  // namespace

template <>
void run(const kernel::Distances&, Views inputs, Views outputs) {
  sum_over_pairs<false>(*inputs[0], *inputs[1], nullptr, *outputs[0]);
}

template <>
void run(const kernel::DistancesBackward&, Views inputs, Views outputs) {
  sum_over_pairs<true>(*inputs[2], *inputs[1], inputs[0], *outputs[0]);
}

}  // namespace tg::cpu
