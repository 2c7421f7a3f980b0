#include "ops/statistics.h"

#include "autograd/apply.h"
#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/losses.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

using enum Typing;
using enum Exposure;

// In these, `where` stops the gradient at the point that has no finite slope.
const Elementwise guarded_sqrt{{"norm", "input", Float, "", Internal},
                               [](Expr x) { return where(eq(x, 0), 0, sqrt(x)); }};
const Elementwise guarded_log_plus{
    {"logsumexp", "input, shift", Float, "", Internal},
    [](Expr x, Expr shift) { return where(eq(x, 0), -kInfinity, log(x)) + shift; }};

const Elementwise shifted_exp{{"logsumexp", "input, shift", Float, "", Internal},
                              [](Expr x, Expr shift) { return exp(x - shift); }};

const Elementwise scaled_gap{
    {"var", "input, mean, factor", Float, "", Internal},
    [](Expr x, Expr mean, Expr factor) { return chain(factor, x - mean); }};

// Inputs: x, and its mean. The gaps from the mean add up to 0, so no gradient flows to it.
struct Variance {
  static constexpr const char* name = "var";
  Axes axes;
  bool keepdim;
  double divisor;

  Tensor forward(Inputs inputs) const {
    const GradMode mode(false);
    return sum(squared_error.run(inputs), axes, keepdim) / divisor;
  }
  Keep keeps(Bits) const { return {0b11}; }
  void backward(Backward& pass) const {
    const Tensor x = pass.input(0), centre = pass.input(1);
    const Tensor factor = reshape(pass.grad(), centre.shape()) * (2 / divisor);
    pass.give(0, scaled_gap(x, grad_enabled ? mean(x, axes, true) : centre, factor));
  }
};

// Half floats would overflow in the squares.
Tensor widened(const char* op, const Tensor& x) {
  return to(x, compute_type(common_float_type(op, {x})));
}

}  // namespace

std::pair<Tensor, Tensor> var_mean(const Tensor& x, const Axes& axes, double correction,
                                   bool keepdim) {
  const Tensor wide = widened("var", x);
  const double count = double(reduced_count(x.shape(), reduced_axes("var", x, axes)));
  const Tensor centre = mean(wide, axes, true);
  // A copy, because the caller may change the mean before backward() reads it.
  const Tensor spread = apply(Variance{axes, keepdim, std::max(count - correction, 0.0)},
                              {wide, requires_grad(wide) ? clone(alias(centre)) : centre});
  return {to(spread, x.dtype()), to(keepdim ? centre : reshape(centre, spread.shape()), x.dtype())};
}

Tensor root_of_sum(const Tensor& x) { return guarded_sqrt(x); }

const Elementwise guarded_power{
    {"norm", "input, p", Float, "", Internal},
    [](Expr x, Expr p) { return where(eq(x, 0), where(p < 0, kInfinity, 0), pow(abs(x), p)); }};

Tensor norm(const Tensor& given, double p, const Axes& axes, bool keepdim) {
  const Tensor x = widened("norm", given);
  const auto total = [&](const Tensor& terms) { return sum(terms, axes, keepdim, x.dtype()); };
  const Tensor result = p == 2            ? guarded_sqrt(sum_of_squares(x, axes, keepdim))
                        : p == 1          ? total(abs(x))
                        : p == 0          ? total(abs(sign(x)) + isnan(x))
                        : p == kInfinity  ? amax(abs(x), axes, keepdim)
                        : p == -kInfinity ? amin(abs(x), axes, keepdim)
                                          : guarded_power(total(guarded_power(x, p)), 1 / p);
  return to(result, given.dtype());
}

Tensor total_norm(Inputs tensors, double p) {
  Tensors norms;
  for (const Tensor& tensor : tensors) {
    if (tensor.numel() > 0) norms.push_back(norm(tensor, p, {}, false));
  }
  if (norms.empty()) return zeros({}, default_float, cpu_backend());
  return norm(stack(norms, 0), p, {}, false);
}

Tensor logsumexp(const Tensor& given, const Axes& axes, bool keepdim) {
  const DType dtype = is_float(given.dtype()) ? given.dtype() : default_float;
  const Tensor x = to(given, compute_type(dtype));
  const bool is_empty = reduced_count(x.shape(), reduced_axes("logsumexp", x, axes)) == 0;
  const Tensor largest = (is_empty ? sum(alias(x), axes, true) : amax(alias(x), axes, true));
  const Tensor shift = where(isinf(largest), 0, largest);
  const Tensor total = sum(shifted_exp(x, shift), axes, keepdim);
  return to(guarded_log_plus(total, reshape(shift, total.shape())), dtype);
}

}  // namespace tg::ops
