#include "ops/statistics.h"

#include <cmath>

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/precision.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

using enum Typing;
using enum Exposure;

// `where` stops the gradient at the point that has no finite slope.
const Elementwise guarded_log_plus{
    {"logsumexp", "input, shift", Float, "", Internal},
    [](Expr x, Expr shift) { return where(eq(x, 0), -kInfinity, log(x)) + shift; }};

const Elementwise shifted_exp{{"logsumexp", "input, shift", Float, "", Internal},
                              [](Expr x, Expr shift) { return exp(x - shift); }};

const Elementwise half_less{{"var", "input, other", Float, "", Internal},
                            [](Expr x, Expr other) { return 0.5 * x - other; }};

// (x - mean) / 2, which cannot overflow. The mean is that of the gaps from the first value, so its
// rounding is small beside the spread, and a constant gives exactly 0.
Tensor half_gaps(const Tensor& x, const Axes& axes) {
  const Dims shape = reduced_shape(x.shape(), reduced_axes("var", x, axes), true);
  const Tensor first = x.numel() ? x.restrided(shape, x.strides()) : new_zeros(x, shape);
  const Tensor gaps = half_less(x, widened(first) * 0.5), centre = mean(gaps, axes, true);
  return requires_grad(gaps) ? gaps - centre : sub.run_in_place({gaps, centre});
}

// The gaps add up to 0, so a first derivative need not go through the mean.
struct Spread {
  static constexpr size_t kResults = 1;
  const char* name;
  bool is_root;
  Axes axes;
  bool keepdim;
  double correction;

  Tensors forward(Inputs inputs) const {
    const GradMode mode(false);
    const Tensor gaps = half_gaps(inputs[0], axes);
    return {is_root ? root_mean_square(gaps, axes, keepdim, correction) * 2
                    : mean_square(gaps, axes, keepdim, correction) * 4,
            gaps};
  }
  Keep keeps(Bits) const { return {1, 0b10u | is_root}; }
  void backward(Backward& pass) const {
    const Tensor x = pass.input(0);
    const AxisSet set = reduced_axes(name, x, axes);
    const Dims shape = reduced_shape(x.shape(), set, true);
    const double divisor = std::max(double(reduced_count(x.shape(), set)) - correction, 0.0);
    pass.give(0,
              gradient_of_squares(reshape(pass.grad(), shape),
                                  grad_enabled ? half_gaps(x, axes) : pass.output(1), divisor / 2,
                                  is_root ? reshape(pass.output(), shape) : Tensor()));
  }
};

Tensor spread_of(const Tensor& x, const Spread& spread) {
  const DType dtype = common_float_type(spread.name, {x});
  reduced_axes(spread.name, x, spread.axes);
  return to(apply(spread, x)[0], dtype);
}

const Elementwise one_unless_ordinary{{"norm", "input", Float, "", Internal},
                                      [](Expr x) { return where(eq(x, 0) + isinf(x), 1, x); }};

const Elementwise scaled_power{{"norm", "input, scale, p", Float, "", Internal},
                               [](Expr x, Expr scale, Expr p) { return pow(x / scale, p); }};

const Elementwise scaled_root{{"norm", "input, scale, power", Float, "", Internal},
                              [](Expr x, Expr scale, Expr power) { return pow(x, power) * scale; }};

const Elementwise scaled_quotient{
    {"normalize", "input, divisor, scale", Float, "", Internal},
    [](Expr x, Expr divisor, Expr scale) { return x / divisor * scale; }};

// The slope of a p-norm by an element that is this share of it; 0 at 0.
const Elementwise power_slope{
    {"norm", "g, share, p", Float, "", Internal}, [](Expr g, Expr share, Expr p) {
      return chain(g, where(share, sign(share) * pow(abs(share), p - 1), 0));
    }};

// Inputs: a and b.
struct PowerNorm {
  static constexpr const char* name = "norm";
  double p;
  Axes axes;
  bool keepdim;

