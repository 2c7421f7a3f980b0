// The integer loops, and the rarer float functions, which come from the C library.
#include <cmath>
#include <limits>

#include "cpu/loops.h"

namespace tg::cpu {
namespace {

// Newton's method, on erfc in the tails, where erf has no digits left.
double inverse_erf(double y) {
  const double size = std::abs(y);
  if (!(size < 1)) return y * (size == 1 ? HUGE_VAL : std::nan(""));
  const double log_gap = std::log1p(-size * size), middle = 4.3307 + log_gap / 2;
  double x = std::sqrt(std::sqrt(middle * middle - log_gap / 0.147) - middle);
  if (size < 0.01) x = size * 0.886226925;
  for (int round = 0; round < 4; ++round) {
    const double excess = size < 0.5 ? std::erf(x) - size : (1 - size) - std::erfc(x);
    x -= excess / (M_2_SQRTPI * std::exp(-x * x));
  }
  return std::copysign(x, y);
}

double normal_cdf(double x) { return std::erfc(-x * M_SQRT1_2) / 2; }

// The processor traps on both of the cases that are set apart.
template <class T>
T truncated_quotient(T a, T b) {
  return b == 0 ? 0 : std::is_signed_v<T> && b == T(-1) ? T(-a) : T(a / b);
}

template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return T(a - truncated_quotient(a, b) * b);
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
bool signs_differ(T remainder, T divisor) {
  return remainder != 0 && (remainder > 0) != (divisor > 0);
}

// Python's %: the result has the sign of b.
template <class T>
T floored_remainder(T a, T b) {
  const T remainder = truncated_remainder(a, b);
  return signs_differ(remainder, b) ? T(remainder + b) : remainder;
}

// Python's //. floor(a / b) would be wrong where the quotient rounds up to a whole number.
template <class T>
T floored_quotient(T a, T b) {
  const T remainder = truncated_remainder(a, b);
  if constexpr (std::is_integral_v<T>) {
    return T(truncated_quotient(a, b) - signs_differ(remainder, b));
  } else {
    const T quotient = std::round((a - remainder) / b) - T(signs_differ(remainder, b));
    return b == 0 ? a / b : std::copysign(quotient, a / b);
  }
}

template <class T>
T integer_power(T base, T exponent) {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
  }
  T power = 1;
  for (; exponent; exponent >>= 1, base *= base) {
    if (exponent & 1) power *= base;
  }
  return power;
}

#define LOOP(opcode, parameters, value) \
  add_loops<ScalarLoop, T, Opcode::opcode>(table, [] parameters { return value; })

template <class T>
void add_integer_loops(LoopTable& table) {
  constexpr uint64_t kBits = 8 * sizeof(T);
  LOOP(Copy, (T x), x);
  for (Opcode rounding : {Opcode::Floor, Opcode::Ceil, Opcode::Round, Opcode::Trunc}) {
    table[int(rounding)] = table[int(Opcode::Copy)];
  }
  LOOP(Neg, (T x), -x);
  LOOP(Abs, (T x), x > 0 ? x : T(-x));
  LOOP(Add, (T a, T b), a + b);
  LOOP(Sub, (T a, T b), a - b);
  LOOP(Mul, (T a, T b), a * b);
  LOOP(Max, (T a, T b), a > b ? a : b);
  LOOP(Min, (T a, T b), a < b ? a : b);
  LOOP(Less, (T a, T b), a < b);
  LOOP(LessEqual, (T a, T b), a <= b);
  LOOP(Equal, (T a, T b), a == b);
  LOOP(NotEqual, (T a, T b), a != b);
  LOOP(Pow, (T a, T b), integer_power(a, b));
  LOOP(TruncDiv, (T a, T b), truncated_quotient(a, b));
  LOOP(And, (T a, T b), a & b);
  LOOP(Or, (T a, T b), a | b);
  LOOP(Xor, (T a, T b), a ^ b);
  LOOP(ShiftLeft, (T a, T b), uint64_t(b) < kBits ? uint64_t(a) << b : 0);
  LOOP(ShiftRight, (T a, T b), int64_t(a) >> std::min<uint64_t>(b, 63));
  LOOP(MulAdd, (T a, T b, T c), a * b + c);
  LOOP(SubMul, (T a, T b, T c), c - a * b);
  LOOP(Where, (T condition, T a, T b), condition ? a : b);
}

template <class T>
void add_float_loops(LoopTable& table) {
  LOOP(Gelu, (T x), x * normal_cdf(x));
  LOOP(GeluSlope, (T x), normal_cdf(x) + x * std::exp(-x * x / 2) * (M_2_SQRTPI * M_SQRT1_2 / 2));
  LOOP(Erf, (T x), std::erf(x));
  LOOP(Erfc, (T x), std::erfc(x));
  LOOP(Erfinv, (T x), inverse_erf(x));
  LOOP(Log2, (T x), std::log2(x));
  LOOP(Log10, (T x), std::log10(x));
  LOOP(Tan, (T x), std::tan(x));
  LOOP(Asin, (T x), std::asin(x));
  LOOP(Acos, (T x), std::acos(x));
  LOOP(Atan, (T x), std::atan(x));
  LOOP(Sinh, (T x), std::sinh(x));
  LOOP(Cosh, (T x), std::cosh(x));
  LOOP(Asinh, (T x), std::asinh(x));
  LOOP(Acosh, (T x), std::acosh(x));
  LOOP(Atanh, (T x), std::atanh(x));
  LOOP(Pow, (T a, T b), std::pow(a, b));
  LOOP(TruncDiv, (T a, T b), std::trunc(a / b));
  LOOP(Atan2, (T a, T b), std::atan2(a, b));
  LOOP(Hypot, (T a, T b), std::hypot(a, b));
}

}  // namespace

void add_scalar_loops(LoopTable& table, DType dtype) {
  with_compute_type(dtype, [&]<class T> {
    if constexpr (std::is_integral_v<T>) {
      add_integer_loops<T>(table);
    } else {
      add_float_loops<T>(table);
    }
    LOOP(Fmod, (T a, T b), truncated_remainder(a, b));
    LOOP(Remainder, (T a, T b), floored_remainder(a, b));
    LOOP(FloorDiv, (T a, T b), floored_quotient(a, b));
  });
}

#undef LOOP

}  // namespace tg::cpu
