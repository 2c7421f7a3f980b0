// The elementwise ops that other C++ code uses, and the operators. They take tensors or Exprs.
// A new op needs a line here only if C++ calls it.
#pragma once

#include <limits>
#include <optional>

#include "ops/formula.h"

namespace tg::ops {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// arithmetic.cpp
extern const Elementwise add, sub, mul, div, neg, chain, add_scaled, sub_scaled, abs, sign, square,
    reciprocal, pow, floor, ceil, maximum, minimum, clamp, clamp_min, clamp_max, lerp, absolute_gap,
    chain_over;
// comparisons.cpp
extern const Elementwise eq, ne, lt, le, gt, ge, where, isnan, isinf, logical_and, logical_or,
    logical_not, bitwise_and, bitwise_or, bitwise_xor, shift_left, shift_right;
// transcendental.cpp
extern const Elementwise sqrt, rsqrt, hypot, exp, expm1, log, log1p, erfc, sin, cos, sinh, cosh;
// activations.cpp
extern const Elementwise tanh, sigmoid;

// Ops that pick their formula from an argument, or check one.
Call add_call(const Operand& a, const Operand& b, const std::optional<Operand>& alpha);
Call sub_call(const Operand& a, const Operand& b, const std::optional<Operand>& alpha);
Call div_call(const Operand& a, const Operand& b, std::optional<std::string_view> rounding_mode);
Call floor_divide_call(const Operand& a, const Operand& b);
Call remainder_call(const Operand& a, const Operand& b);
Call fmod_call(const Operand& a, const Operand& b);
Call pow_call(const Operand& base, const Operand& exponent);
// A cheaper op of one argument that equals this power, if there is one.
const Elementwise* op_for_power(double exponent);
Call round_call(const Tensor& x, int64_t decimals);
Call clamp_call(const Tensor& x, const std::optional<Operand>& min,
                const std::optional<Operand>& max);
Call bitwise_not_call(const Tensor& x);
Call nan_to_num_call(const Tensor& x, double nan, std::optional<double> posinf,
                     std::optional<double> neginf);
Call masked_fill_call(const Tensor& x, const Tensor& mask, const Operand& value);
Call where_call(const Tensor& condition, const Operand& a, const Operand& b);
Tensor isclose(const Tensor& a, const Operand& b, double rtol, double atol, bool equal_nan);

template <class T>
concept Elements = std::is_same_v<T, Expr> || std::is_base_of_v<Tensor, T>;

#define TG_OPERATOR(symbol, op)                  \
  template <class A, class B>                    \
    requires(Elements<A> || Elements<B>)         \
  auto operator symbol(const A& a, const B& b) { \
    return op(a, b);                             \
  }
TG_OPERATOR(+, add)
TG_OPERATOR(-, sub)
TG_OPERATOR(*, mul)
TG_OPERATOR(/, div)
TG_OPERATOR(<, lt)
TG_OPERATOR(<=, le)
TG_OPERATOR(>, gt)
TG_OPERATOR(>=, ge)
#undef TG_OPERATOR

auto operator-(const Elements auto& x) { return neg(x); }

}  // namespace tg::ops
