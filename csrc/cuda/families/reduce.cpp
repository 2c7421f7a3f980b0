// Reductions, scans and sorts.
#include "cuda/run.h"

namespace tg::cuda {
namespace {

using kernel::Reducer;

constexpr int64_t kEnoughBlocks = 1024, kLargestTotalBytes = 16;

int64_t power_of_two(int64_t at_least, int64_t at_most) {
  return int64_t(std::bit_ceil(uint64_t(std::clamp<int64_t>(at_least, 1, at_most))));
}

int64_t finest_stride(const LoopNest& nest) {
  return nest.depth() && nest.strides[0].back() ? std::abs(nest.strides[0].back()) : INT64_MAX;
}

void run_reducer(Gpu& gpu, const std::string& reducer, AxisSet axes, const Formula& formula,
                 Arrays inputs, Arrays outputs) {
  const Array& leader = inputs[0];
  Dims kept_axes, reduced_axes;
  for (int axis = 0; axis < leader.ndim(); ++axis) {
    if (!contains(axes, axis)) kept_axes.push_back(axis);
  }
  for (int64_t axis : memory_order(leader)) {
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
                         width, runs_along_results, parts, partials);
  launch(gpu, name, blocks * parts, Arguments(fields, false));
  if (parts > 1) launch(gpu, name, blocks, Arguments(fields, true));
}

LoopNest lines_of(Arrays arrays) {
  return loops_over(arrays[0].shape, identity_order(arrays[0].ndim() - 1), arrays);
}

}  // namespace

std::string reducer_type(Reducer reducer, DType dtype) {
  const char* wide = is_float(dtype) ? "double" : "i64";
  if (reducer == Reducer::Sum) return instance("Sum", wide);
  if (reducer == Reducer::Mean) return instance("Mean", wide);
  if (reducer == Reducer::Product) return instance("Product", wide);
  return instance("Extreme", is_float(dtype) ? type_of(compute_type(dtype)) : wide,
                  reducer == Reducer::Max ? "true" : "false");
}

void reduce(Gpu& gpu, Reducer reducer, AxisSet axes, const Formula& formula, Arrays inputs,
            Arrays outputs) {
  run_reducer(gpu, reducer_type(reducer, outputs[0].dtype), axes, formula, inputs, outputs);
}

template <>
void run(Gpu& gpu, const kernel::Reduce& attributes, Arrays inputs, Arrays outputs) {
  const DType dtype = outputs[0].dtype,
              compute = is_float(dtype) ? compute_type(dtype) : DType::Int64;
  reduce(gpu, attributes.reducer, attributes.axes, {"Copy", compute}, inputs, outputs);
}

template <>
void run(Gpu& gpu, const kernel::ArgReduce& attributes, Arrays inputs, Arrays outputs) {
  const Array& x = inputs[0];
  const DType compute = is_float(x.dtype) ? compute_type(x.dtype) : DType::Int64;
  run_reducer(gpu, instance("Position", type_of(compute), attributes.largest ? "true" : "false"),
              AxisSet{1} << (x.ndim() - 1), {"Copy", compute}, inputs, outputs);
}

template <>
void run(Gpu& gpu, const kernel::Scan& attributes, Arrays inputs, Arrays outputs) {
  constexpr int64_t kSegment = 64;
  const Array &x = inputs[0], &out = outputs[0];
  if (out.numel() == 0) return;
  const LoopNest lines = lines_of({x, out});
  const int64_t length = x.size(-1), segments = ceil_div(length, kSegment);
  const Nest nest{lines};
  const auto scan_into = [&](const Array& output, const Array& totals) {
    launch(gpu,
           {"order", instance("Scan", reducer_type(attributes.reducer, out.dtype), type_of(x),
                              type_of(out), nest.depth)},
           blocks_for(lines.count() * segments),
           Arguments(x, output, nest, lines.count(), length, x.strides.back(), out.strides.back(),
                     kSegment, totals.address()));
  };
  Array totals;
  if (segments > 1) {
    totals =
        gpu.scratch({lines.count(), segments}, is_float(out.dtype) ? DType::Float64 : DType::Int64);
    scan_into({}, totals);
    run(gpu, attributes, {totals}, {totals});
  }
  scan_into(out, totals);
}

template <>
void run(Gpu& gpu, const kernel::Sort& attributes, Arrays inputs, Arrays outputs) {
  enum { kStart, kMerge, kFinish };
  constexpr int64_t kFirstRun = 64, kEntryBytes = 16;
  const Array &x = inputs[0], &values = outputs[0], &positions = outputs[1];
  if (values.numel() == 0) return;
  const LoopNest lines = lines_of({x, values, positions});
  const Nest nest{lines};
  const Arguments fields(x, outputs, nest, lines.count(), x.size(-1), values.size(-1),
                         x.strides.back(), values.strides.back(), positions.strides.back(),
                         attributes.descending);
  const char *sorted = gpu.scratch_bytes(x.numel() * kEntryBytes),
             *spare = gpu.scratch_bytes(x.numel() * kEntryBytes);
  const auto run_phase = [&](int phase, int64_t threads, int64_t run_length) {
    launch(gpu, {"order", instance("Sort", type_of(x), nest.depth)}, blocks_for(threads),
           Arguments(fields, phase, run_length, sorted, spare));
    std::swap(sorted, spare);
  };
  run_phase(kStart, x.numel(), kFirstRun);
  for (int64_t length = kFirstRun; length < x.size(-1); length *= 2)
    run_phase(kMerge, x.numel(), length);
  run_phase(kFinish, values.numel(), 0);
}

}  // namespace tg::cuda
