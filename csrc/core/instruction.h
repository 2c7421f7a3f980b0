// The kernel families: everything that a backend must be able to run.
//
// Each struct holds a kernel's attributes, and its comment gives inputs -> outputs. An input marked
// ? may be null. Views have any strides unless said. Outputs never overlap inputs, except that a
// map may write an element over the one that it read.
#pragma once

#include <array>
#include <span>
#include <variant>

#include "core/program.h"
#include "core/view.h"

namespace tg {
namespace kernel {

// The jit compares attributes as bytes, so fields are chosen to leave no padding.
using Flag = int64_t;

// The program's inputs, of any dtypes and broadcast -> its outputs, all of one shape.
struct Map {
  const Program* program;
  DType compute;
};

enum class Reducer : uint32_t { Sum, Mean, Product, Max, Min, MeanSquare, RootMeanSquare, Norm };
constexpr bool squares(Reducer reducer) { return reducer >= Reducer::MeanSquare; }
constexpr bool takes_root(Reducer reducer) { return reducer >= Reducer::RootMeanSquare; }
constexpr bool averages(Reducer reducer) {
  return reducer == Reducer::Mean || (squares(reducer) && reducer != Reducer::Norm);
}

// x -> x's shape without `axes`, or with size 1 there; contiguous. Only floats are squared. A
// result that its dtype can hold is right, even where the sum behind it is out of range.
struct Reduce {
  Reducer reducer;
  AxisSet axes;
  double correction = 0;  // An average divides by the count less this.

