// Distances between all pairs of rows, as reductions of the broadcast (..., n, m, d) differences.
#include "cuda/run.h"

namespace tg::cuda {
namespace {

// Repeats the array along a new axis, which is counted from the end.
Array spread(const Array& x, int from_end, int64_t size) {
  const int axis = x.ndim() + 1 - from_end;
  return x.with(x.restrided(x.shape.inserting(axis, size), x.strides.inserting(axis, 0)));
}

void reduce_pairs(Gpu& gpu, kernel::Reducer reducer, const char* formula, int from_end,
                  Arrays inputs, Arrays outputs) {
  const Array &a = inputs[0], &b = inputs[1];
  ArrayList terms{spread(a, 2, b.size(-2)), spread(b, 3, a.size(-2))};
  if (inputs.size() > 2) terms.push_back(spread(inputs[2], 1, a.size(-1)));
  reduce(gpu, {reducer, AxisSet{1} << (a.ndim() + 1 - from_end)}, {formula, a.dtype}, terms,
         outputs);
}

}  // namespace

template <>
void run(Gpu& gpu, const kernel::Distances&, Arrays inputs, Arrays outputs) {
  reduce_pairs(gpu, kernel::Reducer::Norm, "Gap", 1, inputs, outputs);
}

template <>
void run(Gpu& gpu, const kernel::DistancesBackward&, Arrays inputs, Arrays outputs) {
  reduce_pairs(gpu, kernel::Reducer::Sum, "WeightedGap", 2, inputs, outputs);
}

}  // namespace tg::cuda
