#include "ops/random.h"

#include <bit>
#include <cmath>
#include <random>

#include "autograd/anomaly.h"
#include "autograd/node.h"
#include "core/submit.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/order.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

using kernel::Distribution;

Tensor draw(Distribution distribution, const Dims& shape, const View& a, const View& b, DType dtype,
            Backend& backend, Generator& generator) {
  Tensor result = Tensor::empty(shape_of_draws(shape), dtype, backend);
  const uint64_t first = generator.counter;
  generator.counter += kernel::Random::counters_for(result.numel());
  submit(kernel::Random{distribution},
         {View::of_integer(generator.seed), View::of_integer(first), a, b}, {result});
  for (const Level& level : active_levels) {
    if (level.randomness == Level::Randomness::Different)
      result->view = batched(result.view(), level);
  }
  return result;
}

Tensor draw_floats(const char* op, Distribution distribution, const Dims& shape, double a, double b,
                   DType dtype, Backend& backend, Generator& generator) {
  if (!is_float(dtype))
    fail(Fault::DType, op, ": needs a floating-point dtype, got ", dtype, "; see randint()");
  return to(draw(distribution, shape, View::of_real(a), View::of_real(b), compute_type(dtype),
                 backend, generator),
            dtype);
}

const Elementwise keep_scaled{
    {"dropout", "input, kept, scale", Typing::Float, "", Exposure::Internal},
    [](Expr x, Expr kept, Expr scale) { return where(kept, x * scale, 0); }};

// For each threshold, how many of a row's rising values are at most that: a binary search.
Tensor count_at_most(const Tensor& rising, const Tensor& thresholds) {
  const int64_t length = rising.size(1);
  if (thresholds.size(1) == 1) return sum(rising <= thresholds, Dims{1}, true);
  Tensor count = zeros(thresholds.shape(), DType::Int64, rising.backend());
  for (int64_t step = int64_t(std::bit_floor(uint64_t(length))); step > 0; step /= 2) {
    const Tensor tried = clamp_max(count + step, length);
    count = where(gather(rising, 1, tried - 1) <= thresholds, tried, count);
  }
  return count;
}

// The nearest integer that a float dtype holds, among those not above `value`.
int64_t rounded_down(int64_t value, DType dtype) {
  const uint64_t size = value < 0 ? -uint64_t(value) : value;
  const int lost_bits =
      int(std::bit_width(size)) - std::countr_zero(uint64_t(largest_count(dtype)));
  return value & -(int64_t{1} << std::max(lost_bits, 0));
}

}  // namespace

Dims shape_of_draws(const Dims& shape) {
  Dims samples;
  for (const Level& level : active_levels) {
    if (level.randomness == Level::Randomness::Error) {
      fail(Fault::Runtime, "vmap: the function draws random numbers, as dropout does; pass ",
           "randomness='different' or 'same', or call eval()");
    }
    if (level.randomness == Level::Randomness::Different) samples.push_back(level.size);
  }
  return samples + shape;
}

uint64_t fresh_seed() {
  std::random_device entropy;
  return (uint64_t(entropy()) << 32 | entropy()) >> 1;
}

Generator& default_generator() {
  static Generator generator{fresh_seed()};
  return generator;
}

Tensor uniform(const Dims& shape, double low, double high, DType dtype, Backend& backend,
               Generator& generator) {
  if (!(low <= high) || !std::isfinite(high - low)) {
    fail(Fault::Shape, "uniform: needs a finite range from low to high, got ", low, " and ", high);
  }
  const Tensor result =
      draw_floats("rand", Distribution::Uniform, shape, low, high, dtype, backend, generator);
  return is_half(dtype) ? where(result < high, result, low) : result;  // Rounding can reach `high`.
}

Tensor normal(const Dims& shape, double mean, double deviation, DType dtype, Backend& backend,
              Generator& generator) {
  if (!(deviation >= 0)) fail(Fault::Shape, "normal: std cannot be negative, got ", deviation);
  return draw_floats("randn", Distribution::Normal, shape, mean, deviation, dtype, backend,
                     generator);
}

Tensor normal_around(const Operand& mean, const Operand& deviation, Generator& generator) {
  const GradMode mode(false);
  if (!all_true(deviation >= 0)) fail(Fault::Shape, "normal: std cannot be negative");
  const Tensor model = mean + deviation;
  return add_scaled(mean, normal(model.shape(), 0, 1, model.dtype(), model.backend(), generator),
                    deviation);
}

