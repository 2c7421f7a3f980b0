// Comparisons, selection and logic. Inside a formula, true is 1 and false is 0.
#include <cmath>

#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/fill_value.h"

namespace tg::ops {

using enum Typing;
using enum Exposure;

const Elementwise eq{{"eq", "input, other", Comparison, "input == other."}, Opcode::Equal};
const Elementwise ne{{"ne", "input, other", Comparison, "input != other."}, Opcode::NotEqual};
const Elementwise lt{{"lt", "input, other", Comparison, "input < other."}, Opcode::Less};
const Elementwise le{{"le", "input, other", Comparison, "input <= other."}, Opcode::LessEqual};
const Elementwise gt{{"gt", "input, other", Comparison, "input > other."},
                     [](Expr a, Expr b) { return b < a; }};
const Elementwise ge{{"ge", "input, other", Comparison, "input >= other."},
                     [](Expr a, Expr b) { return b <= a; }};

const Elementwise where{{"where", "condition, input, other", Any, "", Internal},
                        Opcode::Where,
                        [](Expr g, Expr condition, Expr, Expr, Expr) {
                          return Exprs{0, where(condition, g, 0), where(condition, 0, g)};
                        }};

const Elementwise isnan{{"isnan", "input", FloatTest, "Whether each element is NaN."},
                        [](Expr x) { return ne(x, x); }};
const Elementwise isinf{{"isinf", "input", FloatTest, "Whether each element is infinite."},
                        [](Expr x) { return eq(abs(x), kInfinity); }};
const Elementwise isfinite{
    {"isfinite", "input", FloatTest, "Whether each element is neither infinite nor NaN."},
    [](Expr x) { return abs(x) < kInfinity; }};

const Elementwise logical_not{{"logical_not", "input", Comparison, "Whether each element is zero."},
                              [](Expr x) { return eq(x, 0); }};
const Elementwise logical_and{
    {"logical_and", "input, other", Comparison, "Whether both are non-zero."},
    [](Expr a, Expr b) { return ne(a, 0) * ne(b, 0); }};
const Elementwise logical_or{
    {"logical_or", "input, other", Comparison, "Whether either is non-zero."},
    [](Expr a, Expr b) { return maximum(ne(a, 0), ne(b, 0)); }};
const Elementwise logical_xor{
    {"logical_xor", "input, other", Comparison, "Whether exactly one is non-zero."},
    [](Expr a, Expr b) { return ne(ne(a, 0), ne(b, 0)); }};

const Elementwise bitwise_and{{"bitwise_and", "input, other", Integer, "input & other."},
                              Opcode::And};
const Elementwise bitwise_or{{"bitwise_or", "input, other", Integer, "input | other."}, Opcode::Or};
const Elementwise bitwise_xor{{"bitwise_xor", "input, other", Integer, "input ^ other."},
                              Opcode::Xor};
const Elementwise shift_left{{"bitwise_left_shift", "input, other", Integer, "input << other."},
                             Opcode::ShiftLeft};
const Elementwise shift_right{{"bitwise_right_shift", "input, other", Integer, "input >> other."},
                              Opcode::ShiftRight};

namespace {

const Elementwise bitwise_not{{"bitwise_not", "input", Integer, "", Internal},
                              [](Expr x) { return bitwise_xor(x, -1); }};

const Elementwise masked_fill{{"masked_fill", "input, mask, value", Any, "", Internal},
                              [](Expr x, Expr mask, Expr value) { return where(mask, value, x); }};

const Elementwise nan_to_num{{"nan_to_num", "input, nan, posinf, neginf", Float, "", Internal},
                             [](Expr x, Expr nan, Expr high, Expr low) {
                               return where(isnan(x), nan,
                                            where(isinf(x), where(x > 0, high, low), x));
                             }};

const Elementwise is_within{{"isclose", "input, other, rtol, atol", FloatTest, "", Internal},
                            [](Expr a, Expr b, Expr rtol, Expr atol) {
                              const Expr gap = abs(a - b);
                              return maximum(eq(a, b),
                                             (gap <= atol + rtol * abs(b)) * (gap < kInfinity));
                            }};

void require_mask(const char* op, const Tensor& mask) {
  if (mask.dtype() != DType::Bool) {
    fail(Fault::DType, op, ": the mask must be bool, got ", mask.dtype(), "; write mask != 0");
  }
}

double largest_finite(DType dtype) {
  return std::ldexp(1 - std::ldexp(1, -traits_of(dtype).digits), traits_of(dtype).range);
}

}  // namespace

Call bitwise_not_call(const Tensor& x) {
  return {x.dtype() == DType::Bool ? logical_not : bitwise_not, {x}};
}

Call nan_to_num_call(const Tensor& x, double nan, std::optional<double> posinf,
                     std::optional<double> neginf) {
  if (!is_float(x.dtype())) return {*op_for_power(1), {x}};
  const double largest = largest_finite(x.dtype());
  return {nan_to_num,
          {x, Operand(nan), Operand(posinf.value_or(largest)), Operand(neginf.value_or(-largest))}};
}

Call masked_fill_call(const Tensor& x, const Tensor& mask, const Operand& value) {
  require_mask("masked_fill", mask);
  check_fill_value("masked_fill", value, x.dtype());
  return {masked_fill, {x, mask, as_element("masked_fill", value, x.dtype())}, true};
}

Call where_call(const Tensor& condition, const Operand& a, const Operand& b) {
  require_mask("where", condition);
  return {where, {condition, a, b}};
}

Tensor isclose(const Tensor& a, const Operand& b, double rtol, double atol, bool equal_nan) {
  if (!(rtol >= 0 && atol >= 0)) fail(Fault::Shape, "isclose: tolerances cannot be negative");
  // Integers are compared in float64. A 0-d operand of that dtype has the kernel convert them.
  const bool are_integers = !is_float(a.dtype()) && (b.is_number() || !is_float(b.dtype()));
  const Tensor close =
      are_integers ? is_within(a, b, full({}, rtol, DType::Float64, a.backend()), atol)
                   : is_within(is_float(a.dtype()) ? a : to(a, DType::Float64), b, rtol, atol);
  return equal_nan ? logical_or(close, logical_and(isnan(a), isnan(b))) : close;
}

}  // namespace tg::ops
