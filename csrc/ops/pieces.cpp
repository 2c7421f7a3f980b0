#include "ops/pieces.h"

#include "autograd/apply.h"
#include "core/loop_nest.h"
#include "core/submit.h"
#include "ops/arrange.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

// Enough elements for all threads, and few enough for their terms to stay in the cache.
constexpr int64_t kPiece = 1 << 20;
// Halving a shorter reduction would make partial results that rival the terms in size.
constexpr int64_t kShortestHalved = 1024;

}  // namespace

Tensor reduce_in_pieces(Inputs operands, AxisSet axes, const Elementwise& join,
                        const std::function<Tensor(Inputs)>& reduce) {
  const Tensor& x = operands[0];
  // A GPU prefers few launches, and an export needs the same instructions at every size.
  if (x.numel() <= kPiece || !x.backend().capabilities.works_in_cache || observer)
    return reduce(operands);
  const bool is_long = reduced_count(x.shape(), axes) >= kShortestHalved;
  const Dims order = memory_order(x.view());
  const int axis = int(*std::ranges::find_if(order, [&](int64_t axis) {
    return x.size(int(axis)) > 1 && (is_long || !contains(axes, int(axis)));
  }));
  const auto of_range = [&](int64_t start, int64_t length) {
    Tensors parts;
    for (const Tensor& whole : operands) {
      // An alias without the mark of a hidden layout can be narrowed where it lies.
      parts.push_back(!whole || whole.is_number()
                          ? whole
                          : narrow(needed_gradients({whole}) ? whole : Tensor(whole.view()), axis,
                                   start, length));
    }
    return reduce_in_pieces(parts, axes, join, reduce);
  };
  const int64_t half = x.size(axis) / 2;
  const Tensor first = of_range(0, half), second = of_range(half, x.size(axis) - half);
  return contains(axes, axis) ? join(first, second) : cat({first, second}, axis);
}

}  // namespace tg::ops
