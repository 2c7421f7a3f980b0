// The loops over floats.
#include "cpu/kernels/special_functions.h"
#include "cpu/loops.h"

namespace tg::cpu {
namespace {

template <class T, class Function, int kArity, int kSingles>
struct VectorLoop {
  static void loop(int64_t count, void* result, const void* a, const void* b, const void* c) {
    const T* sources[] = {static_cast<const T*>(a), static_cast<const T*>(b),
                          static_cast<const T*>(c)};
    const Vec<T> singles[] = {*sources[0], *sources[1], *sources[2]};
    const auto step = [&](int64_t i, int64_t n) TG_LAMBDA {
      const auto argument = [&](int k) TG_LAMBDA {
        return kSingles >> k & 1 ? singles[k] : load(sources[k] + i, n, T(1));
      };
      T* out = static_cast<T*>(result) + i;
      if constexpr (kArity == 1) {
        store(out, Vec<T>(Function()(argument(0))), n);
      } else if constexpr (kArity == 2) {
        store(out, Vec<T>(Function()(argument(0), argument(1))), n);
      } else {
        store(out, Vec<T>(Function()(argument(0), argument(1), argument(2))), n);
      }
    };
    constexpr int kStride = (kArity == 1 ? 1 : 4) * kLanes<T>;
    int64_t i = 0;
    for (; i + kStride <= count; i += kStride) {
      unrolled<kStride / kLanes<T>>([&](int k) TG_LAMBDA { step(i + k * kLanes<T>, kLanes<T>); });
    }
    for (; i < count; i += kLanes<T>) step(i, std::min<int64_t>(count - i, kLanes<T>));
  }
};

// For a long chain of dependent steps. Four chains, interleaved, keep the processor's units busy.
template <class T, class Function, int kArity, int kSingles>
struct InterleavedLoop {
  static void loop(int64_t count, void* result, const void* a, const void* b, const void* c) {
    const T* x = static_cast<const T*>(a);
    T* out = static_cast<T*>(result);
    int64_t i = 0;
    for (; i + 4 * kLanes<T> <= count; i += 4 * kLanes<T>) {
      Vec<T> values[4];
      unrolled<4>([&](int k) TG_LAMBDA { values[k] = Function()(load(x + i + k * kLanes<T>)); });
      unrolled<4>([&](int k) TG_LAMBDA { store(out + i + k * kLanes<T>, values[k]); });
    }
    if (i < count) VectorLoop<T, Function, 1, 0>::loop(count - i, out + i, x + i, b, c);
  }
};

// One copy of a long function of two arguments serves every mix of single and full ones.
template <class T, class Function>
TG_NOINLINE void costly_loop(int64_t count, T* out, const T* a, const T* b, int singles) {
  const Vec<T> first = *a, second = *b;
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const int64_t n = std::min<int64_t>(count - i, kLanes<T>);
    store(out + i,
          Function()(singles & 1 ? first : load(a + i, n, T(1)),
                     singles & 2 ? second : load(b + i, n, T(1))),
          n);
  }
}

template <class T, class Function, int kArity, int kSingles>
struct CostlyLoop {
  static void loop(int64_t count, void* result, const void* a, const void* b, const void*) {
    costly_loop<T, Function>(count, static_cast<T*>(result), static_cast<const T*>(a),
                             static_cast<const T*>(b), kSingles);
  }
};

template <class T>
void add_all(LoopTable& table) {
  using V = Vec<T>;
  using enum Opcode;
#define LOOP(opcode, parameters, value) \
  add_loops<VectorLoop, T, opcode>(table, [] parameters TG_LAMBDA { return value; })
  LOOP(Copy, (V x), x);
  LOOP(Neg, (V x), x ^ V(T(-0.0)));
  LOOP(Abs, (V x), abs(x));
  LOOP(Floor, (V x), floor(x) | (x & V(T(-0.0))));
  LOOP(Ceil, (V x), ceil(x) | (x & V(T(-0.0))));
  LOOP(Round, (V x), nearbyint(x));
  LOOP(Trunc, (V x), trunc(x) | (x & V(T(-0.0))));
  LOOP(Sqrt, (V x), sqrt(x));
  LOOP(Expm1, (V x), math::expm1(x));
  LOOP(Log, (V x), math::log(x));
  LOOP(Log1p, (V x), select(x == V(0), x, log1p(x)));
  LOOP(Sin, (V x), sin(x));
  LOOP(Cos, (V x), cos(x));
  LOOP(Erf, (V x), math::erf(x));
  LOOP(Erfc, (V x), math::erfc(x));
  LOOP(Erfinv, (V x), math::erfinv(x));
  LOOP(Log2, (V x), math::log2(x));
  LOOP(Log10, (V x), math::log10(x));
  LOOP(Tan, (V x), math::tan(x));
  LOOP(Asin, (V x), asin(x));
  LOOP(Acos, (V x), acos(x));
  LOOP(Atan, (V x), atan(x));
  LOOP(Sinh, (V x), math::sinh(x));
  LOOP(Cosh, (V x), math::cosh(x));
  LOOP(Asinh, (V x), math::asinh(x));
  LOOP(Acosh, (V x), math::acosh(x));
  LOOP(Atanh, (V x), math::atanh(x));
  LOOP(Add, (V a, V b), a + b);
  LOOP(Sub, (V a, V b), a - b);
  LOOP(Mul, (V a, V b), a * b);
  LOOP(Div, (V a, V b), a / b);
  LOOP(Chain, (V g, V slope), select(g == V(0), V(0), g * slope));
  LOOP(Max, (V a, V b), math::maximum(a, b));
  LOOP(Min, (V a, V b), math::minimum(a, b));
  LOOP(Less, (V a, V b), select(a < b, V(1), V(0)));
  LOOP(LessEqual, (V a, V b), select(a <= b, V(1), V(0)));
  LOOP(Equal, (V a, V b), select(a == b, V(1), V(0)));
  LOOP(NotEqual, (V a, V b), select(a == b, V(0), V(1)));
  LOOP(TruncDiv, (V a, V b), trunc(a / b) | math::sign_bit(a ^ b));
  LOOP(MulAdd, (V a, V b, V c), fma(a, b, c));
  LOOP(SubMul, (V a, V b, V c), fnma(a, b, c));
  LOOP(Where, (V condition, V a, V b), select(condition == V(0), b, a));
#undef LOOP
#define LOOP(opcode, value) \
  add_loops<InterleavedLoop, T, opcode>(table, [](V x) TG_LAMBDA { return value; })
  LOOP(Exp, math::exp(x));
  LOOP(Sigmoid, math::sigmoid(x));
  LOOP(Tanh, math::tanh(x));
  LOOP(Gelu, x * math::normal_cdf(x));
  LOOP(GeluSlope, math::gelu_slope(x));
#undef LOOP
#define LOOP(opcode, function) \
  add_loops<CostlyLoop, T, opcode>(table, [](V a, V b) TG_LAMBDA { return function(a, b); })
  LOOP(Pow, math::pow);
  LOOP(Fmod, math::fmod);
  LOOP(Remainder, math::floored_remainder);
  LOOP(FloorDiv, math::floored_quotient);
  LOOP(Atan2, math::atan2);
  LOOP(Hypot, math::hypot);
#undef LOOP
}

}  // namespace

void add_float_loops(LoopTable& table, DType dtype) {
  if (is_float(dtype)) with_float_type(dtype, [&]<class T> { add_all<T>(table); });
}

}  // namespace tg::cpu
