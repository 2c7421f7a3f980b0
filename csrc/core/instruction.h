// The kernels, each described once, in the terms of core/descriptor.h.
//
// A comment gives the shapes of inputs -> outputs. An operand marked ? may be null. Views have any
// strides unless said. Outputs never overlap inputs, except that a map may write an element over
// the one that it read.
#pragma once

#include <array>
#include <cmath>

#include "core/descriptor.h"
#include "core/program.h"
#include "core/window.h"

namespace tg {
namespace kernel {

inline double count_of(const View* view) { return view ? double(view->numel()) : 0; }
inline double rows_in(const View* matrix) { return double(matrix->shape[matrix->ndim() - 2]); }

// The program's inputs, of any dtypes and broadcast -> its outputs, all of one shape.
struct Map {
  const Program* program;
  DType compute;
  TG_ATTRIBUTES(compute);
  static constexpr Traits kTraits{"map", OnGpu | WorksInTiles, Pattern::Elementwise};
  double flops(Views, Views out) const { return count_of(out[0]) * double(program->steps.size()); }
  bool takes_strided_rows(size_t, bool) const { return true; }
};

enum class Reducer : uint32_t { Sum, Mean, Product, Max, Min, MeanSquare, RootMeanSquare, Norm };
constexpr const char* name_of(Reducer reducer) {
  return std::array{
      "sum", "mean", "product", "max", "min", "mean_square", "rms", "norm"}[int(reducer)];
}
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
  TG_ATTRIBUTES(reducer, axes, correction);
  static constexpr Traits kTraits{"reduce", OnGpu | WorksInTiles, Pattern::Reduce};
  bool takes_strided_rows(size_t, bool is_output) const { return !is_output; }

