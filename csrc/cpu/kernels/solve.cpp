// Small linear systems, by Gaussian elimination in double.
#include <numeric>

#include "core/loop_nest.h"
#include "cpu/block.h"
#include "cpu/kernels/simd.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

struct System {
  int64_t size, columns;
  double *a, *x;  // Both by rows. x holds b until it is solved for.

  double& at(int64_t row, int64_t column) const { return a[row * size + column]; }
};

void substitute(const System& s, bool upper, bool has_unit_diagonal) {
  for (int64_t step = 0; step < s.size; ++step) {
    const int64_t row = upper ? s.size - 1 - step : step;
    const int64_t begin = upper ? row + 1 : 0, end = upper ? s.size : row;
    const double pivot = has_unit_diagonal ? 1 : s.at(row, row);
    // Some columns of the row, less the known rows times their coefficients, over the pivot.
    const auto solved = [&](const auto& read) {
      auto rest = read(s.x + row * s.columns);
      for (int64_t known = begin; known < end; ++known)
        rest -= s.at(row, known) * read(s.x + known * s.columns);
      return rest / pivot;
    };
    double* own = s.x + row * s.columns;
    int64_t c = 0;
    for (; c + kLanes<double> <= s.columns; c += kLanes<double>)
      store(own + c, solved([=](const double* values) { return load(values + c); }));
    for (; c < s.columns; ++c) own[c] = solved([=](const double* values) { return values[c]; });
  }
}

// Leaves both triangles of the LU factorisation in a, and exchanges the rows of x to match.
void factorise(const System& s) {
  for (int64_t step = 0; step < s.size; ++step) {
    int64_t best = step;
    for (int64_t row = step + 1; row < s.size; ++row)
      best = std::abs(s.at(row, step)) > std::abs(s.at(best, step)) ? row : best;
    if (best != step) {
      std::swap_ranges(&s.at(step, 0), &s.at(step, 0) + s.size, &s.at(best, 0));
      std::swap_ranges(s.x + step * s.columns, s.x + (step + 1) * s.columns,
                       s.x + best * s.columns);
    }
    for (int64_t row = step + 1; row < s.size; ++row) {
      const double factor = s.at(row, step) /= s.at(step, step);
      for (int64_t c = step + 1; c < s.size; ++c) s.at(row, c) -= factor * s.at(step, c);
    }
  }
}

// At least the sum of the magnitudes in the inverse: the solution for ones, if nothing cancelled.
double bound_on_inverse(const System& factors, double* sums) {
  const auto add_up = [&](int64_t row, int64_t begin, int64_t end, double sum) {
    for (int64_t c = begin; c < end; ++c) sum += std::abs(factors.at(row, c)) * sums[c];
    return sum;
  };
  for (int64_t row = 0; row < factors.size; ++row) sums[row] = add_up(row, 0, row, 1);
  for (int64_t row = factors.size - 1; row >= 0; --row)
    sums[row] = add_up(row, row + 1, factors.size, sums[row]) / std::abs(factors.at(row, row));
  return std::accumulate(sums, sums + factors.size, 0.0);
}

// Returns a bound on the condition number.
double eliminate(const System& s, double* sums) {
  double norm = 0;  // The largest magnitude. A NaN shows in the bound.
  for (double entry : std::span(s.a, s.size * s.size)) norm = std::max(norm, std::abs(entry));
  factorise(s);
  substitute(s, false, true);
  substitute(s, true, false);
  int64_t finite = 0;
  for (double x : std::span(s.x, s.size * s.columns)) finite += std::abs(x) < kInfinity<double>;
  return finite == s.size * s.columns ? norm * bound_on_inverse(s, sums) : kInfinity<double>;
}

// Copies `count` of the view's matrices, from the `first` on, to doubles by rows.
void read_matrices(const View& view, int64_t first, int64_t count, double* to) {
  const int axis = view.ndim() - 2;
  const int64_t rows = view.shape[axis], columns = view.shape.back();
  const Block block{view.data(), view.dtype, view.strides[axis], view.strides.back()};
  if (view.is_contiguous()) {
    return convert(count * rows * columns, block.shifted(first * rows * columns).data, view.dtype,
                   to, DType::Float64);
  }
  const LoopNest batch = outer_loops(view.shape, 2, {&view});
  for (int64_t i = 0; i < count; ++i) {
    copy_block(rows, columns, block.shifted(batch.offset(0, first + i)),
               Block::of(to + i * rows * columns, columns));
  }
}

}  // namespace

template <>
void run(const kernel::Solve& solve, Views inputs, Views outputs) {
  constexpr int64_t kBandElements = 2048;  // Half of the L1 cache.
  const View &a = *inputs[solve.kA], &b = *inputs[solve.kB], &x = *outputs[solve.kX];
  const int64_t size = a.shape.back(), columns = b.shape.back(),
                systems = b.shape.first(b.ndim() - 2).product(), elements = size * (size + columns),
                band = std::min(kBandElements / (elements + 1) + 1, systems);
  parallel_for(systems, size * elements / 4 + 100, [&](int64_t begin, int64_t end) {
    const Scratch<double> matrices(band * size * size), sides(band * size * columns), sums(size);
    for (int64_t first = begin; first < end; first += band) {
      const int64_t count = std::min(band, end - first);
      read_matrices(a, first, count, matrices.data());
      read_matrices(b, first, count, sides.data());
      for (int64_t i = 0; i < count; ++i) {
        const System s{size, columns, &matrices[i * size * size], &sides[i * size * columns]};
        if (solve.matrix == solve.Full) {
          outputs[solve.kCondition]->data<double>()[first + i] = eliminate(s, sums.data());
        } else {
          substitute(s, solve.matrix == solve.Upper, false);
        }
      }
      convert(count * size * columns, sides.data(), DType::Float64,
              x.data() + first * size * columns * size_of(x.dtype), x.dtype);
    }
  });
}

}  // namespace tg::cpu
