// Arithmetic, rounding and clamping. Each op is its formula, then its derivative: g is the gradient
// of the result y.
#include <cmath>

#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/map.h"
#include "ops/reduce.h"

namespace tg::ops {

using enum Typing;
using enum Exposure;

// g * slope, except that a gradient of exactly 0 stays 0 where the slope is infinite or NaN. So the
// branch that `where` did not take cannot poison a gradient. Its own derivative is a product's.
const Elementwise chain{
    {"chain", "g, slope", Float, "", Internal},
    Opcode::Chain,
    [](Expr g, Expr a, Expr slope, Expr) { return Exprs{chain(g, slope), chain(g, a)}; }};

// The same for g / divisor, where 1 / divisor alone could overflow.
const Elementwise chain_over{{"chain", "g, divisor", Float, "", Internal},
                             [](Expr g, Expr divisor) { return where(g, g / divisor, 0); },
                             [](Expr g, Expr, Expr divisor, Expr y) {
                               return Exprs{chain_over(g, divisor),
                                            chain(g, chain_over(-y, divisor))};
                             }};

const Elementwise add{{"add", "input, other", Any, "", Internal},
                      Opcode::Add,
                      [](Expr g, Expr, Expr, Expr) { return Exprs{g, g}; }};

const Elementwise sub{{"sub", "input, other", Numeric, "", Internal},
                      Opcode::Sub,
                      [](Expr g, Expr, Expr, Expr) { return Exprs{g, -g}; }};

const Elementwise add_scaled{{"add", "input, other, alpha", Any, "", Internal},
                             [](Expr a, Expr b, Expr alpha) { return a + b * alpha; }};

const Elementwise sub_scaled{{"sub", "input, other, alpha", Numeric, "", Internal},
                             [](Expr a, Expr b, Expr alpha) { return a - b * alpha; }};

const Elementwise mul{{"mul", "input, other", Any, "input * other."},
                      Opcode::Mul,
                      [](Expr g, Expr a, Expr b, Expr) { return Exprs{chain(g, b), chain(g, a)}; }};

const Elementwise div{
    {"div", "input, other", Float, "", Internal}, Opcode::Div, [](Expr g, Expr a, Expr b, Expr) {
      return Exprs{chain_over(g, b), chain(g, -(a / b) / b)};
    }};

const Elementwise neg{
    {"neg", "input", Numeric, "-input."}, Opcode::Neg, [](Expr g, Expr, Expr) { return -g; }};

const Elementwise abs{{"abs", "input", Any, "The absolute value."},
                      Opcode::Abs,
                      [](Expr g, Expr x, Expr) { return where(eq(x, 0), 0, g * sign(x)); }};

const Elementwise absolute_gap{{"abs", "input, other", Float, "", Internal},
                               [](Expr a, Expr b) { return abs(a - b); }};

const Elementwise sign{{"sign", "input", Any, "-1, 0 or 1."},
                       [](Expr x) { return (x > 0) - (x < 0); }};

const Elementwise square{{"square", "input", Any, "input ** 2."},
                         [](Expr x) { return x * x; },
                         [](Expr g, Expr x, Expr) { return chain(g, x + x); }};

const Elementwise reciprocal{{"reciprocal", "input", Float, "1 / input."},
                             [](Expr x) { return 1 / x; },
                             [](Expr g, Expr, Expr y) { return chain(g, -(y * y)); }};

const Elementwise pow{{"pow", "input, exponent", Any, "", Internal},
                      Opcode::Pow,
                      [](Expr g, Expr base, Expr e, Expr y) {
                        const Expr is_flat = eq(base, 0) * (e >= 0);
                        return Exprs{chain(g, chain(e, pow(base, e - 1))),
                                     chain(g, y * log(where(is_flat, 1, base)))};
                      }};

const Elementwise lerp{{"lerp", "input, end, weight", Float, "input + weight * (end - input)."},
                       [](Expr a, Expr b, Expr w) {
                         // From the nearer side, so that the weights 0 and 1 give the two ends
                         // exactly. If the gap is not finite, each end counts by its weight.
                         const Expr gap = b - a,
                                    from_nearer = where(w < 0.5, a, b) + (w - (w >= 0.5)) * gap;
                         return where(gap - gap, chain(1 - w, a) + chain(w, b), from_nearer);
                       },
                       [](Expr g, Expr a, Expr b, Expr w, Expr) {
                         return Exprs{chain(g, 1 - w), chain(g, w), chain(g, b - a)};
                       }};

const Elementwise addcmul{
    {"addcmul", "input, tensor1, tensor2, value=1", Numeric, "input + value * tensor1 * tensor2."},
    [](Expr x, Expr a, Expr b, Expr value) { return x + value * a * b; }};

const Elementwise addcdiv{
    {"addcdiv", "input, tensor1, tensor2, value=1", Float, "input + value * tensor1 / tensor2."},
    [](Expr x, Expr a, Expr b, Expr value) { return x + value * (a / b); }};

// Rounding has no slope anywhere.
const Elementwise floor{{"floor", "input", Numeric, "Rounds down."}, Opcode::Floor};
const Elementwise ceil{{"ceil", "input", Numeric, "Rounds up."}, Opcode::Ceil};
const Elementwise trunc{{"trunc", "input", Numeric, "Rounds towards zero."}, Opcode::Trunc};
const Elementwise round{{"round", "input", Numeric, "", Internal}, Opcode::Round};
const Elementwise floor_divide{{"floor_divide", "input, other", Numeric, "", Internal},
                               Opcode::FloorDiv};
const Elementwise trunc_divide{{"div", "input, other", Numeric, "", Internal}, Opcode::TruncDiv};

const Elementwise round_to_decimals{{"round", "input, scale", Float, "", Internal},
                                    [](Expr x, Expr scale) { return round(x * scale) / scale; }};
const Elementwise round_to_tens{{"round", "input, scale", Float, "", Internal},
                                [](Expr x, Expr scale) { return round(x / scale) * scale; }};

const Elementwise frac{{"frac", "input", Float, "The fractional part, with the sign of input."},
                       [](Expr x) { return x - trunc(x); }};

const Elementwise remainder{
    {"remainder", "input, other", Numeric, "", Internal},
    Opcode::Remainder,
    [](Expr g, Expr a, Expr b, Expr) { return Exprs{g, chain(g, -floor_divide(a, b))}; }};

const Elementwise fmod{
    {"fmod", "input, other", Numeric, "", Internal},
    Opcode::Fmod,
    [](Expr g, Expr a, Expr b, Expr) { return Exprs{g, chain(g, -trunc_divide(a, b))}; }};

// The share of g that goes to a in maximum(a, b). A tie splits it.
static Expr share_of_larger(Expr g, Expr a, Expr b) {
  return where(a < b, 0, where(eq(a, b), 0.5 * g, g));
}

const Elementwise maximum{{"maximum", "input, other", Any, "The larger of each pair; NaN wins."},
                          Opcode::Max,
                          [](Expr g, Expr a, Expr b, Expr) {
                            return Exprs{share_of_larger(g, a, b), share_of_larger(g, b, a)};
                          }};

const Elementwise minimum{{"minimum", "input, other", Any, "The smaller of each pair; NaN wins."},
                          Opcode::Min,
                          [](Expr g, Expr a, Expr b, Expr) {
                            return Exprs{share_of_larger(g, b, a), share_of_larger(g, a, b)};
                          }};

const Elementwise clamp_min{{"clamp_min", "input, min", Any, "Raises values below min to min."},
                            [](Expr x, Expr min) { return maximum(x, min); },
                            [](Expr g, Expr x, Expr min, Expr) {
                              return Exprs{where(x >= min, g, 0), where(x < min, g, 0)};
                            }};

const Elementwise clamp_max{{"clamp_max", "input, max", Any, "Lowers values above max to max."},
                            [](Expr x, Expr max) { return minimum(x, max); },
                            [](Expr g, Expr x, Expr max, Expr) {
                              return Exprs{where(x <= max, g, 0), where(x > max, g, 0)};
                            }};

const Elementwise clamp{
    {"clamp", "input, min, max", Any, "", Internal},
    [](Expr x, Expr min, Expr max) { return clamp_max(clamp_min(x, min), max); }};

namespace {

const Elementwise first_power{
    {"pow", "input", Any, "", Internal}, Opcode::Copy, [](Expr g, Expr, Expr) { return g; }};

const Elementwise zeroth_power{{"pow", "input", Any, "", Internal},
                               [](Expr x) { return maximum(eq(x, 0), 1); }};

const Elementwise cube{{"pow", "input", Any, "", Internal},
                       [](Expr x) { return x * x * x; },
                       [](Expr g, Expr x, Expr) { return chain(g, 3 * square(x)); }};

const Elementwise fourth_power{{"pow", "input", Any, "", Internal},
                               [](Expr x) { return square(square(x)); }};

const Elementwise inverse_square{{"pow", "input", Float, "", Internal},
                                 [](Expr x) { return square(1 / x); }};

Call division(const Elementwise& op, const Operand& a, const Operand& b) {
  if (!is_float(promoted_type({a, b})) && a.numel() > 0 && !all_true(b)) {
    fail(Fault::ZeroDivision, op.declared.name, ": integer division by zero");
  }
  return {op, {a, b}};
}

}  // namespace

Call add_call(const Operand& a, const Operand& b, const std::optional<Operand>& alpha) {
  return alpha ? Call{add_scaled, {a, b, *alpha}} : Call{add, {a, b}};
}

Call sub_call(const Operand& a, const Operand& b, const std::optional<Operand>& alpha) {
  return alpha ? Call{sub_scaled, {a, b, *alpha}} : Call{sub, {a, b}};
}

Call div_call(const Operand& a, const Operand& b, std::optional<std::string_view> rounding_mode) {
  if (!rounding_mode) return {div, {a, b}};
  if (rounding_mode != "floor" && rounding_mode != "trunc") {
    fail(Fault::Value, "div: rounding_mode must be None, 'floor' or 'trunc', got '", *rounding_mode,
         "'");
  }
  return division(rounding_mode == "floor" ? floor_divide : trunc_divide, a, b);
}

Call floor_divide_call(const Operand& a, const Operand& b) { return division(floor_divide, a, b); }
Call remainder_call(const Operand& a, const Operand& b) { return division(remainder, a, b); }
Call fmod_call(const Operand& a, const Operand& b) { return division(fmod, a, b); }

const Elementwise* op_for_power(double exponent) {
  const std::pair<double, const Elementwise*> kShortcuts[] = {
      {2, &square},       {0.5, &sqrt},          {-0.5, &rsqrt},
      {3, &cube},         {-1, &reciprocal},     {1, &first_power},
      {4, &fourth_power}, {-2, &inverse_square}, {0, &zeroth_power}};
  for (const auto& [power, op] : kShortcuts) {
    if (power == exponent) return op;
  }
  return nullptr;
}

Call pow_call(const Operand& base, const Operand& exponent) {
  if (exponent.is_number()) {
    const DType dtype = promoted_type({base, exponent});
    if (!is_float(dtype) && exponent.view().number() < 0) {
      fail(Fault::Shape, "pow: cannot raise integers to a negative integer power; use .float()");
    }
    const Elementwise* shortcut = op_for_power(exponent.view().number());
    if (shortcut && dtype == base.dtype() && !base.is_number()) return {*shortcut, {base}};
  }
  return {pow, {base, exponent}, base.is_number()};
}

Call round_call(const Tensor& x, int64_t decimals) {
  if (decimals == 0 || (decimals > 0 && !is_float(x.dtype()))) return {round, {x}};
  const Operand scale = std::pow(10.0, std::abs(double(decimals)));
  return {decimals > 0 ? round_to_decimals : round_to_tens, {x, scale}};
}

Call clamp_call(const Tensor& x, const std::optional<Operand>& min,
                const std::optional<Operand>& max) {
  if (is_integer(x.dtype())) {  // The result could not hold such a bound.
    if (min && min->is_number() && min->dtype() == DType::Int64 && min->view().integer > 0)
      as_element("clamp", *min, x.dtype());
    if (max && max->is_number() && max->dtype() == DType::Int64 && max->view().integer < 0)
      as_element("clamp", *max, x.dtype());
  }
  if (min && max) return {clamp, {x, *min, *max}};
  if (!min && !max) fail(Fault::Shape, "clamp: give min, max or both");
  return min ? Call{clamp_min, {x, *min}} : Call{clamp_max, {x, *max}};
}

}  // namespace tg::ops