  double divisor(int64_t count) const {
    return averages(reducer) ? std::max(double(count) - correction, 0.0) : 1;
  }
};

// x -> int64 position of the first extreme (or NaN) in the last axes, those it lacks; contiguous.
struct ArgReduce {
  bool largest;
  TG_ATTRIBUTES(largest);
  static constexpr Traits kTraits{"arg_reduce", OnGpu | WorksInTiles, Pattern::Lines};
  Bounds bounds(const View& x, const View& result, const auto&) const {
    return {0, x.shape.from(result.ndim()).product() - 1};
  }
};

// x -> running sums or products along the last axis.
struct Scan {
  Reducer reducer;
  TG_ATTRIBUTES(reducer);
  static constexpr Traits kTraits{"scan", OnGpu, Pattern::Lines};
};

// x, a number of ranks to skip -> the next values in order along the last axis, their positions?.
// Stable; NaN is largest.
struct Sort {
  bool descending;
  TG_ATTRIBUTES(descending);
  enum In { kX, kSkipped };
  enum Out { kValues, kPositions };
  static constexpr Traits kTraits{"sort", OnGpu, Pattern::Lines};
  Bounds bounds(const View& x, const View&, const auto&) const { return {0, x.shape.back() - 1}; }
};

// (..., m, k), (..., k, n), addend?, epilogue inputs -> (..., m, n); all broadcast.
// The addend may be the output. The epilogue's first input is the product plus the addend, and may
// be the memory of its first output.
struct Matmul {
  const Program* epilogue = nullptr;
  Flag is_packed = false;  // The right factor's memory holds what PackFactor made of it.
  enum In { kLeft, kRight, kAddend, kEpilogueInputs };
  static constexpr Traits kTraits{"matmul", GpuHalves | FlushesSubnormals | WorksInTiles,
                                  Pattern::Matmul};
  double flops(Views in, Views out) const {
    return count_of(out[0]) *
           double(2 * in[kLeft]->shape.back() + (epilogue ? epilogue->steps.size() : 0));
  }
  bool takes_strided_rows(size_t, bool) const { return true; }
};

// (k, n) -> k * round_up(n, 64) elements, in the order in which the backend's Matmul reads them.
struct PackFactor {
  static constexpr Traits kTraits{"pack", WorksInTiles | OnlyMoves};
};

// a (..., n, n), b (..., n, k) -> x of a x = b, found in double; and for a full matrix a float64
// bound (...) on its condition number, infinite unless x is finite. The outputs are contiguous.
struct Solve {
  enum Matrix : int64_t { Full, Upper, Lower } matrix;
  enum In { kA, kB };
  enum Out { kX, kCondition };
  static constexpr Traits kTraits{"solve", 0, Pattern::Lines};
  double flops(Views in, Views) const {
    return rows_in(in[kA]) *
           (matrix == Full ? count_of(in[kA]) * 2 / 3 + 2 * count_of(in[kB]) : count_of(in[kB]));
  }
};

// source (n indexed axes, rest), n indices? of one shape -> (that shape, rest).
// A null j-th index stands for each element's own position along axis j.
struct Gather {
  const char* op;
  Flag wraps_negatives;
  enum In { kSource, kIndices };
  static constexpr Traits kTraits{"gather", OnGpu | OnlyMoves, Pattern::Gather};
  bool all_indices(Views in, Views, const auto& test) const {
    return all_indices_into(*in[kSource], in.subspan(kIndices), test);
  }
  bool all_indices_into(const View& indexed, Views indices, const auto& test) const {
    for (int axis = 0; axis < std::ssize(indices); ++axis) {
      const int64_t size = indexed.shape[axis], lowest = wraps_negatives ? -size : 0;
      if (indices[axis] && !test(*indices[axis], IndexLimits{lowest, size, lowest})) return false;
    }
    return true;
  }
  [[noreturn]] void reject(int64_t index, int64_t size) const {
    fail(Fault::Index, op, ": index ", index, " is out of range for size ", size);
  }
};

// values (index shape, rest), indices as for Gather -> updates (n indexed axes, rest) in order.
// Every index is checked before the first write, unless it is known to be in range.
struct Scatter : Gather {
  Flag adds;
  Flag is_in_range = false;
  TG_ATTRIBUTES(adds);
  static constexpr Traits kTraits{"scatter", OnGpu, Pattern::Scatter};
  bool all_indices(Views in, Views out, const auto& test) const {
    return all_indices_into(*out[0], in.subspan(kIndices), test);
  }
};
// A place that more float32 values are added to gets their sum, taken in double. This many equal
// ones, added in turn, are off by 1e-6 at worst.
inline constexpr int64_t kMostPlainAdditions = 64;

// contiguous bool mask -> (count, ndim) coordinates of its true elements; contiguous.
struct Nonzero {
  static constexpr Traits kTraits{"nonzero", OnGpu};
};

// Two numbers -> start + step * (0, 1, 2, ...); contiguous.
struct Arange {
  enum In { kStart, kStep };
  static constexpr Traits kTraits{"arange", OnGpu | WorksInTiles};
  std::optional<Bounds> bounds(const View&, const View& result, const auto& known) const {
    const std::optional<Bounds> start = known(kStart), step = known(kStep);
    if (!start || !step ||
        std::abs(double(start->lowest) + double(step->lowest) * count_of(&result)) > 0x1p62)
      return {};
    const int64_t first = start->lowest, last = first + step->lowest * (result.numel() - 1);
    return Bounds{std::min(first, last), std::max(first, last)};
  }
};

enum class Distribution : uint8_t { Uniform, Normal, Integer, Bernoulli };
constexpr const char* name_of(Distribution distribution) {
  return std::array{"uniform", "normal", "integer", "bernoulli"}[int(distribution)];
}

// Four numbers -> contiguous draws: floats in [a, b); normals of mean a and deviation b;
// int64 in [a, b); or bools that are true with probability a.
struct Random {
  Distribution distribution;
  TG_ATTRIBUTES(distribution);
  enum In { kSeed, kCounter, kA, kB };
  static constexpr Traits kTraits{"random", OnGpu | WorksInTiles};
  std::optional<Bounds> bounds(const View&, const View&, const auto& known) const {
    const std::optional<Bounds> a = known(kA), b = known(kB);
    return a && b ? std::optional(Bounds{a->lowest, b->highest - 1}) : std::nullopt;
  }
  // A draw of n elements uses no counters beyond this many.
  static int64_t counters_for(int64_t n) { return round_up(n, 64) / 2; }
};

// The kernels below take contiguous float32 or float64 views, unless said. A backward kernel's
// kDX is the gradient of x.

// Over the last axis; or its logarithm. All views may instead be contiguous (outer, length, lines)
// with their last two axes swapped.
struct Softmax {
  bool log;
  TG_ATTRIBUTES(log);
  enum In { kX };
  enum Out { kY };
  static constexpr Traits kTraits{"softmax", OnGpu};
  Rows rows(Views in, Views) const { return in[kX]->ndim() < 2 ? Rows{} : Rows{{kX}, {kY}}; }
};
struct SoftmaxBackward : Softmax {
  enum In { kDY, kY };
  enum Out { kDX };
  static constexpr Traits kTraits{"softmax_backward", OnGpu};
  Rows rows(Views in, Views) const { return in[kY]->ndim() < 2 ? Rows{} : Rows{{kDY, kY}, {kDX}}; }
};

enum class Reduction : int64_t { None, Sum, Mean };
constexpr const char* name_of(Reduction reduction) {
  return std::array{"none", "sum", "mean"}[int(reduction)];
}

// (n, c), int64 (n) -> loss, (2, n). It flushes, or the gradient would be full of subnormal factors
// once a model is sure of itself.
struct CrossEntropy {
  int64_t ignore_index;
  Reduction reduction;
  TG_ATTRIBUTES(ignore_index, reduction);
  enum In { kLogits, kLabels };
  enum Out { kLoss, kStatistics };
  static constexpr Traits kTraits{"cross_entropy", OnGpu | CpuHalves | FlushesSubnormals};
  bool all_indices(Views in, Views, const auto& test) const {
    return test(*in[kLabels], IndexLimits{0, in[kLogits]->shape[1], ignore_index});
  }
  [[noreturn]] static void reject(int64_t label, int64_t classes) {
    fail(Fault::Index, "cross_entropy: label ", label, " is out of range for ", classes,
         " classes; labels run from 0 to ", classes - 1);
  }
};
struct CrossEntropyBackward : CrossEntropy {
  enum In { kDLoss, kLogits, kLabels, kStatistics };
  enum Out { kDLogits };
  static constexpr Traits kTraits{"cross_entropy_backward", CrossEntropy::kTraits.properties};
  bool all_indices(Views in, Views out, const auto& test) const {
    return CrossEntropy::all_indices(in.subspan(kLogits), out, test);
  }
};

// The norms standardise x as (x * unit - mean) * scale + offset, and their statistics are these
// four numbers. The unit is a power of two that keeps the squares in range, and the offset makes up
// for the rounding of the mean.
inline constexpr int kNormStatistics = 4;

// x (rows, n), weight?, bias? -> y, statistics (rows, 4). Without centring it is the RMS norm.
struct LayerNorm {
  double epsilon;
  Flag centres;
  TG_ATTRIBUTES(epsilon, centres);
  enum In { kX, kWeight, kBias };
  enum Out { kY, kStatistics };
  static constexpr Traits kTraits{"layer_norm", OnGpu};
  Rows rows(Views, Views out) const {
    return out[kStatistics]->shape[0] < 2 ? Rows{} : Rows{{kX}, {kY, kStatistics}};
  }
};
// The weight and each output may be null.
struct LayerNormBackward : LayerNorm {
  enum In { kDY, kX, kWeight, kStatistics };
  enum Out { kDX, kDWeight, kDBias };
  static constexpr Traits kTraits{"layer_norm_backward", OnGpu};
  Rows rows(Views in, Views) const {
    if (in[kStatistics]->shape[0] < 2) return {};
    return {.inputs = {kDY, kX, kStatistics}, .outputs = {kDX}, .sums = {kDWeight, kDBias}};
  }
};

// x, weight?, bias? -> y, mean, biased variance, statistics (channels, 4). x and y have their
// channels, axis 1, last in memory.
struct BatchNorm {
  double epsilon;
  TG_ATTRIBUTES(epsilon);
  enum In { kX, kWeight, kBias };
  enum Out { kY, kMean, kVariance, kStatistics };
  static constexpr Traits kTraits{"batch_norm", OnGpu};
};
struct BatchNormBackward : BatchNorm {
  enum In { kDY, kX, kWeight, kStatistics };
  enum Out { kDX, kDWeight, kDBias };
  static constexpr Traits kTraits{"batch_norm_backward", OnGpu};
};

// The images of the next kernels (core/window.h) have their channels last in memory.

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
  TG_ATTRIBUTES(unknown, groups, window.size, window.stride, window.padding, window.dilation);
  enum In { kLeft, kRight, kAddend, kEpilogueInputs };  // The jit takes them for Matmul's.
  enum Out { kResult, kDBias };
  static constexpr Traits kTraits{"convolution", GpuHalves | FlushesSubnormals,
                                  Pattern::Convolution};
  friend constexpr const char* name_of(Unknown unknown) {
    return std::array{"output", "input", "weight"}[unknown];
  }
  // The operands that are y and the weight, or their gradients.
  const auto& y(const auto& in, const auto& out) const {
    return unknown == Output ? out[kResult] : in[unknown == Input ? kLeft : kRight];
  }
  const auto& weight(const auto& in, const auto& out) const {
    return unknown == Weight ? out[kResult] : in[kRight];
  }
  double flops(Views in, Views out) const {
    return 2 * count_of(y(in, out)) * count_of(weight(in, out)) / double(weight(in, out)->shape[0]);
  }
};

