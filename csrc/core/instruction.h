// The kernel families: everything that a backend must be able to run.
//
// Each struct holds a kernel's attributes, and its comment gives inputs -> outputs. An input marked
// ? may be null. Views have any strides unless said. Outputs never overlap inputs, except that a
// map may write an element over the one that it read.
#pragma once

#include <span>
#include <variant>

#include "core/program.h"
#include "core/view.h"

namespace tg {
namespace kernel {

// The program's inputs, of any dtypes and broadcast -> its outputs, all of one shape.
struct Map {
  const Program* program;
  DType compute;
};

enum class Reducer : uint8_t { Sum, Mean, Product, Max, Min };

// x -> x's shape without `axes`, or with size 1 there; contiguous.
struct Reduce {
  Reducer reducer;
  AxisSet axes;
};

// x -> int64 position of the first extreme (or NaN) along the last axis; contiguous.
struct ArgReduce {
  bool largest;
};

// x -> running sums or products along the last axis.
struct Scan {
  Reducer reducer;
};

// x -> the first values in order along the last axis, and their positions. Stable; NaN is largest.
struct Sort {
  bool descending;
};

// a (..., m, k), b (..., k, n), addend?, epilogue inputs -> (..., m, n); all broadcast.
// The addend may be the output. The epilogue's first input is a @ b + addend.
struct Matmul {
  const Program* epilogue = nullptr;
};

// source (n indexed axes, rest), n indices? of one shape -> (that shape, rest).
// A null j-th index stands for each element's own position along axis j.
struct Gather {
  const char* op;
  bool wraps_negatives;
};

// values (index shape, rest), indices as for Gather -> updates (n indexed axes, rest) in order.
// Every index is checked before the first write.
struct Scatter : Gather {
  bool adds;
};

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

// x -> softmax over the last axis, or its logarithm.
struct Softmax {
  bool log;
};
// gradient, y -> gradient of x.
struct SoftmaxBackward : Softmax {};

enum class Reduction : uint8_t { None, Sum, Mean };

// logits (n, c), int64 labels (n) -> loss, statistics (n, 2).
struct CrossEntropy {
  int64_t ignore_index;
  Reduction reduction;
};
// gradient, logits, labels, statistics -> gradient of the logits.
struct CrossEntropyBackward : CrossEntropy {};

}  // namespace kernel

using Kernel =
    std::variant<kernel::Map, kernel::Reduce, kernel::ArgReduce, kernel::Scan, kernel::Sort,
                 kernel::Matmul, kernel::Gather, kernel::Scatter, kernel::Nonzero, kernel::Arange,
                 kernel::Random, kernel::Softmax, kernel::SoftmaxBackward, kernel::CrossEntropy,
                 kernel::CrossEntropyBackward>;

using Views = std::span<const View* const>;

struct Instruction {
  const Kernel& kernel;
  Views inputs, outputs;
};

}  // namespace tg
