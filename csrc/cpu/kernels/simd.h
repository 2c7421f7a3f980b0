// Vectors of the instruction set that this copy of the kernels is compiled for.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <xsimd/xsimd.hpp>

#include "system/compiler.h"

#if defined(__aarch64__)
// xsimd estimates these two for float32, as 32-bit ARM had to, and so gets 104 / 104 below 1.
namespace xsimd::kernel {
using Neon = batch<float, default_arch>;
template <>
inline Neon div<default_arch>(const Neon& a, const Neon& b, requires_arch<neon>) noexcept {
  return vdivq_f32(a, b);
}
template <>
inline Neon sqrt<default_arch>(const Neon& x, requires_arch<neon>) noexcept {
  return vsqrtq_f32(x);
}
}  // namespace xsimd::kernel
#endif

namespace tg::cpu {

template <class T>
using Vec = xsimd::batch<T>;
// The integer as wide as T.
template <class T>
using IntegerOf = xsimd::as_integer_t<T>;
template <class T>
inline constexpr int kLanes = int(Vec<T>::size);
template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kVectorRegisters = 32;
#else
inline constexpr int kVectorRegisters = 16;
#endif

template <class T>
TG_INLINE Vec<T> load(const T* source) {
  return Vec<T>::load_unaligned(source);
}
template <class T>
TG_INLINE void store(T* destination, Vec<T> values) {
  values.store_unaligned(destination);
}

// True in the first `count` lanes.
template <class T>
TG_INLINE xsimd::batch_bool<T> first_lanes(int64_t count) {
  static constexpr T kPositions[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(kPositions) < Vec<T>(T(count));
}

#if defined(TG_SANITIZE)
// AddressSanitizer cannot see masked accesses. Inlined, these would take minutes to compile.
template <class T>
TG_NOINLINE Vec<T> checked_load(const T* source, int64_t count, T rest) {
  if (count == kLanes<T>) return load(source);
  Vec<T> values(rest);
  std::copy_n(source, count, reinterpret_cast<T*>(&values));
  return values;
}
template <class T>
TG_NOINLINE void checked_store(T* destination, Vec<T> values, int64_t count) {
  if (count == kLanes<T>) return store(destination, values);
  std::copy_n(reinterpret_cast<const T*>(&values), count, destination);
}
#endif

// These touch only `count` elements, at most a vector. Lanes that are not loaded hold `rest`.
template <std::floating_point T>
TG_INLINE Vec<T> load(const T* source, int64_t count, T rest = 0) {
#if defined(TG_SANITIZE)
  return checked_load(source, count, rest);
#elif defined(__AVX512F__)
  const unsigned mask = (1u << count) - 1;
  if constexpr (sizeof(T) == 4) {
    return _mm512_mask_loadu_ps(Vec<T>(rest), __mmask16(mask), source);
  } else {
    return _mm512_mask_loadu_pd(Vec<T>(rest), __mmask8(mask), source);
  }
#else
  if (count == kLanes<T>) return load(source);
#if defined(__AVX2__)
  const auto mask = first_lanes<T>(count);
  if constexpr (sizeof(T) == 4) {
    return select(mask, Vec<T>(_mm256_maskload_ps(source, _mm256_castps_si256(mask))),
                  Vec<T>(rest));
  } else {
    return select(mask, Vec<T>(_mm256_maskload_pd(source, _mm256_castpd_si256(mask))),
                  Vec<T>(rest));
  }
#else
  T lanes[kLanes<T>];
  for (int i = 0; i < kLanes<T>; ++i) lanes[i] = i < count ? source[i] : rest;
  return load(lanes);
#endif
#endif
}

TG_INLINE Vec<int64_t> load(const int64_t* source, int64_t count) {
  return xsimd::bitwise_cast<int64_t>(load(reinterpret_cast<const double*>(source), count));
}

template <class T>
TG_INLINE void store(T* destination, Vec<T> values, int64_t count) {
#if defined(TG_SANITIZE)
  checked_store(destination, values, count);
#elif defined(__AVX512F__)
  const unsigned mask = (1u << count) - 1;
  if constexpr (sizeof(T) == 4) {
    _mm512_mask_storeu_ps(destination, __mmask16(mask), values);
  } else {
    _mm512_mask_storeu_pd(destination, __mmask8(mask), values);
  }
#else
  if (count == kLanes<T>) return store(destination, values);
  T lanes[kLanes<T>];
  store(lanes, values);
  for (int i = 0; i < kLanes<T> - 1; ++i) {
    if (i < count) destination[i] = lanes[i];
  }
#endif
}

// Calls `body(position, count)` for each vector of `length` elements. Only the last may be short,
// and it gets the same arithmetic as the others.
template <class T, class Body>
TG_INLINE void for_vectors(int64_t length, const Body& body) {
  int64_t position = 0;
  for (; position + kLanes<T> <= length; position += kLanes<T>) body(position, kLanes<T>);
  if (position < length) body(position, length - position);
}

// Calls `body(i)` for i = 0 .. N - 1, with i a constant, so that arrays can stay in registers.
template <int N, class Body>
TG_INLINE void unrolled(const Body& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) TG_LAMBDA {
    (body(std::integral_constant<int, I>()), ...);
  }(std::make_integer_sequence<int, N>());
}

// Interleaves the low halves of a and b, or the high halves.
template <bool kHigh, class T>
TG_INLINE Vec<T> interleave(Vec<T> a, Vec<T> b) {
#if defined(__AVX512F__)  // One instruction, where xsimd takes five.
  if constexpr (sizeof(T) == 4) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    return _mm512_permutex2var_ps(a, _mm512_add_epi32(low, _mm512_set1_epi32(8 * kHigh)), b);
  } else {
    const __m512i low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    return _mm512_permutex2var_pd(a, _mm512_add_epi64(low, _mm512_set1_epi64(4 * kHigh)), b);
  }
#else
  return kHigh ? xsimd::zip_hi(a, b) : xsimd::zip_lo(a, b);
#endif
}

// Transposes a square of vectors by perfect shuffles.
template <class T, int kRound = 1>
TG_INLINE void transpose(Vec<T> (&rows)[kLanes<T>]) {
  constexpr int kHalf = kLanes<T> / 2;
  Vec<T> next[kLanes<T>];
  unrolled<kHalf>([&](int i) TG_LAMBDA {
    next[2 * i] = interleave<false>(rows[i], rows[i + kHalf]);
    next[2 * i + 1] = interleave<true>(rows[i], rows[i + kHalf]);
  });
  unrolled<kLanes<T>>([&](int i) TG_LAMBDA { rows[i] = next[i]; });
  if constexpr (kRound < kHalf) transpose<T, 2 * kRound>(rows);
}

}  // namespace tg::cpu
