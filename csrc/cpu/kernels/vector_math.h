// Functions of vectors. The float32 ones that training leans on are our own, within 3 ulp: their
// polynomials are minimax fits of the relative error.
#pragma once

#include "cpu/kernels/simd.h"

namespace tg::cpu::math {

using Floats = Vec<float>;
using Doubles = Vec<double>;

// c0 + c1 x + c2 x^2 + ...
template <class T, class... Rest>
TG_INLINE Vec<T> polynomial(Vec<T> x, std::type_identity_t<T> c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return fma(polynomial(x, rest...), x, Vec<T>(c0));
  }
}

// Unlike the processor's max and min, these keep a NaN from either side.
template <class T>
TG_INLINE Vec<T> maximum(Vec<T> a, Vec<T> b) {
#if defined(__AVX512F__)  // The processor's give b if either is NaN.
  if constexpr (std::is_same_v<T, float>) return _mm512_mask_max_ps(a, a == a, a, b);
  if constexpr (std::is_same_v<T, double>) return _mm512_mask_max_pd(a, a == a, a, b);
#endif
  if constexpr (std::is_integral_v<T>) return max(a, b);
  return select((a > b) | (a != a), a, b);
}
template <class T>
TG_INLINE Vec<T> minimum(Vec<T> a, Vec<T> b) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, float>) return _mm512_mask_min_ps(a, a == a, a, b);
  if constexpr (std::is_same_v<T, double>) return _mm512_mask_min_pd(a, a == a, a, b);
#endif
  if constexpr (std::is_integral_v<T>) return min(a, b);
  return select((a < b) | (a != a), a, b);
}

// Keeps a NaN.
TG_INLINE Floats clamp(Floats x, float lowest, float highest) {
#if defined(__AVX512F__)
  return _mm512_min_ps(Floats(highest), _mm512_max_ps(Floats(lowest), x));
#else
  return select(x < lowest, Floats(lowest), select(x > highest, Floats(highest), x));
#endif
}

// x * 2^n, for a whole n between -250 and 250.
TG_INLINE Floats scale(Floats x, Floats n) {
#if defined(__AVX512F__)
  return _mm512_scalef_ps(x, n);
#else
  const auto power = [](Vec<int32_t> k) { return xsimd::bitwise_cast<float>((k + 127) << 23); };
  const Vec<int32_t> whole = xsimd::to_int(n), half = whole >> 1;
  return x * power(half) * power(whole - half);
#endif
}

// e^x = 2^n (1 + fraction)
struct Exponential {
  Floats n, fraction;
};

TG_INLINE Exponential split_exponential(Floats x) {
  constexpr float kRounder = 12582912;  // 1.5 * 2^23: adding it rounds to a whole number.
  const Floats n = fma(x, Floats(1.44269504f), Floats(kRounder)) - kRounder;
  const Floats r = fma(n, Floats(2.12194440e-4f), fma(n, Floats(-0.693359375f), x));
  const Floats tail =
      polynomial(r, 0.49999997f, 0.166665435f, 0.0416672006f, 0.008366514f, 0.00138825225f);
  return {n, fma(r * r, tail, r)};
}

TG_INLINE Floats exp(Floats x) {
#if defined(__AVX512F__)
  // Masked logits are half of a causal softmax, and must not take the slow way through underflow.
  const auto [n, fraction] = split_exponential(_mm512_min_ps(Floats(90), x));
  return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, Floats(-104), _CMP_NLT_UQ), fraction + 1, n);
#else
  const auto [n, fraction] = split_exponential(clamp(x, -110, 90));
  return scale(fraction + 1, n);
#endif
}

TG_INLINE Floats tanh(Floats x) {
  const auto [n, fraction] = split_exponential(clamp(2 * abs(x), 0, 20));
  const Floats power = scale(1, n), expm1 = fma(power, fraction, power - 1);
  return expm1 / (expm1 + 2) | (x & Floats(-0.f));
}

// erfc(x) exp(x^2) for x from 0 to 11, as a function of t = 2 / (2 + x).
TG_INLINE Floats scaled_erfc(Floats t) {
  return t * polynomial(t, 0.282086223f, 0.282378763f, 0.243078828f, 0.202785119f, -0.0268569924f,
                        0.278401822f, -0.487491518f, 0.284715414f, -0.0590976737f);
}

