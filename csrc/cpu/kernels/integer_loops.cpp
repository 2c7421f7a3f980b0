// The loops over integers.
#include <algorithm>

#include "cpu/loops.h"
#include "system/compiler.h"

namespace tg::cpu {
namespace {

// Element by element, left to the compiler to vectorise.
template <class T, class Function, int kArity, int kSingles>
struct ScalarLoop {
  static void loop(int64_t count, void* result, const void* a, const void* b, const void* c) {
    const T *x = static_cast<const T*>(a), *y = static_cast<const T*>(b),
            *z = static_cast<const T*>(c);
    const T x0 = *x, y0 = *y, z0 = *z;
    TG_INDEPENDENT_ITERATIONS
    for (int64_t i = 0; i < count; ++i) {
      T& out = static_cast<T*>(result)[i];
      if constexpr (kArity == 1) {
        out = T(Function()(x[i]));
      } else if constexpr (kArity == 2) {
        out = T(Function()(kSingles & 1 ? x0 : x[i], kSingles & 2 ? y0 : y[i]));
      } else {
        out = T(Function()(kSingles & 1 ? x0 : x[i], kSingles & 2 ? y0 : y[i],
                           kSingles & 4 ? z0 : z[i]));
      }
    }
  }
};

// The processor traps on both of the cases that are set apart.
template <class T>
T truncated_quotient(T a, T b) {
  return b == 0 ? 0 : std::is_signed_v<T> && b == T(-1) ? T(-a) : T(a / b);
}

template <class T>
T truncated_remainder(T a, T b) {
  return T(a - truncated_quotient(a, b) * b);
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

// Python's //.
template <class T>
T floored_quotient(T a, T b) {
  return T(truncated_quotient(a, b) - signs_differ(truncated_remainder(a, b), b));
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

// Those whose bits do not depend on whether T has a sign.
template <class T>
void add_signless(LoopTable& table) {
  constexpr uint64_t kBits = 8 * sizeof(T);
  LOOP(Copy, (T x), x);
  for (Opcode rounding : {Opcode::Floor, Opcode::Ceil, Opcode::Round, Opcode::Trunc}) {
    table[int(rounding)] = table[int(Opcode::Copy)];
  }
  LOOP(Neg, (T x), -x);
  LOOP(Add, (T a, T b), a + b);
  LOOP(Sub, (T a, T b), a - b);
  LOOP(Mul, (T a, T b), a * b);
  LOOP(Equal, (T a, T b), a == b);
  LOOP(NotEqual, (T a, T b), a != b);
  LOOP(And, (T a, T b), a & b);
  LOOP(Or, (T a, T b), a | b);
  LOOP(Xor, (T a, T b), a ^ b);
  LOOP(ShiftLeft, (T a, T b), b < kBits ? a << b : 0);
  LOOP(MulAdd, (T a, T b, T c), a * b + c);
  LOOP(SubMul, (T a, T b, T c), c - a * b);
  LOOP(Where, (T condition, T a, T b), condition ? a : b);
}

template <class T>
void add_all(LoopTable& table) {
  add_signless<Signless<T>>(table);
  LOOP(Abs, (T x), x > 0 ? x : T(-x));
  LOOP(Max, (T a, T b), a > b ? a : b);
  LOOP(Min, (T a, T b), a < b ? a : b);
  LOOP(Less, (T a, T b), a < b);
  LOOP(LessEqual, (T a, T b), a <= b);
  LOOP(Pow, (T a, T b), integer_power(a, b));
  LOOP(TruncDiv, (T a, T b), truncated_quotient(a, b));
  LOOP(Fmod, (T a, T b), truncated_remainder(a, b));
  LOOP(Remainder, (T a, T b), floored_remainder(a, b));
  LOOP(FloorDiv, (T a, T b), floored_quotient(a, b));
  LOOP(ShiftRight, (T a, T b), a >> std::min<Signless<T>>(b, 8 * sizeof(+a) - 1));
}

#undef LOOP

}  // namespace

void add_integer_loops(LoopTable& table, DType dtype) {
  with_compute_type(dtype, [&]<class T> {
    if constexpr (std::is_integral_v<T>) add_all<T>(table);
  });
}

}  // namespace tg::cpu
