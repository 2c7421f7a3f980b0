// The rarer functions of vectors, for float and double alike. Each has a short formula for ordinary
// arguments, and leaves the lanes that hold anything else to the C library.
#pragma once

#include <cmath>
#include <numbers>

#include "cpu/kernels/vector_math.h"

namespace tg::cpu::math {

#if defined(__FMA__) || defined(__aarch64__)
inline constexpr bool kHasFma = true;
#else
inline constexpr bool kHasFma = false;  // So the rounding error of a product cannot be had.
#endif

template <class T>
using Mask = xsimd::batch_bool<T>;
template <class T>
using Limits = std::numeric_limits<T>;
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// Between these, a value can be squared or lose all its digits and stay normal.
template <class T>
inline constexpr T kModest = sizeof(T) == 4 ? 0x1p60 : 0x1p500;
template <class T>
TG_INLINE Mask<T> is_modest(Vec<T> size) {
  return (size > 1 / kModest<T>)&(size < kModest<T>);
}
// e to the power of this, or of minus this, is normal.
template <class T>
inline constexpr T kLargestExponent = sizeof(T) == 4 ? 86 : 707;

template <class T>
TG_INLINE Vec<T> sign_bit(Vec<T> x) {
  return x & Vec<T>(T(-0.0));
}

template <class T, class Exact>
TG_NOINLINE Vec<T> by_lane(uint64_t kept, Vec<T> fast, Exact exact, Vec<T> a, Vec<T> b) {
  T results[kLanes<T>], first[kLanes<T>], second[kLanes<T>];
  store(results, fast), store(first, a), store(second, b);
  for (int i = 0; i < kLanes<T>; ++i) {
    if (!(kept >> i & 1)) results[i] = exact(first[i], second[i]);
  }
  return load(results);
}

// `fast` where `ordinary` holds, and `exact(a, b)` elsewhere.
template <class T, class Exact>
TG_INLINE Vec<T> where_ordinary(Mask<T> ordinary, Vec<T> fast, Exact exact, Vec<T> a,
                                Vec<T> b = T(0)) {
  if (all(ordinary)) [[likely]]
    return fast;
  return by_lane(ordinary.mask(), fast, exact, a, b);
}

// The sum of coefficient(k) x^(k - first), for k from first to last.
template <int kFirst, int kLast, class T, class Coefficient>
TG_INLINE Vec<T> series(Vec<T> x, Coefficient coefficient) {
  constexpr T kLeading = T(Coefficient()(kFirst));
  if constexpr (kFirst == kLast) {
    return kLeading;
  } else {
    return fma(series<kFirst + 1, kLast>(x, coefficient), x, Vec<T>(kLeading));
  }
}

// A number with more digits than T has.
template <class T>
struct Sum {
  Vec<T> high, low;

  TG_INLINE static Sum of(Vec<T> larger, Vec<T> smaller) {
    const Vec<T> high = larger + smaller;
    return {high, (larger - high) + smaller};
  }
  TG_INLINE Sum times(Vec<T> factor) const {
    const Vec<T> product = high * factor;
    return {product, fma(low, factor, fms(high, factor, product))};
  }
};

// log(2) in two parts. The first is so short that its product with an exponent is exact.
template <class T>
inline constexpr T kLog2High = sizeof(T) == 4 ? 0x1.62e4p-1 : 0x1.62e42feep-1;
template <class T>
inline constexpr T kLog2Low = sizeof(T) == 4 ? 0x1.7f7d1cf79abcap-20 : 0x1.a39ef35793c76p-33;

// For a positive, normal x = 2^exponent m, with m within a factor of sqrt(2) of 1.
template <class T>
struct Logarithm {
  Vec<T> exponent;
  Sum<T> of_mantissa;