  Tensor forward(Inputs inputs) const {
    const GradMode mode(false);
    const Tensor gaps = absolute_gap.run(inputs);
    // Measured by the gap that counts most, no power is above 1. Small powers need no such help.
    Operand scale = 1.0;
    if (std::abs(p) > 1 && gaps.numel() > 0)
      scale = one_unless_ordinary((p > 0 ? amax : amin)(gaps, axes, true));
    const Tensor total = sum(scaled_power.run_in_place({gaps, scale, Operand(p)}), axes, true);
    return reshape_result(scaled_root.run_in_place({total, scale, Operand(1 / p)}),
                          shape_of(gaps, keepdim));
  }
  Keep keeps(Bits) const { return {0b11, 1}; }
  void backward(Backward& pass) const {
    const Tensor gaps = pass.input(0) - pass.input(1);
    const Dims shape = shape_of(gaps, true);
    const Tensor gradient =
        power_slope(reshape(pass.grad(), shape), over_norm(gaps, reshape(pass.output(), shape)), p);
    if (pass.needs(1)) pass.give(1, -gradient);
    if (pass.needs(0)) pass.give(0, gradient);
  }

  Dims shape_of(const Tensor& gaps, bool keeps_dims) const {
    return reduced_shape(gaps.shape(), reduced_axes(name, gaps, axes), keeps_dims);
  }
};

}  // namespace

Tensor variance(const Tensor& x, const Axes& axes, double correction, bool keepdim) {
  return spread_of(x, {"var", false, axes, keepdim, correction});
}

Tensor standard_deviation(const Tensor& x, const Axes& axes, double correction, bool keepdim) {
  return spread_of(x, {"std", true, axes, keepdim, correction});
}

Tensor standardised(const Tensor& x, const Axes& axes, double epsilon, bool centres) {
  const Tensor gaps = centres ? half_gaps(x, axes) : x;
  return gaps / hypot(root_mean_square(gaps, axes, true), std::sqrt(epsilon) / (centres ? 2 : 1));
}

Tensor power_norm(const Tensor& a, const Operand& b, double p, const Axes& axes, bool keepdim) {
  return apply(PowerNorm{p, axes, keepdim}, {a, b});
}

Tensor norm(const Tensor& x, double p, const Axes& axes, bool keepdim) {
  const DType dtype = common_float_type("norm", {x});
  if (p == 2) return to(euclidean_norm(x, axes, keepdim), dtype);
  if (p == 1) return sum(abs(x), axes, keepdim);
  if (p == 0) return sum(abs(sign(x)) + isnan(x), axes, keepdim);
  if (std::isinf(p)) return (p > 0 ? amax : amin)(abs(x), axes, keepdim);
  return to(power_norm(widened(x), 0, p, axes, keepdim), dtype);
}

Tensor normalize(const Tensor& x, double p, const Axes& axes, double epsilon) {
  common_float_type("normalize", {x});
  const double count = double(reduced_count(x.shape(), reduced_axes("normalize", x, axes)));
  // Without an epsilon, the smallest norms need the room instead. An export's count may be free.
  if (!(p >= 1 && epsilon >= 1e-20) || count < 2 || is_exporting())
    return x / clamp_min(norm(x, p, axes, true), epsilon);
  // In this unit, a power of two, the norm is at most the largest element.
  const double unit = std::exp2(-std::ceil(std::log2(count) / p));
  const Tensor length = p == 2 ? root_mean_square(x, axes, true, count - 1 / (unit * unit))
                               : norm(x * unit, p, axes, true);
  return scaled_quotient(x, clamp_min(length, epsilon * unit), unit);
}

Tensor total_norm(Inputs tensors, double p) {
  Tensors norms;
  for (const Tensor& x : tensors) {
    if (x.numel() == 0) continue;
    common_float_type("norm", {x});
    norms.push_back(p == 2 ? euclidean_norm(x, {}, false, DType::Float64)
                           : norm(std::isinf(p) ? x : to(x, DType::Float64), p, {}, false));
  }
  if (norms.empty()) return zeros({}, DType::Float64, cpu_backend());
  return norm(to(stack(norms, 0), DType::Float64), p, {}, false);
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
