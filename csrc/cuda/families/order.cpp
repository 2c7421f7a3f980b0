// Scans and sorts along the last axis.
#include "cuda/run.h"

namespace tg::cuda {
namespace {

LoopNest lines_of(Arrays arrays) {
  return loops_over(arrays[0].shape, identity_order(arrays[0].ndim() - 1), arrays);
}

}  // namespace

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
  const Arguments fields(inputs, outputs, nest, lines.count(), x.size(-1), values.size(-1),
                         x.strides.back(), values.strides.back(),
                         positions ? positions.strides.back() : 0, attributes.descending);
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