  TG_INLINE explicit Logarithm(Vec<T> x) {
    constexpr int kFraction = Limits<T>::digits - 1, kBias = Limits<T>::max_exponent - 1;
    constexpr T kWhole = T(Bits<T>{1} << kFraction);  // Its last bit is worth 1.
    const auto bits = xsimd::bitwise_cast<Bits<T>>(x);
    Vec<T> m = xsimd::bitwise_cast<T>(bits & ((Bits<T>{1} << kFraction) - 1)) | Vec<T>(1);
    exponent = (xsimd::bitwise_cast<T>(bits >> kFraction) | Vec<T>(kWhole)) - (kWhole + kBias);
    const Mask<T> halves = m > std::numbers::sqrt2_v<T>;
    m = select(halves, m * T(0.5), m);
    exponent = select(halves, exponent + T(1), exponent);
    // log(m) = 2 atanh(f / (2 + f)) = s + s^3 / 12 + s^5 / 80 + ..., where s = f / (1 + f / 2).
    const Vec<T> f = m - T(1), half = f * T(0.5), inverse = T(1) / (T(1) + half), s = f * inverse;
    const Vec<T> lost = fnma(s, half, f - s) * inverse, square = s * s;
    const Vec<T> tail = series<1, sizeof(T) == 4 ? 5 : 10>(
        square, [](int k) { return 1. / (2 * k + 1) / (1 << 2 * k); });
    of_mantissa = {s, fma(square, fma(s, tail, lost * T(0.25)), lost)};
  }

  TG_INLINE Sum<T> natural() const {
    const auto [high, low] = Sum<T>::of(exponent * kLog2High<T>, of_mantissa.high);
    return {high, fma(exponent, Vec<T>(kLog2Low<T>), low + of_mantissa.low)};
  }
};

template <class T>
TG_INLINE Mask<T> has_logarithm(Vec<T> x) {
  return Mask<T>(kHasFma) & (x >= Limits<T>::min()) & (x <= Limits<T>::max());
}

// xsimd's is wrong for a subnormal double.
template <class T>
TG_INLINE Vec<T> log(Vec<T> x) {
  if constexpr (sizeof(T) == 4) return xsimd::log(x);
  return where_ordinary(
      ~((x > T(0)) & (x < Limits<T>::min())), xsimd::log(x), [](T x, T) { return std::log(x); }, x);
}

template <class T>
TG_INLINE Vec<T> log2(Vec<T> x) {
  const Logarithm<T> parts(x);
  const Vec<T> fast = fma(parts.of_mantissa.high + parts.of_mantissa.low,
                          Vec<T>(std::numbers::log2e_v<T>), parts.exponent);
  return where_ordinary(has_logarithm(x), fast, [](T x, T) { return std::log2(x); }, x);
}

// With enough digits that powers of ten give whole numbers.
template <class T>
TG_INLINE Vec<T> log10(Vec<T> x) {
  constexpr T kHigh = std::numbers::log10e_v<T>;
  constexpr T kLow = T(std::numbers::log10e - kHigh + 1.098319650216765e-17);
  const Sum<T> natural = Logarithm<T>(x).natural(), scaled = natural.times(kHigh);
  const Vec<T> fast = scaled.high + fma(natural.high, Vec<T>(kLow), scaled.low);
  return where_ordinary(has_logarithm(x), fast, [](T x, T) { return std::log10(x); }, x);
}

// 2^n, for the whole n nearest to a value, which must leave it normal.
template <class T>
struct PowerOfTwo {
  static constexpr int kFraction = Limits<T>::digits - 1;
  // Adding this rounds to a whole number, and leaves a biased exponent in the last bits.
  static constexpr T kRounder = T(Bits<T>{3} << (kFraction - 1)) + (Limits<T>::max_exponent - 1);
  Vec<T> n, value;