struct Pooling {
  Window window;    // A size of 0 means adaptive: the output's size sets the windows.
  int64_t divisor;  // For averages: a number, or one of these.
  static constexpr int64_t kCountPadding = 0, kCountInside = INT64_MIN;
  TG_ATTRIBUTES(divisor, window.size, window.stride, window.padding, window.dilation);
};
// x -> y, and where in its channel each maximum was, as integers as wide as the floats.
struct MaxPool : Pooling {
  static constexpr Traits kTraits{"max_pool", OnGpu, Pattern::Images};
};
// gradient, positions -> gradient of x.
struct MaxPoolBackward : Pooling {
  static constexpr Traits kTraits{"max_pool_backward", OnGpu, Pattern::Images};
};
// x -> y
struct AveragePool : Pooling {
  static constexpr Traits kTraits{"average_pool", OnGpu, Pattern::Images};
};
// gradient -> gradient of x.
struct AveragePoolBackward : Pooling {
  static constexpr Traits kTraits{"average_pool_backward", OnGpu, Pattern::Images};
};

// q (..., l, e), k (..., s, e), v (..., s, f), mask? (..., l, s), seed, counter -> y (..., l, f),
// statistics (..., l, 2). Only the last axes of q, k, v and y must be contiguous. The mask is bool
// or added, with any strides. Dropout keeps what a Bernoulli draw of shape (..., l, s) would.
struct Attention {
  double scale, dropout;
  Flag is_causal;
  TG_ATTRIBUTES(scale, dropout, is_causal);
  enum In { kQ, kK, kV, kMask, kSeed, kCounter };
  enum Out { kY, kStatistics };
  static constexpr Traits kTraits{"attention", GpuHalves | FlushesSubnormals};
  double flops(Views in, Views) const { return 4 * count_of(in[kQ]) * rows_in(in[kK]); }
  // Dropout's draws are numbered through the whole batch.
  Rows rows(Views in, Views) const {
    return dropout > 0 || in[kQ]->ndim() < 3 ? Rows{}
                                             : Rows{{kQ, kK, kV, kMask}, {kY, kStatistics}};
  }
  bool takes_strided_rows(size_t i, bool is_output) const { return !is_output || i != kStatistics; }
};
// Where the backend shares heads, the gradients of k and v may have shorter batch axes, and head i
// then adds into head i % size.
struct AttentionBackward : Attention {
  enum In { kY = kCounter + 1, kStatistics, kDY };
  enum Out { kDQ, kDK, kDV };
  static constexpr Traits kTraits{"attention_backward", Attention::kTraits.properties};
  double flops(Views in, Views) const { return 10 * count_of(in[kQ]) * rows_in(in[kK]); }
  Rows rows(Views in, Views out) const {
    if (dropout > 0 || in[kQ]->ndim() < 3 || out[kDK]->shape[0] != in[kQ]->shape[0]) return {};
    return {{kQ, kK, kV, kMask, kY, kStatistics, kDY}, {kDQ, kDK, kDV}};
  }
  bool takes_strided_rows(size_t i, bool is_output) const { return is_output || i != kStatistics; }
};

