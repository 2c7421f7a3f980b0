// Passes over contiguous rows, shared by the fused kernels.
#pragma once

#include "cpu/kernels/vector_math.h"
#include "cpu/parallel.h"

namespace tg::cpu {

// Calls `body(row, start, length)` for each row of `x`.
template <class Body>
void for_rows(const View& x, const Body& body) {
  const int64_t length = x.ndim() ? x.shape.back() : 1;
  if (length == 0) return;
  parallel_for(x.numel() / length, 6 * length + 200, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row, row * length, length);
  });
}

// The sum of `term(position, count)`, which must be 0 in the lanes past `count`. It moves to a
// double often enough to stay accurate for any length.
template <class T, class Total = T, class Term>
TG_INLINE Total row_sum(int64_t length, const Term& term) {
  constexpr int64_t kSpan = 64 * kLanes<T>;
  double total = 0;
  for (int64_t start = 0; start < length; start += kSpan) {
    Vec<T> sum(0);
    for_vectors<T>(std::min(kSpan, length - start),
                   [&](int64_t i, int64_t n) TG_LAMBDA { sum += term(start + i, n); });
    total += reduce_add(sum);
  }
  return Total(total);
}

// sums[c] += the sum over rows of `term(row, c, count)`. A few rows at a time, which keeps both the
// memory that is read and the rounding error small.
template <class T, class Term>
TG_INLINE void add_column_sums(int64_t rows, int64_t columns, T* sums, const Term& term) {
  for (int64_t first = 0; first < rows; first += 32) {
    const int64_t end = std::min(first + 32, rows);
    for_vectors<T>(columns, [&](int64_t c, int64_t n) TG_LAMBDA {
      Vec<T> even(0), odd = (end - first) % 2 ? Vec<T>(term(end - 1, c, n)) : even;
      for (int64_t row = first; row + 1 < end; row += 2) {
        even += term(row, c, n);
        odd += term(row + 1, c, n);
      }
      store(sums + c, load(sums + c, n) + (even + odd), n);
    });
  }
}

// May miss a NaN, which then shows in the exponentials.
template <class T>
TG_INLINE T row_max(const T* x, int64_t length) {
  Vec<T> largest(-kInfinity<T>);
  for_vectors<T>(length, [&](int64_t i, int64_t n)
                             TG_LAMBDA { largest = max(largest, load(x + i, n, -kInfinity<T>)); });
  return reduce_max(largest);
}

// The sum of exp(x - shift). Keeps the terms in `terms` unless that is null.
template <class T>
TG_INLINE T sum_exponentials(const T* x, int64_t length, T shift, T* terms = nullptr) {
  return row_sum<T>(length, [&](int64_t i, int64_t n) TG_LAMBDA {
    const Vec<T> term = math::exp(load(x + i, n, -kInfinity<T>) - shift);
    if (terms) store(terms + i, term, n);
    return term;
  });
}

// out = function(inputs...), vector by vector.
template <class T, class Function, class... Pointers>
TG_INLINE void map_row(int64_t length, T* out, const Function& function, Pointers... inputs) {
  for_vectors<T>(length, [&](int64_t i, int64_t n) TG_LAMBDA {
    store(out + i, Vec<T>(function(load<T>(inputs + i, n)...)), n);
  });
}

}  // namespace tg::cpu
