#include "ops/statistics.h"

#include <cmath>

#include "autograd/apply.h"
#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/order.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

using enum Typing;
using enum Exposure;

const Elementwise squared_gap{{"var", "input, mean", Float, "", Internal},
                              [](Expr x, Expr mean) { return square(x - mean); }};

// In these, `where` stops the gradient at the point that has no finite slope.
const Elementwise guarded_sqrt{{"norm", "input", Float, "", Internal},
                               [](Expr x) { return where(eq(x, 0), 0, sqrt(x)); }};
const Elementwise guarded_power{
    {"norm", "input, p", Float, "", Internal},
    [](Expr x, Expr p) { return where(eq(x, 0), where(p < 0, kInfinity, 0), pow(abs(x), p)); }};
const Elementwise absolute_gap{{"cdist", "input, other", Float, "", Internal},
                               [](Expr a, Expr b) { return abs(a - b); }};
const Elementwise powered_gap{{"cdist", "input, other, p", Float, "", Internal},
                              [](Expr a, Expr b, Expr p) { return guarded_power(a - b, p); }};
const Elementwise guarded_log_plus{
    {"logsumexp", "input, shift", Float, "", Internal},
    [](Expr x, Expr shift) { return where(eq(x, 0), -kInfinity, log(x)) + shift; }};

const Elementwise shifted_exp{{"logsumexp", "input, shift", Float, "", Internal},
                              [](Expr x, Expr shift) { return exp(x - shift); }};

// Along the last axis. Each formula takes both sides, so that the graph keeps no differences.
Tensor distances(const Tensor& a, const Tensor& b, double p) {
  const Dims last{-1};
  if (p == 2) return guarded_sqrt(sum(squared_gap(a, b), last));
  if (p == 1 || a.size(-1) == 0) return sum(absolute_gap(a, b), last);
  if (p == 0) return sum(sign(absolute_gap(a, b)), last);
  if (p != kInfinity) return guarded_power(sum(powered_gap(a, b, p), last), 1 / p);
  const Tensor widest = argmax(absolute_gap(alias(a), alias(b)), -1, true);
  return squeeze(absolute_gap(take_along_dim(a, widest, -1), take_along_dim(b, widest, -1)), last);
}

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
    return sum(squared_gap.run(inputs), axes, keepdim) / divisor;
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

Tensor cdist(const Tensor& a, const Tensor& b, double p) {
  if (a.ndim() < 2 || b.ndim() < 2 || a.size(-1) != b.size(-1) || !(p >= 0)) {
    fail(Fault::Shape, "cdist: needs shapes (..., n, d) and (..., m, d) and p >= 0, got ",
         a.shape(), ", ", b.shape(), " and ", p);
  }
  common_float_type("cdist", {a, b});
  // From true differences: |a|^2 + |b|^2 - 2ab loses the small distances. A few rows at a time.
  const int64_t batch =
      broadcast_shapes("cdist", a.shape().first(a.ndim() - 2), b.shape().first(b.ndim() - 2))
          .product();
  const int64_t rows =
      std::max<int64_t>((1 << 17) / std::max<int64_t>(batch * b.size(-2) * b.size(-1), 1), 1);
  const auto with_batch = [&](const Tensor& x) {
    return reshape(x, Dims::filled(std::max(a.ndim(), b.ndim()) - x.ndim(), 1) + x.shape());
  };
  const Tensor others = unsqueeze(with_batch(b), -3);
  Tensors parts;
  for (const Tensor& part : split(unsqueeze(with_batch(a), -2), rows, -3)) {
    parts.push_back(distances(part, others, p));
  }
  return cat(parts, -2);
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

Tensor distinct_values(const Tensor& x) {
  const Tensor sorted = sort(flatten(x), 0, false).values;
  const int64_t pairs = sorted.numel() - 1;
  if (pairs < 1) return sorted;
  const Tensor is_new = sorted.new_empty(sorted.shape(), DType::Bool);
  fill_(select(is_new, 0, 0), true);
  copy_(narrow(is_new, 0, 1, pairs), ne(narrow(sorted, 0, 1, pairs), narrow(sorted, 0, 0, pairs)));
  return masked_select(sorted, is_new);
}

Tensor bincount(const Tensor& x, const OptionalTensor& weights, int64_t min_length) {
  const char* op = "bincount";
  const Tensor values = as_index(op, x);
  if (x.ndim() != 1 || (weights && weights.shape() != x.shape()) || min_length < 0) {
    fail(Fault::Shape, op, ": needs a 1-d input, weights of the same shape and minlength >= 0; ",
         "the input has shape ", x.shape());
  }
  if (x.numel() && item(op, amin(values)).integer < 0)
    fail(Fault::Shape, op, ": a value is negative");
  const int64_t length =
      x.numel() ? std::min(item(op, amax(values)).integer, INT64_MAX - 1) + 1 : 0;
  const DType dtype = !weights                            ? DType::Int64
                      : weights.dtype() == DType::Float32 ? DType::Float32
                                                          : DType::Float64;
  const Tensor counts =
      zeros({std::max(length, min_length)}, weights ? DType::Float64 : dtype, x.backend());
  return to(put_(counts, {op, {0}}, {values}, weights ? Operand(weights) : 1, true), dtype);
}

Tensor histc(const Tensor& given, int64_t bins, double min, double max) {
  const char* op = "histc";
  const Tensor x = flatten(alias(widened(op, given)));
  if (min == max && x.numel() > 0) {
    min = item(op, amin(x)).real;
    max = item(op, amax(x)).real;
  }
  if (min == max) --min, ++max;
  if (bins < 1 || bins == INT64_MAX || !std::isfinite(max - min) || min > max) {
    fail(Fault::Shape, op, ": needs bins > 0 and a finite range, got ", bins, " bins from ", min,
         " to ", max);
  }
  // Values outside the range go to one more bin, which is dropped.
  const Tensor bin = clamp_max(to((x - min) * bins / (max - min), DType::Int64), bins - 1);
  const Tensor counts = bincount(where(logical_and(x >= min, x <= max), bin, bins), {}, bins + 1);
  return to(narrow(counts, 0, 0, bins), given.dtype());
}

}  // namespace tg::ops
