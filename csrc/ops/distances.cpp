#include "ops/distances.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/folding.h"
#include "ops/index.h"
#include "ops/order.h"
#include "ops/statistics.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

Dims batch_of(const Tensor& x) { return x.shape().first(x.ndim() - 2); }

// Calls `measure` on a few rows at a time, as (..., rows, 1, d) and (..., 1, m, d). Both have
// equally many axes.
template <class Measure>
Tensor for_all_pairs(const Tensor& a, const Tensor& b, const Measure& measure) {
  // An exported file takes the same steps at every size.
  if (is_exporting()) return measure(unsqueeze(a, -2), unsqueeze(b, -3));
  constexpr int64_t kGapsAtOnce = 1 << 17;
  const Dims batch = broadcast_shapes("cdist", batch_of(a), batch_of(b));
  const int64_t row_gaps = std::max<int64_t>(batch.product() * b.size(-2) * b.size(-1), 1);
  Tensors parts;
  // Where b is broadcast, even one row of each matrix makes more gaps than b has elements.
  for (int axis = 0; row_gaps > kGapsAtOnce && axis < batch.size(); ++axis) {
    if (b.size(axis) == batch[axis]) continue;
    for (const Tensor& part :
         split(a, std::max<int64_t>(kGapsAtOnce * batch[axis] / row_gaps, 1), axis))
      parts.push_back(for_all_pairs(part, b, measure));
    return cat(parts, axis);
  }
  const int64_t rows = std::max<int64_t>(kGapsAtOnce / row_gaps, 1);
  const Tensor others = unsqueeze(b, -3);
  for (const Tensor& part : split(unsqueeze(a, -2), rows, -3))
    parts.push_back(measure(part, others));
  return cat(parts, -2);
}

// The p-norm of the differences along the last axis. The graph keeps none of them.
Tensor norm_of_gaps(const Tensor& a, const Tensor& b, double p) {
  const Dims last{-1};
  if (p == 1 || a.size(-1) == 0) return sum(absolute_gap(a, b), last);
  if (p == 0) return sum(sign(absolute_gap(a, b)), last);
  if (p != kInfinity) return power_norm(a, b, p, last, false);
  const Tensor widest = argmax(absolute_gap(alias(a), alias(b)), -1, true);
  return squeeze(absolute_gap(take_along_dim(a, widest, -1), take_along_dim(b, widest, -1)), last);
}

// Inputs: a and b, of one dtype and batch shape.
struct Distances {
  static constexpr const char* name = "cdist";

  Kernel kernel() const { return kernel::Distances{}; }
  Tensor decompose(Inputs inputs) const {
    return for_all_pairs(inputs[0], inputs[1], [](const Tensor& a, const Tensor& b) {
      return euclidean_norm(a - b, Dims{-1}, false);
    });
  }

  Tensor forward(Inputs inputs) const {
    const Tensor &a = inputs[0], &b = inputs[1];
    Tensor result = a.new_empty(a.shape().with(a.ndim() - 1, b.size(-2)));
    submit(kernel(), {a, b}, {result});
    return result;
  }
  Keep keeps(Bits) const { return {0, 1}; }
  void backward(Backward& pass) const {
    const Tensor weights = over_norm(pass.grad(), pass.output());
    for (int i = 0; i < 2; ++i) {
      if (!pass.needs(i)) continue;
      Tensor own = pass.input(i), other = pass.input(1 - i),
             pairs(i ? weights.view().transposed() : weights.view());
      const Dims batch = pass.unexpanded_shape(i).first(own.ndim() - 2);
      // A broadcast side meets the rows of all the other's matrices as one list.
      if (batch != batch_of(own) && own.numel() > pairs.numel() + other.numel()) {
        own = own.restrided(batch + own.shape().from(batch.size()), own.strides());
        other = Folding(other, 0, batch).folded();
        pairs = Folding(pairs, 1, batch).folded();
      }
      const Tensor gradient = own.new_empty(own.shape());
      submit(kernel::DistancesBackward{}, {own, other, pairs}, {gradient});
      pass.give_unexpanded(i, gradient);
    }
  }
};

}  // namespace

Tensor cdist(const Tensor& given_a, const Tensor& given_b, double p) {
  const char* op = "cdist";
  if (given_a.ndim() < 2 || given_b.ndim() < 2 || given_a.size(-1) != given_b.size(-1) ||
      !(p >= 0)) {
    fail(Fault::Shape, op, ": needs shapes (..., n, d) and (..., m, d) and p >= 0, got ",
         given_a.shape(), ", ", given_b.shape(), " and ", p);
  }
  const DType dtype = common_float_type(op, {given_a, given_b});
  const Dims batch = broadcast_shapes(op, batch_of(given_a), batch_of(given_b));
  // Half floats would overflow in the powers.
  const auto prepared = [&](const Tensor& x) {
    const Tensor wide = to_operand_type(x, compute_type(dtype));
    const Dims shape = p == 2 ? batch + x.shape().from(x.ndim() - 2)
                              : Dims::filled(batch.size() + 2 - x.ndim(), 1) + x.shape();
    return x.shape() == shape ? wide : expand(wide, shape);
  };
  const Tensor a = prepared(given_a), b = prepared(given_b);
  if (p == 2) return to(apply(Distances{}, {a, b}), dtype);
  const auto measure = [p](const Tensor& a, const Tensor& b) { return norm_of_gaps(a, b, p); };
  return to(for_all_pairs(a, b, measure), dtype);
}

}  // namespace tg::ops
