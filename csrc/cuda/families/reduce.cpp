// Reductions.
#include "cuda/run.h"

namespace tg::cuda {
namespace {

using kernel::Reducer;

constexpr int64_t kEnoughBlocks = 1024, kLargestTotalBytes = 24;

int64_t power_of_two(int64_t at_least, int64_t at_most) {
  return int64_t(std::bit_ceil(uint64_t(std::clamp<int64_t>(at_least, 1, at_most))));
}

int64_t finest_stride(const LoopNest& nest) {
  return nest.depth() && nest.strides[0].back() ? std::abs(nest.strides[0].back()) : INT64_MAX;
}

// The type in which the values for a result of this dtype are read.
DType read_type(DType dtype) { return is_float(dtype) ? compute_type(dtype) : DType::Int64; }

// Positions along the reduced axes are counted in `order`.
void run_reducer(Gpu& gpu, const std::string& reducer, const kernel::Reduce& attributes,
                 const Dims& order, const Formula& formula, Arrays inputs, Arrays outputs) {
  const AxisSet axes = attributes.axes;
  const Array& leader = inputs[0];
  Dims kept_axes, reduced_axes;
  for (int axis = 0; axis < leader.ndim(); ++axis) {
    if (!contains(axes, axis)) kept_axes.push_back(axis);
  }
  for (int64_t axis : order) {
    if (contains(axes, int(axis))) reduced_axes.push_back(axis);
  }
  const LoopNest kept = loops_over(leader.shape, kept_axes, inputs),
                 reduced = loops_over(leader.shape, reduced_axes, inputs);
  const int64_t results = kept.count(), length = reduced.count();
  if (results == 0) return;

  // A block is `width` results wide, and its other threads share their length.
  const bool runs_along_results = finest_stride(kept) < finest_stride(reduced);
  int64_t width = kThreads / power_of_two(ceil_div(length, 4), kThreads);
  if (runs_along_results) width = std::max(width, power_of_two(results, 32));
  const int64_t blocks = ceil_div(results, width), for_each_thread = length * width / kThreads;
  const int64_t parts =
      for_each_thread <= 64 ? 1 : std::min(for_each_thread / 16, ceil_div(kEnoughBlocks, blocks));
  const char* partials =
      parts > 1 ? gpu.scratch_bytes(parts * results * outputs.size() * kLargestTotalBytes)
                : nullptr;

  const int depth = Nest::depth_for(std::max(kept.depth(), reduced.depth()));
  const KernelName name{"reduce",
                        instance("Reduce", reducer, formula.type(), type_of(formula.compute),
                                 types_of(inputs), types_of(outputs), depth),
                        formula.program};
  const Arguments fields(inputs, outputs, Nest{kept, depth}, Nest{reduced, depth}, results, length,
                         width, runs_along_results, parts, partials, attributes.divisor(length));
  launch(gpu, name, blocks * parts, Arguments(fields, false));
  if (parts > 1) launch(gpu, name, blocks, Arguments(fields, true));
}

}  // namespace

std::string reducer_type(Reducer reducer, DType dtype) {
  const char* wide = is_float(dtype) ? "double" : "i64";
  if (reducer == Reducer::Sum) return instance("Sum", wide);
  if (reducer == Reducer::Product) return instance("Product", wide);
  return instance("Extreme", type_of(read_type(dtype)), literal(reducer == Reducer::Max));
}

void reduce(Gpu& gpu, const kernel::Reduce& attributes, const Formula& formula, Arrays inputs,
            Arrays outputs) {
  const Reducer reducer = attributes.reducer;
  const bool sums_floats =
      is_float(outputs[0].dtype) && (reducer <= Reducer::Mean || squares(reducer));
  const std::string type =
      sums_floats ? instance(formula.compute == DType::Float64 ? "DoubleSum" : "FloatSum",
                             literal(squares(reducer)), literal(takes_root(reducer)))
                  : reducer_type(reducer, outputs[0].dtype);
  run_reducer(gpu, type, attributes, memory_order(inputs[0]), formula, inputs, outputs);
}

template <>
void run(Gpu& gpu, const kernel::Reduce& attributes, Arrays inputs, Arrays outputs) {
  const DType compute = read_type((squares(attributes.reducer) ? inputs : outputs)[0].dtype);
  reduce(gpu, attributes, {"Copy", compute}, inputs, outputs);
}

template <>
void run(Gpu& gpu, const kernel::ArgReduce& attributes, Arrays inputs, Arrays outputs) {
  const Array& x = inputs[0];
  const DType compute = read_type(x.dtype);
  run_reducer(gpu, instance("Position", type_of(compute), literal(attributes.largest)),
              {Reducer::Max, all_axes(x.ndim()) & ~all_axes(outputs[0].ndim())},
              identity_order(x.ndim()), {"Copy", compute}, inputs, outputs);
}

}  // namespace tg::cuda