  TG_INLINE static PowerOfTwo near(Vec<T> x, T factor) {
    const Vec<T> rounded = fma(x, Vec<T>(factor), Vec<T>(kRounder));
    return {rounded - kRounder,
            xsimd::bitwise_cast<T>(xsimd::bitwise_cast<Bits<T>>(rounded) << kFraction)};
  }
};

// base^k / k!
constexpr double exponential_term(long double base, int k) {
  long double term = 1;
  while (k > 0) term *= base / k--;
  return double(term);
}

// e^z, off by little more than its one last rounding.
template <class T>
TG_INLINE Vec<T> exp(Sum<T> z) {
  const auto [n, power] = PowerOfTwo<T>::near(z.high, std::numbers::log2e_v<T>);
  const auto [r, lost] =
      Sum<T>::of(fnma(n, Vec<T>(kLog2High<T>), z.high), fnma(n, Vec<T>(kLog2Low<T>), z.low));
  const Vec<T> tail =
      series<2, sizeof(T) == 4 ? 8 : 14>(r, [](int k) { return exponential_term(1, k); });
  const auto [high, low] = Sum<T>::of(T(1), r);
  return (high + fma(r * r, tail, fma(lost, high, low))) * power;
}

template <class T>
TG_INLINE Vec<T> exp2(Vec<T> x) {
  const auto [n, power] = PowerOfTwo<T>::near(x, 1);
  const Vec<T> rest = series<0, sizeof(T) == 4 ? 7 : 13>(
      x - n, [](int k) { return exponential_term(std::numbers::ln2_v<long double>, k); });
  return where_ordinary(
      abs(x) < T(Limits<T>::max_exponent - 3), rest * power, [](T x, T) { return std::exp2(x); },
      x);
}

// Within an ulp, and exact where the result is a small whole number.
template <class T>
TG_INLINE Vec<T> pow(Vec<T> base, Vec<T> power) {
  const Mask<T> is_two = base == T(2);
  if (all(is_two)) return math::exp2(power);
  const Vec<T> size = abs(base), half = power * T(0.5);
  const Logarithm<T> parts(size);
  const Sum<T> natural = parts.natural(), z = Sum<T>::of(natural.high, natural.low).times(power);
  const Mask<T> is_whole = trunc(power) == power, gives_zero = (size == T(0)) & (power > T(0));
  const Vec<T> sign = select(is_whole & (trunc(half) != half), sign_bit(base), Vec<T>(0));
  // The power multiplies what error the mantissa's logarithm has.
  const Mask<T> ordinary =
      has_logarithm(size) & (is_whole | (base > T(0))) &
      (abs(z.high) < kLargestExponent<T>)&(abs(power * parts.of_mantissa.high) < T(8));
  const Vec<T> result = where_ordinary(
      ordinary | gives_zero, select(gives_zero, Vec<T>(0), exp(z)) | sign,
      [](T base, T power) { return std::pow(base, power); }, base, power);
  // A lane's bits must not depend on its neighbours.
  return any(is_two) ? select(is_two, math::exp2(select(is_two, power, Vec<T>(0))), result)
                     : result;
}

// Exact. The quotient may round up to the next whole number, which shows in the sign.
template <class T>
TG_INLINE Vec<T> fmod(Vec<T> a, Vec<T> b) {
  const Vec<T> size = abs(b), quotient = trunc(abs(a) / size), rest = fnma(quotient, size, abs(a));
  return where_ordinary(
      Mask<T>(kHasFma) & is_modest(size) & (quotient < 1 / Limits<T>::epsilon()),
      select(rest < T(0), rest + size, rest) | sign_bit(a),
      [](T a, T b) { return std::fmod(a, b); }, a, b);
}

template <class T>
TG_INLINE Mask<T> signs_differ(Vec<T> rest, Vec<T> divisor) {
  return (rest != T(0)) & ((rest > T(0)) ^ (divisor > T(0)));
}

// Python's %: the result has the sign of b.
template <class T>
TG_INLINE Vec<T> floored_remainder(Vec<T> a, Vec<T> b) {
  const Vec<T> rest = math::fmod(a, b);
  return select(signs_differ(rest, b), rest + b, rest);
}

// Python's //. floor(a / b) would be wrong where the quotient rounds up to a whole number.
template <class T>
TG_INLINE Vec<T> floored_quotient(Vec<T> a, Vec<T> b) {
  const Vec<T> rest = math::fmod(a, b), whole = nearbyint((a - rest) / b);
  const Vec<T> quotient = select(signs_differ(rest, b), whole - T(1), whole);
  return select(b == T(0), a / b, abs(quotient) | sign_bit(a ^ b));
}

template <class T>
TG_INLINE Vec<T> hypot(Vec<T> a, Vec<T> b) {
  const Vec<T> size = abs(a) + abs(b);
  return where_ordinary(
      is_modest(size) | (size == T(0)), sqrt(fma(a, a, b * b)),
      [](T a, T b) { return std::hypot(a, b); }, a, b);
}

template <class T>
TG_INLINE Vec<T> atan2(Vec<T> a, Vec<T> b) {
  const Vec<T> acute = xsimd::atan(abs(a / b));
  return where_ordinary(
      is_modest(abs(b)) & (abs(a) < kModest<T>),
      select(b < T(0), std::numbers::pi_v<T> - acute, acute) | sign_bit(a),
      [](T a, T b) { return std::atan2(a, b); }, a, b);
}

template <class T>
TG_INLINE Vec<T> sinh(Vec<T> x) {
  const Vec<T> excess = math::expm1(abs(x));
  return where_ordinary(
      abs(x) < kLargestExponent<T>, T(0.5) * (excess + excess / (excess + T(1))) | sign_bit(x),
      [](T x, T) { return std::sinh(x); }, x);
}

template <class T>
TG_INLINE Vec<T> cosh(Vec<T> x) {
  const Vec<T> power = math::exp(abs(x));
  return where_ordinary(
      abs(x) < kLargestExponent<T>, T(0.5) * power + T(0.5) / power,
      [](T x, T) { return std::cosh(x); }, x);
}

template <class T>
TG_INLINE Vec<T> asinh(Vec<T> x) {
  const Vec<T> fast = xsimd::log1p(abs(x) + x * x / (T(1) + sqrt(T(1) + x * x)));
  return where_ordinary(
      abs(x) < kModest<T>, fast | sign_bit(x), [](T x, T) { return std::asinh(x); }, x);
}

template <class T>
TG_INLINE Vec<T> acosh(Vec<T> x) {
  const Vec<T> excess = x - T(1);
  return where_ordinary((x >= T(1)) & (x < kModest<T>),
                        xsimd::log1p(excess + sqrt(excess * (x + T(1)))),
                        [](T x, T) { return std::acosh(x); }, x);
}

template <class T>
TG_INLINE Vec<T> atanh(Vec<T> x) {
  const Vec<T> size = abs(x);
  return T(0.5) * xsimd::log1p((size + size) / (T(1) - size)) | sign_bit(x);
}

// xsimd's loses digits next to the zeros and poles.
template <class T>
TG_INLINE Vec<T> tan(Vec<T> x) {
  const Vec<T> fast = xsimd::tan(abs(x)), size = abs(fast);
  return where_ordinary((abs(x) < T(1)) | ((size > T(1e-4)) & (size < T(1e4))), fast ^ sign_bit(x),
                        [](T x, T) { return std::tan(x); }, x);
}

// These polynomials are Chebyshev fits. The first is of erfc(x) exp(x^2) (1 + 2x), up to x = 28.
inline Doubles erfc_of_positive(Doubles x) {
  x = select(x > 28., Doubles(28), x);
  const Doubles scaled =
      polynomial((x - 4.) / (x + 4.), 1.2329951186255526, -0.1396211168405629, 0.01537965210262074,
                 0.06809705425473732, -0.10103906603635213, 0.09373283499679412,
                 -0.06633036581152939, 0.03716751556249286, -0.016197734059115006,
                 0.005031969755895426, -0.00075777334141333, -0.00019925550755614952,
                 0.000150622243948303, -2.4403169244974074e-05, -1.1224789135154701e-05,
                 5.7178872846321855e-06, 3.0135049944875397e-07, -8.351619688696847e-07,
                 6.270727157198311e-08, 1.1534943745754157e-07, -7.71541861441783e-09,
                 -1.3670989863347383e-08, -1.8206098680308682e-09) /
      (1. + (x + x));
  // Half the digits of x have an exact square.
  const Doubles high = x & xsimd::bitwise_cast<double>(Vec<int64_t>(-1 << 27));
  const Doubles rest = (high - x) * (high + x);
  return math::exp(-high * high) * fma(scaled, rest * polynomial(rest, 1, 0.5, 1. / 6), scaled);
}

TG_INLINE Doubles erfc(Doubles x) {
  const Doubles tail = erfc_of_positive(abs(x));
  return select(x < 0., 2. - tail, tail);
}

TG_INLINE Doubles erf(Doubles x) {
  const Doubles size = abs(x);
  const Doubles near_zero =
      size * polynomial(x * x, 1.1283791670955126, -0.37612638903183543, 0.11283791670945006,
                        -0.02686617064323777, 0.0052239776071164225, -0.0008548325975389692,
                        0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
                        -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10);
  return select(size < 1., near_zero, 1. - erfc_of_positive(size)) | sign_bit(x);
}

TG_INLINE Doubles normal_cdf(Doubles x) { return 0.5 * math::erfc(x * -M_SQRT1_2); }
TG_INLINE Floats normal_cdf(Floats x) { return standard_normal(x).below; }
TG_INLINE Doubles gelu_slope(Doubles x) {
  return normal_cdf(x) + x * math::exp(-0.5 * x * x) * (M_2_SQRTPI * M_SQRT1_2 / 2);
}

// Winitzki's approximation, good to 0.2%, then Halley's method on erfc. `depth` is -log(1 - y^2).
template <class T>
TG_NOINLINE Vec<T> erfinv_near_one(Vec<T> y, Vec<T> depth) {
  const Vec<T> gap = T(1) - y, middle = T(4.3307) - T(0.5) * depth;
  Vec<T> x = sqrt(sqrt(middle * middle + depth * T(1 / 0.147)) - middle);
  for (int round = 0; round < 2; ++round) {
    const Vec<T> step = (gap - math::erfc(x)) * T(1 / M_2_SQRTPI) * math::exp(x * x);
    x -= step / fma(x, step, Vec<T>(1));
  }
  return select(gap == T(0), Vec<T>(kInfinity<T>), x);
}

// erfinv(y) / y up to a depth of 6.25, as a function of depth - 3.125.
TG_INLINE Floats erfinv_ratio(Floats t) {
  return polynomial(t, 1.65365456f, 0.240158181f, -0.00603368315f, -0.000740698709f,
                    0.000186759402f, -1.38870197e-5f, -1.37997428e-6f, 4.25662791e-7f,
                    -2.56528767e-8f, -4.60764651e-9f, 6.98368073e-10f);
}
TG_INLINE Doubles erfinv_ratio(Doubles t) {
  return polynomial(t, 1.6536545626831027, 0.24015818242558832, -0.0060336708714278499,
                    -0.00074070253415447699, 0.00018673420802464838, -1.3882523394405317e-5,
                    -1.3654691850603575e-6, 4.2347881737823393e-7, -2.9070382262927266e-8,
                    -4.1126608200232401e-9, 1.0512181539804127e-9, -5.4142871980847161e-11,
                    -1.2976885526532076e-11, 2.6304834740560441e-12, -8.1183994430743532e-14,
                    -4.0012377350918959e-14, 6.5964077124208341e-15, -4.0282154327661742e-17,
                    -1.3016928016796445e-16, 1.5574320246233252e-17, 1.150022252066253e-18,
                    -3.4996044354754178e-19, -1.1134837698327019e-21, 3.2407044593799019e-21);
}

template <class T>
TG_INLINE Vec<T> erfinv(Vec<T> y) {
  const Vec<T> size = abs(y), depth = -xsimd::log((T(1) - size) * (T(1) + size));
  Vec<T> x = size * erfinv_ratio(depth - T(3.125));
  if (const Mask<T> is_deep = depth > T(6.25); any(is_deep))
    x = select(is_deep, erfinv_near_one(size, depth), x);
  return x | sign_bit(y);
}

}  // namespace tg::cpu::math