// input part of the gates (t, b, 4h), h0, c0, weight (4h, h) -> hidden states (t, b, h), last cell
// state, activated gates?, cell states?.
struct Lstm {
  enum In { kFromInputs, kH0, kC0, kWeight };
  enum Out { kStates, kLastCell, kGates, kCells };
  static constexpr Traits kTraits{"lstm", OnGpu | FlushesSubnormals};
  double flops(Views in, Views) const {
    return 2 * double(in[0]->shape.first(2).product()) * count_of(in[kWeight]);
  }
};
struct LstmBackward : Lstm {
  enum In { kDStates, kDLastCell, kC0, kWeight, kGates, kCells };
  enum Out { kDFromInputs, kDH0, kDC0 };
  static constexpr Traits kTraits{"lstm_backward", OnGpu | FlushesSubnormals};
};

// (..., n, d), (..., m, d), with any strides -> (..., n, m) Euclidean norms of a - b.
struct Distances {
  enum In { kA, kB };
  static constexpr Traits kTraits{"distances", OnGpu};
  double flops(Views in, Views) const { return 3 * count_of(in[kA]) * rows_in(in[kB]); }
};
// a, b, weights (..., n, m), with any strides -> (..., n, d) sums of chain(weights, a - b) over m.
struct DistancesBackward : Distances {
  enum In { kWeights = kB + 1 };
  static constexpr Traits kTraits{"distances_backward", OnGpu};
};

}  // namespace kernel