TG_INLINE Floats erfc_of_positive(Floats x) {
  x = clamp(x, 0, 11);
  const Floats scaled = scaled_erfc(2 / (2 + x)), square = x * x;
#if defined(__FMA__) || defined(__aarch64__)
  const Floats lost = fms(x, x, square);
#else
  const Floats high = x & xsimd::bitwise_cast<float>(Vec<int32_t>(-4096));
  const Floats lost = (high * high - square) + (x - high) * (x + high);
#endif
  // The second factor restores what rounding took from the square.
  return exp(-square) * fnma(lost, scaled, scaled);
}

TG_INLINE Floats erfc(Floats x) {
  const Floats tail = erfc_of_positive(abs(x));
  return select(x < 0, 2 - tail, tail);
}

// The two share one exponential.
struct StandardNormal {
  Floats below, bell;  // The probability of less than x, and exp(-x^2 / 2).
};

TG_INLINE StandardNormal standard_normal(Floats x) {
  constexpr float kTwoRoots = 2.82842712f;  // 2 sqrt(2)
  const Floats size = min(abs(x), Floats(15));
  const auto [n, fraction] = split_exponential(-0.5f * size * size);
  const Floats bell = scale(fraction + 1, n),
               tails = bell * scaled_erfc(kTwoRoots / (kTwoRoots + size));
  return {select(x < 0, 0.5f * tails, fnma(Floats(0.5f), tails, Floats(1))), bell};
}

TG_INLINE Floats gelu_slope(Floats x) {
  const auto [below, bell] = standard_normal(x);
  return fma(0.398942280f * x, bell, below);
}

TG_INLINE Floats erf(Floats x) {
  const Floats size = abs(x);
  const Floats near_zero = size * polynomial(x * x, 1.12837911f, -0.37612325f, 0.112801798f,
                                             -0.0267113112f, 0.0049175513f, -0.000563142181f);
  return select(size < 1, near_zero, 1 - erfc_of_positive(size)) | (x & Floats(-0.f));
}

// As for floats, with Taylor's series to the 13th power, whose remainder is below 1e-17.
TG_INLINE Doubles exp(Doubles x) {
  constexpr double kRounder = 0x1.8p52;
  x = select(x < -750, Doubles(-750), select(x > 710, Doubles(710), x));
  const Doubles n = fma(x, Doubles(1.4426950408889634), Doubles(kRounder)) - kRounder;
  const Doubles r = fma(n, Doubles(-0x1.a39ef35793c76p-33), fma(n, Doubles(-0x1.62e42feep-1), x));
  const Doubles square = r * r;
  const Doubles even = polynomial(square, 1. / 2, 1. / 24, 1. / 720, 1. / 40320, 1. / 3628800,
                                  1. / 479001600),
                odd = polynomial(square, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880, 1. / 39916800,
                                 1. / 6227020800);
  const Doubles unscaled = fma(square, fma(r, odd, even), r) + 1;
#if defined(__AVX512F__)
  return _mm512_scalef_pd(unscaled, n);
#else
  // Adding kRounder also leaves a whole number in the low bits.
  const auto power = [](Doubles k) {
    return xsimd::bitwise_cast<double>(xsimd::bitwise_cast<uint64_t>(k + (kRounder + 1023)) << 52);
  };
  const Doubles half = (0.5 * n + kRounder) - kRounder;
  return unscaled * power(half) * power(n - half);
#endif
}
inline Doubles tanh(Doubles x) { return xsimd::tanh(x); }

// xsimd's overflows a little early, and loses the sign of zero.
template <class T>
Vec<T> expm1(Vec<T> x) {
  const Vec<T> result = select(x == T(0), x, xsimd::expm1(x));
  return any(x > T(80)) ? select(x > T(80), math::exp(x), result) : result;
}

template <class T>
TG_INLINE Vec<T> sigmoid(Vec<T> x) {
  return T(1) / (T(1) + math::exp(-x));
}

}  // namespace tg::cpu::math
