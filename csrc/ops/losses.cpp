// The elementwise parts of losses. nn.functional checks their shapes and reduces them.
#include "ops/elementwise.h"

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

}  // namespace tg::ops