  double divisor(int64_t count) const {
    return averages(reducer) ? std::max(double(count) - correction, 0.0) : 1;
  }
};

// x -> int64 position of the first extreme (or NaN) in the last axes, those it lacks; contiguous.
struct ArgReduce {
  bool largest;
};

// x -> running sums or products along the last axis.
struct Scan {
  Reducer reducer;
};

// x, a number of ranks to skip -> the next values in order along the last axis, their positions?.
// Stable; NaN is largest.
struct Sort {
  bool descending;
};

// a (..., m, k), b (..., k, n), addend?, epilogue inputs -> (..., m, n); all broadcast.
// The addend may be the output. The epilogue's first input is a @ b + addend, and may be the
// memory of its first output.
struct Matmul {
  const Program* epilogue = nullptr;
  Flag is_packed = false;  // b's memory holds what PackFactor made of it.
};

// b (k, n) -> k * round_up(n, 64) elements, in the order in which the backend's Matmul reads them.
struct PackFactor {};

// source (n indexed axes, rest), n indices? of one shape -> (that shape, rest).
// A null j-th index stands for each element's own position along axis j.
struct Gather {
  const char* op;
  Flag wraps_negatives;
};

// values (index shape, rest), indices as for Gather -> updates (n indexed axes, rest) in order.
// Every index is checked before the first write, unless it is known to be in range.
struct Scatter : Gather {
  Flag adds;
  Flag is_in_range = false;
};
// A place that more float32 values are added to gets their sum, taken in double. This many equal
// ones, added in turn, are off by 1e-6 at worst.
inline constexpr int64_t kMostPlainAdditions = 64;

// contiguous bool mask -> (count, ndim) coordinates of its true elements; contiguous.
struct Nonzero {};

// start, step -> start + step * (0, 1, 2, ...); contiguous.
struct Arange {};

enum class Distribution : uint8_t { Uniform, Normal, Integer, Bernoulli };

// seed, counter, a, b -> contiguous draws: floats in [a, b); normals of mean a and deviation b;
// int64 in [a, b); or bools that are true with probability a.
struct Random {
  Distribution distribution;
  // A draw of n elements uses no counters beyond this many.
  static int64_t counters_for(int64_t n) { return round_up(n, 64) / 2; }
};

// The kernels below take contiguous float32 or float64 views, unless said.

// x -> softmax over the last axis, or its logarithm. All views may instead be contiguous
// (outer, length, lines) with their last two axes swapped.
struct Softmax {
  bool log;
};
// gradient, y -> gradient of x.
struct SoftmaxBackward : Softmax {};

enum class Reduction : int64_t { None, Sum, Mean };

// logits (n, c), int64 labels (n) -> loss, statistics (2, n). On the CPU the logits and their
// gradient may be half floats.
struct CrossEntropy {
  int64_t ignore_index;
  Reduction reduction;
};
// gradient, logits, labels, statistics -> gradient of the logits.
struct CrossEntropyBackward : CrossEntropy {};

// The norms standardise x as (x * unit - mean) * scale + offset, and their statistics are these
// four numbers. The unit is a power of two that keeps the squares in range, and the offset makes up
// for the rounding of the mean.
inline constexpr int kNormStatistics = 4;

// x (rows, n), weight?, bias? -> y, statistics (rows, 4). Without centring it is the RMS norm.
struct LayerNorm {
  double epsilon;
  Flag centres;
};
// gradient, x, weight?, statistics -> gradients of x?, the weight? and the bias?.
struct LayerNormBackward : LayerNorm {};

// x, weight?, bias? -> y, mean, biased variance, statistics (channels, 4). x and y have their
// channels, axis 1, last in memory.
struct BatchNorm {
  double epsilon;
};
// gradient, x, weight?, statistics -> gradients of x?, the weight? and the bias?.
struct BatchNormBackward : BatchNorm {};

// Images are (batch, channels, height, width), with the channels last in memory. Pairs are
// (height, width).
using Pair = std::array<int64_t, 2>;
struct Window {
  Pair size, stride, padding, dilation;
};

// Three kernels, each of which finds one of x, the weight and y from the other two:
//   x of any strides, weight, bias?   -> y
//   gradient of y, weight             -> gradient of x
//   x of any strides, gradient of y   -> gradients of the weight and the bias?
struct Convolution {
  enum Unknown : int64_t { Output, Input, Weight } unknown;
  Window window;
  int64_t groups;
  // For y only, with further inputs and outputs as for Matmul. Their pixels must be evenly spaced.
  const Program* epilogue = nullptr;
};

struct Pooling {
  Window window;    // A size of 0 means adaptive: the output's size sets the windows.
  int64_t divisor;  // For averages: a number, or one of these.
  static constexpr int64_t kCountPadding = 0, kCountInside = INT64_MIN;
};
// x -> y, and where in its plane each maximum was, as integers as wide as the floats.
struct MaxPool : Pooling {};
// gradient, positions -> gradient of x.
struct MaxPoolBackward : Pooling {};
// x -> y
struct AveragePool : Pooling {};
// gradient -> gradient of x.
struct AveragePoolBackward : Pooling {};

// q (..., l, e), k (..., s, e), v (..., s, f), mask? (..., l, s), seed, counter -> y (..., l, f),
// statistics (..., l, 2). Only the last axes of q, k, v and y must be contiguous. The mask is bool
// or added, with any strides. Dropout keeps what a Bernoulli draw of shape (..., l, s) would.
struct Attention {
  double scale, dropout;
  Flag is_causal;
};
// the same inputs, y, statistics, gradient -> gradients of q, k and v. On the CPU the last two may
// have shorter batch axes, and head i then adds into head i % size.
struct AttentionBackward : Attention {};

// input part of the gates (t, b, 4h), h0, c0, weight (4h, h) -> hidden states (t, b, h), last cell
// state, activated gates?, cell states?.
struct Lstm {};
// gradients of the hidden states and of the last cell state, c0, weight, activated gates, cell
// states -> gradients of the gates, h0 and c0.
struct LstmBackward {};

// a (..., n, d), b (..., m, d), with any strides -> (..., n, m) Euclidean norms of a - b.
struct Distances {};
// a, b, weights (..., n, m), with any strides -> (..., n, d) sums of chain(weights, a - b) over m.
struct DistancesBackward {};

}  // namespace kernel

using Kernel = std::variant<
    kernel::Map, kernel::Reduce, kernel::ArgReduce, kernel::Scan, kernel::Sort, kernel::Matmul,
    kernel::PackFactor, kernel::Gather, kernel::Scatter, kernel::Nonzero, kernel::Arange,
    kernel::Random, kernel::Softmax, kernel::SoftmaxBackward, kernel::CrossEntropy,
    kernel::CrossEntropyBackward, kernel::LayerNorm, kernel::LayerNormBackward, kernel::BatchNorm,
    kernel::BatchNormBackward, kernel::Convolution, kernel::MaxPool, kernel::MaxPoolBackward,
    kernel::AveragePool, kernel::AveragePoolBackward, kernel::Attention, kernel::AttentionBackward,
    kernel::Lstm, kernel::LstmBackward, kernel::Distances, kernel::DistancesBackward>;

template <class... Kinds>
bool is_one_of(const Kernel& kernel) {
  return (std::holds_alternative<Kinds>(kernel) || ...);
}

using Views = std::span<const View* const>;

struct Instruction {
  const Kernel& kernel;
  Views inputs, outputs;
};

struct MemoryRange {
  const char* start;
  int64_t bytes;
};

}  // namespace tg
