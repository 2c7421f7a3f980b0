#include "ops/elimination.h"

#include <cmath>
#include <vector>

#include "autograd/node.h"
#include "core/submit.h"
#include "ops/copy.h"

namespace tg::ops {
namespace {

struct System {
  int64_t size, columns;
  double *a, *x;  // Both by rows. x holds b until it is solved for.

  double& at(int64_t row, int64_t column) const { return a[row * size + column]; }
};

// Row `row` of x, less the rows from `begin` to `end` times their coefficients, over `pivot`.
template <int kWidth>
int64_t settle_columns(const System& s, int64_t row, int64_t begin, int64_t end, double pivot,
                       int64_t first) {
  for (; first + kWidth <= s.columns; first += kWidth) {
    double* own = s.x + row * s.columns + first;
    double rest[kWidth];
    std::copy_n(own, kWidth, rest);
    for (int64_t known = begin; known < end; ++known) {
      const double factor = s.at(row, known), *values = s.x + known * s.columns + first;
#pragma omp simd
      for (int c = 0; c < kWidth; ++c) rest[c] -= factor * values[c];
    }
#pragma omp simd
    for (int c = 0; c < kWidth; ++c) own[c] = rest[c] / pivot;
  }
  return first;
}

void substitute(const System& s, bool upper, bool has_unit_diagonal) {
  for (int64_t step = 0; step < s.size; ++step) {
    const int64_t row = upper ? s.size - 1 - step : step;
    const int64_t begin = upper ? row + 1 : 0, end = upper ? s.size : row;
    const double pivot = has_unit_diagonal ? 1 : s.at(row, row);
    const int64_t done = settle_columns<4>(s, row, begin, end, pivot, 0);
    settle_columns<1>(s, row, begin, end, pivot, done);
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

double sum_of_magnitudes(const double* values, int64_t count) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < count; ++i) sum += std::abs(values[i]);
  return sum;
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
  return sum_of_magnitudes(sums, factors.size);
}

// Calls `solve` on a private copy of each system, for as long as it returns true.
template <class Solve>
Tensor solve_each(const Tensor& a, const Tensor& b, const Solve& solve) {
  if (b.ndim() < 2 || a.shape() != b.shape().with(b.ndim() - 1, b.size(-2))) {
    fail(Fault::Shape, "solve: shapes ", a.shape(), " and ", b.shape(), " are not of systems");
  }
  const GradMode mode(false);
  const auto on_host = [](const Tensor& x) {
    return contiguous_copy(to(x, cpu_backend()), DType::Float64);
  };
  const Tensor matrices = on_host(a), solutions = on_host(b);
  System s{b.size(-2), b.size(-1), reinterpret_cast<double*>(host_data(matrices.view(), true)),
           reinterpret_cast<double*>(host_data(solutions.view(), true))};
  for (const double* end = s.a + matrices.numel(); s.a < end; s.a += s.size * s.size) {
    if (!solve(s)) return {};
    s.x += s.size * s.columns;
  }
  return to(to(solutions, b.dtype()), b.backend());
}

}  // namespace

Tensor solve_by_substitution(const Tensor& a, const Tensor& b, bool upper) {
  return solve_each(a, b, [=](const System& s) { return substitute(s, upper, false), true; });
}

Tensor solve_by_elimination(const Tensor& a, const Tensor& b, double condition_limit) {
  std::vector<double> sums;
  return solve_each(a, b, [&](const System& s) {
    sums.resize(s.size);
    double norm = 0;  // The largest magnitude. A NaN shows in the bound.
    for (double entry : std::span(s.a, s.size * s.size)) norm = std::max(norm, std::abs(entry));
    factorise(s);
    if (!(norm * bound_on_inverse(s, sums.data()) < condition_limit)) return false;
    substitute(s, false, true);
    substitute(s, true, false);
    return std::isfinite(sum_of_magnitudes(s.x, s.size * s.columns));
  });
}

}  // namespace tg::ops
