// The elementwise parts of losses. nn.functional checks their shapes and reduces them.
#include "ops/losses.h"

#include "autograd/apply.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/map.h"
#include "ops/reduce.h"

namespace tg::ops {

using enum Typing;
using enum Exposure;

const Elementwise squared_error{
    {"squared_error", "input, target", Float, "(input - target) ** 2.", Functional},
    [](Expr x, Expr target) { return square(x - target); }};

const Elementwise huber{
    {"huber", "input, target, delta", Float, "Quadratic within delta, linear beyond.", Functional},
    [](Expr x, Expr target, Expr delta) {
      const Expr gap = x - target;
      return where(abs(gap) < delta, 0.5 * square(gap), delta * (abs(gap) - 0.5 * delta));
    }};

// Logarithms stop at -100, so that a certain and wrong prediction has a finite loss.
static Expr log_of(Expr p) { return clamp_min(log(p), -100); }
static Expr log_of_rest(Expr p) { return clamp_min(log1p(-p), -100); }

const Elementwise binary_cross_entropy{
    {"binary_cross_entropy", "input, target", Float, "The loss of a probability.", Functional},
    [](Expr p, Expr target) { return (target - 1) * log_of_rest(p) - target * log_of(p); },
    [](Expr g, Expr p, Expr target, Expr) {
      return Exprs{chain(g, (p - target) / clamp_min(p * (1 - p), 1e-12)),
                   chain(g, log_of_rest(p) - log_of(p))};
    }};

const Elementwise binary_cross_entropy_with_logits{
    {"binary_cross_entropy_with_logits", "input, target", Float, "The loss of a logit.",
     Functional},
    [](Expr x, Expr target) { return chain((x > 0) - target, x) + log1p(exp(-abs(x))); },
    [](Expr g, Expr x, Expr target, Expr) {
      return Exprs{chain(g, sigmoid(x) - target), chain(g, -x)};
    }};

namespace {

const Elementwise scaled_error{
    {"mse_loss", "input, target, g, scale", Float, "", Internal},
    [](Expr x, Expr target, Expr g, Expr scale) { return chain(g * scale, x - target); }};

// A small regression spends much of its step here, so the mean gets no node or kernel of its own
// in the backward pass.
struct MeanSquaredError {
  static constexpr const char* name = "mse_loss";

  Tensor forward(Inputs inputs) const {
    const GradMode mode(false);
    const DType dtype = promoted_type(inputs);
    if (is_full_float(dtype)) return mean_square(sub.run(inputs));
    const DType result = is_float(dtype) ? dtype : default_float;
    const Tensor gaps = empty_like(inputs[0], compute_type(result));
    return to(mean_square(absolute_gap.run_into(gaps, inputs)), result);
  }
  Keep keeps(Bits) const { return {0b11}; }
  void backward(Backward& pass) const {
    const Tensor both[] = {pass.input(0), pass.input(1)};
    for (int i = 0; i < 2; ++i) {
      if (pass.needs(i))
        pass.give(i, scaled_error(both[i], both[1 - i], pass.grad(), 2 / double(both[0].numel())));
    }
  }
};

}  // namespace

Tensor mean_squared_error(const Tensor& x, const Tensor& target) {
  require_same_shape(MeanSquaredError::name, x, target);
  return apply(MeanSquaredError{}, {x, target});
}

void require_same_shape(std::string_view op, const Tensor& x, const Tensor& target) {
  if (x.shape() == target.shape()) return;
  fail(Fault::Shape, op, ": the input has shape ", x.shape(), " but the target has shape ",
       target.shape(), "; broadcasting them would give a wrong loss, so reshape one of them");
}

}  // namespace tg::ops
