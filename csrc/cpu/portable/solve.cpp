// Small linear systems, by Gaussian elimination in double.
#include <numeric>

#include "core/loop_nest.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

struct System {
  int64_t size, columns;
  double *a, *x;  // Both by rows. x holds b until it is solved for.

  double& at(int64_t row, int64_t column) const { return a[row * size + column]; }
};

// Row `row` of x, less the rows from `begin` to `end` times their coefficients, over `pivot`.
template <int kWidth>
int64_t solve_columns(const System& s, int64_t row, int64_t begin, int64_t end, double pivot,
                      int64_t first) {
  for (; first + kWidth <= s.columns; first += kWidth) {
    double* own = s.x + row * s.columns + first;
    double rest[kWidth];
    std::copy_n(own, kWidth, rest);
    for (int64_t known = begin; known < end; ++known) {
      const double factor = s.at(row, known), *values = s.x + known * s.columns + first;
      for (int c = 0; c < kWidth; ++c) rest[c] -= factor * values[c];
    }
    for (int c = 0; c < kWidth; ++c) own[c] = rest[c] / pivot;
  }
  return first;
}

void substitute(const System& s, bool upper, bool has_unit_diagonal) {
  for (int64_t step = 0; step < s.size; ++step) {
    const int64_t row = upper ? s.size - 1 - step : step;
    const int64_t begin = upper ? row + 1 : 0, end = upper ? s.size : row;
    const double pivot = has_unit_diagonal ? 1 : s.at(row, row);
    const int64_t done = solve_columns<4>(s, row, begin, end, pivot, 0);
    solve_columns<1>(s, row, begin, end, pivot, done);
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
  const bool is_finite =
      std::all_of(s.x, s.x + s.size * s.columns, [](double x) { return std::isfinite(x); });
  return is_finite ? norm * bound_on_inverse(s, sums) : INFINITY;
}

// Calls `visit(element, its place by rows)` for the matrix that lies `offset` into the view.
void for_elements(const View& view, int64_t offset, const auto& visit) {
  const int64_t rows = view.shape[view.ndim() - 2], row_stride = view.strides[view.ndim() - 2],
                columns = view.shape.back(), column_stride = view.strides.back();
  with_float_type(view.dtype, [&]<class T> {
    T* first = view.data<T>() + offset;
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < columns; ++c)
        visit(first[r * row_stride + c * column_stride], r * columns + c);
    }
  });
}

}  // namespace

template <>
void run(const kernel::Solve& solve, Views inputs, Views outputs) {
  const View &a = *inputs[solve.kA], &b = *inputs[solve.kB], &x = *outputs[solve.kX];
  const int64_t size = a.shape.back(), columns = b.shape.back();
  const LoopNest batch = outer_loops(b.shape, 2, {&a, &b, &x});
  parallel_for(
      batch.count(), size * size * (size + columns) + 100, [&](int64_t begin, int64_t end) {
        const Scratch<double> matrix(size * size), solution(size * columns), sums(size);
        const System s{size, columns, matrix.data(), solution.data()};
        for (int64_t i = begin; i < end; ++i) {
          for_elements(a, batch.offset(0, i), [&](auto given, int64_t at) { s.a[at] = given; });
          for_elements(b, batch.offset(1, i), [&](auto given, int64_t at) { s.x[at] = given; });
          if (solve.matrix == solve.Full) {
            outputs[solve.kCondition]->data<double>()[i] = eliminate(s, sums.data());
          } else {
            substitute(s, solve.matrix == solve.Upper, false);
          }
          for_elements(x, batch.offset(2, i), [&](auto& found, int64_t at) { found = s.x[at]; });
        }
      });
}

}  // namespace tg::cpu
