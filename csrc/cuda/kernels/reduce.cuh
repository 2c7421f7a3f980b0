// Reduces a formula's results. The order of combining depends only on the shape.
#pragma once

#include "formulas.cuh"

// W is double or i64.
template <class W>
struct Sum {
  using Total = W;
  static __forceinline__ W start() { return 0; }
  static __forceinline__ W of(W value, i64) { return value; }
  static __forceinline__ W combine(W a, W b) { return op::add(a, b); }
  static __forceinline__ W finish(W total, double) { return total; }
};

// The sum of floats or of their squares, over a divisor, or the root of that.
template <bool kSquares, bool kRoot>
struct FloatSum : Sum<double> {
  static __forceinline__ double of(double value, i64) { return kSquares ? value * value : value; }
  static __forceinline__ double finish(double total, double divisor) {
    return kRoot ? sqrt(total / divisor) : total / divisor;
  }
};

// The same for doubles, which have no wider type. It also sums them shrunk and grown, in case the
// plain sum leaves the range.
template <bool kSquares, bool kRoot>
struct DoubleSum {
  using Plain = FloatSum<kSquares, kRoot>;
  static constexpr double kGrow = 0x1p600, kShrink = 1 / kGrow;
  struct Total {
    double plain, shrunk, grown;
  };
  static __forceinline__ Total start() { return {0, 0, 0}; }
  static __forceinline__ Total of(double value, i64) {
    return {Plain::of(value, 0), Plain::of(value * kShrink, 0), Plain::of(value * kGrow, 0)};
  }
  static __forceinline__ Total combine(Total a, Total b) {
    return {a.plain + b.plain, a.shrunk + b.shrunk, a.grown + b.grown};
  }
  static __forceinline__ double finish(Total total, double divisor) {
    const bool is_large = total.plain - total.plain != 0,
               is_small = kSquares && total.plain < 0x1p-800;
    const double back = is_large ? kGrow : is_small ? kShrink : 1;
    const double result = Plain::finish(is_large   ? total.shrunk
                                        : is_small ? total.grown
                                                   : total.plain,
                                        divisor) *
                          back;
    return kSquares && !kRoot ? result * back : result;
  }
};

template <class W>
struct Product : Sum<W> {
  static __forceinline__ W start() { return 1; }
  static __forceinline__ W combine(W a, W b) { return op::multiply(a, b); }
};

template <class W, bool kLargest>
struct Extreme : Sum<W> {
  static __forceinline__ W start() {
    if constexpr (kIsFloat<W>)
      return kLargest ? -infinity<W>() : infinity<W>();
    else
      return W((1ull << 63) - !kLargest);
  }
  static __forceinline__ W combine(W a, W b) {
    return kLargest ? op::maximum(a, b) : op::minimum(a, b);
  }
};

// The position of the first extreme, or of the first NaN.
template <class W, bool kLargest>
struct Position {
  struct Total {
    W value;
    i64 position;
  };
  static __forceinline__ Total start() { return {Extreme<W, kLargest>::start(), 1ll << 62}; }
  static __forceinline__ Total of(W value, i64 position) { return {value, position}; }
  static __forceinline__ bool beats(W a, W b) { return b == b && !(kLargest ? a <= b : a >= b); }
  static __forceinline__ Total combine(Total a, Total b) {
    return beats(a.value, b.value) || (!beats(b.value, a.value) && a.position < b.position) ? a : b;
  }
  static __forceinline__ i64 finish(Total total, double) { return total.position; }
};

// A block finds `width` results, or one part of each. A second launch then adds up the parts.
template <class Reducer, class Formula, class T, class Inputs, class Outputs, int kDepth>
struct Reduce {
  using Total = typename Reducer::Total;
  static constexpr int kInputs = Inputs::kCount, kOutputs = Outputs::kCount, kInFlight = 4;

  Value operands[kInputs + kOutputs];  // The outputs are contiguous.
  Nest<kInputs, kDepth> kept, reduced;
  i64 results, length, width;
  i64 runs_along_results;  // Neighbouring threads take neighbouring results.
  i64 parts;
  Total* partials;
  double divisor;
  i64 joins_parts;

  __forceinline__ void run() const {
    const int across = int(width), down = kThreads / across, thread = threadIdx.x;
    const int x = runs_along_results ? thread % across : thread / down;
    const int y = runs_along_results ? thread / across : thread % down;
    i64 block = blockIdx.x;
    const i64 part = joins_parts ? 0 : peel(block, parts), result = block * width + x;

    Total totals[kOutputs];
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) totals[i] = Reducer::start();
    if (result < results && joins_parts) {
      for (i64 other = y; other < parts; other += down) {
#pragma unroll
        for (int i = 0; i < kOutputs; ++i)
          totals[i] = Reducer::combine(totals[i], partial(other, result, i));
      }
    } else if (result < results) {
      accumulate(result, part * down + y, parts * down, totals);
    }

    __shared__ Total shared[kOutputs][kThreads];
    for (int half = down / 2; half > 0; half /= 2) {
#pragma unroll
      for (int i = 0; i < kOutputs; ++i) {
        if (y >= half && y < 2 * half) shared[i][thread] = totals[i];
      }
      __syncthreads();
      const int partner = thread + half * (runs_along_results ? across : 1);
#pragma unroll
      for (int i = 0; i < kOutputs; ++i) {
        if (y < half) totals[i] = Reducer::combine(totals[i], shared[i][partner]);
      }
    }
    if (y > 0 || result >= results) return;

    decltype(Reducer::finish(totals[0], 0)) values[kOutputs];
    i64 offsets[kOutputs];
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) {
      if (parts > 1 && !joins_parts) partial(part, result, i) = totals[i];
      values[i] = Reducer::finish(totals[i], divisor);
      offsets[i] = result;
    }
    if (parts == 1 || joins_parts) store_all(Outputs(), operands + kInputs, offsets, values);
  }

  __forceinline__ Total& partial(i64 part, i64 result, int output) const {
    return at(partials + (part * results + result) * kOutputs + output);
  }

  __forceinline__ void accumulate(i64 result, i64 first, i64 step, Total* totals) const {
    i64 origins[kInputs] = {};
    kept.advance(result, origins);
    for (; first < length; first += kInFlight * step) {
      T in[kInFlight][kInputs], out[Formula::kOutputs];
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        i64 offsets[kInputs];
#pragma unroll
        for (int i = 0; i < kInputs; ++i) offsets[i] = origins[i];
        reduced.advance(lesser(first + j * step, length - 1), offsets);
        load_all(Inputs(), operands, offsets, in[j]);
      }
#pragma unroll
      for (int j = 0; j < kInFlight; ++j) {
        if (first + j * step >= length) break;
        Formula::apply(in[j], out);
#pragma unroll
        for (int i = 0; i < kOutputs; ++i)
          totals[i] = Reducer::combine(totals[i], Reducer::of(out[i], first + j * step));
      }
    }
  }
};