Tensor randint(const Dims& shape, int64_t low, int64_t high, DType dtype, Backend& backend,
               Generator& generator) {
  if (low >= high) fail(Fault::Shape, "randint: low must be below high, got ", low, " and ", high);
  as_element("randint", low, dtype);
  as_element("randint", high - 1, dtype);
  if (is_float(dtype)) {  // Between ends that the dtype holds, no draw can be rounded out of range.
    const int64_t first = low == INT64_MIN ? low : -rounded_down(-low, dtype),
                  last = rounded_down(high - 1, dtype);
    if (first > last || (dtype == DType::Float16 && (first < -65504 || last > 65504))) {
      fail(Fault::Shape, "randint: ", dtype, " cannot hold the integers from ", low, " to ",
           high - 1, "; use a wider dtype");
    }
    low = first, high = last + 1;
  }
  return to(draw(Distribution::Integer, shape, View::of_integer(low), View::of_integer(high),
                 DType::Int64, backend, generator),
            dtype);
}

Tensor bernoulli(const Dims& shape, const Operand& p, Backend& backend, Generator& generator) {
  const bool is_valid = p.is_number() ? p.view().number() >= 0 && p.view().number() <= 1
                                      : all_true(logical_and(p >= 0, p <= 1));
  if (!is_valid) fail(Fault::Shape, "bernoulli: probabilities must lie between 0 and 1");
  if (!p.is_number()) return uniform(shape, 0, 1, DType::Float64, backend, generator) < p;
  return draw(Distribution::Bernoulli, shape, p.view(), p.view(), DType::Bool, backend, generator);
}

Tensor randperm(int64_t count, DType dtype, Backend& backend, Generator& generator) {
  if (count > 0 && count - 1 > largest_count(dtype))
    fail(Fault::Shape, "randperm: ", dtype, " cannot hold ", count, " different integers");
  const Tensor keys = randint({count}, 0, INT64_MAX, DType::Int64, backend, generator);
  return to(sort(keys, 0, false).indices, dtype);
}

Tensor multinomial(const Tensor& weights, int64_t samples, bool replacement, Generator& generator) {
  const char* op = "multinomial";
  const GradMode mode(false);
  common_float_type(op, {weights});
  if (weights.ndim() < 1 || weights.ndim() > 2 || weights.size(-1) == 0 || samples < 1) {
    fail(Fault::Shape, op, ": needs 1-d or 2-d weights and num_samples > 0, got shape ",
         weights.shape(), " and ", samples);
  }
  const Tensor rows = reshape(weights, {-1, weights.size(-1)});
  const Tensor rising = cumsum(rows, 1, DType::Float64), totals = narrow(rising, 1, -1, 1);
  if (!all_true(logical_and(amin(rows, Dims{1}, true) >= 0,
                            logical_and(totals > 0, totals < kInfinity)))) {
    fail(Fault::Shape, op,
         ": weights must be finite and not negative, with a positive sum in each row");
  }
  const auto noise = [&](const Dims& shape) {
    return uniform(shape, 0, 1, DType::Float64, weights.backend(), generator);
  };
  Tensor chosen;
  if (replacement || samples == 1) {
    chosen = count_at_most(rising, noise({rows.size(0), samples}) * totals);
  } else {
    if (!all_true(sum(rows > 0, Dims{1}) >= samples)) {
      fail(Fault::Shape, op, ": a row has fewer than ", samples,
           " positive weights; pass replacement=True");
    }
    // A race: each item arrives after an exponential time whose rate is its weight.
    const anomaly::Pause weights_may_be_zero;
    chosen = topk(where(rows > 0, log(noise(rows.shape())) / rows, -kInfinity), samples, 1, true)
                 .indices;
  }
  return reshape_result(chosen, weights.shape().with(weights.ndim() - 1, samples));
}

Tensor dropout(const Tensor& x, double p, Generator& generator, int64_t slice_axes) {
  if (!(p >= 0 && p <= 1)) fail(Fault::Value, "dropout: p must lie between 0 and 1, got ", p);
  common_float_type("dropout", {x});
  Dims draws = x.shape();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.ndim() - axis <= slice_axes) draws[axis] = 1;
  }
  return keep_scaled(x, bernoulli(draws, 1 - p, x.backend(), generator), p < 1 ? 1 / (1 - p) : 0);
}

}  // namespace tg::ops