using Kernel = std::variant<
    kernel::Map, kernel::Reduce, kernel::ArgReduce, kernel::Scan, kernel::Sort, kernel::Matmul,
    kernel::PackFactor, kernel::Solve, kernel::Gather, kernel::Scatter, kernel::Nonzero,
    kernel::Arange, kernel::Random, kernel::Softmax, kernel::SoftmaxBackward, kernel::CrossEntropy,
    kernel::CrossEntropyBackward, kernel::LayerNorm, kernel::LayerNormBackward, kernel::BatchNorm,
    kernel::BatchNormBackward, kernel::Convolution, kernel::MaxPool, kernel::MaxPoolBackward,
    kernel::AveragePool, kernel::AveragePoolBackward, kernel::Attention, kernel::AttentionBackward,
    kernel::Lstm, kernel::LstmBackward, kernel::Distances, kernel::DistancesBackward>;

template <class... Kinds>
const kernel::Traits& traits_of(const std::variant<Kinds...>& kernel) {
  static constexpr kernel::Traits kTable[] = {Kinds::kTraits...};
  return kTable[kernel.index()];
}

struct Instruction {
  const Kernel& kernel;
  Views inputs, outputs;
};

struct MemoryRange {
  const char* start;
  int64_t bytes;
};

}  // namespace tg
