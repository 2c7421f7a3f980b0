// What quicksort and quickselect share: choosing a pivot, and splitting an array at it.
// The elements must be totally ordered, so no NaN.
#pragma once

#include <array>
#include <bit>

#include "cpu/kernels/simd.h"

namespace tg::cpu {

#if defined(__AVX2__)
inline constexpr bool kSplitsVectors = true;

// For each mask of 8 lanes: the lanes that it has, then the others.
inline constexpr auto kChosenFirst = [] {
  std::array<std::array<uint8_t, 8>, 256> orders{};
  for (int mask = 0; mask < 256; ++mask) {
    int chosen = 0, other = std::popcount(unsigned(mask));
    for (uint8_t lane = 0; lane < 8; ++lane)
      orders[mask][mask >> lane & 1 ? chosen++ : other++] = lane;
  }
  return orders;
}();

template <class T>
TG_INLINE Vec<T> chosen_first(Vec<T> values, xsimd::batch_bool<T> chosen) {
  const auto order_for = [](int mask) { return _mm_loadu_si64(&kChosenFirst[mask]); };
  Vec<int32_t> bits = xsimd::bitwise_cast<int32_t>(values);
#if defined(__AVX512F__)
  const unsigned mask = unsigned(chosen.mask());
  if constexpr (sizeof(T) == 8) {
    bits = _mm512_permutexvar_epi64(_mm512_cvtepu8_epi64(order_for(mask)), bits);
  } else {
    bits = _mm512_mask_expand_epi32(_mm512_maskz_compress_epi32(mask, bits),
                                    0xffff << std::popcount(mask),
                                    _mm512_maskz_compress_epi32(~mask, bits));
  }
#else
  const int halves = _mm256_movemask_ps(std::bit_cast<__m256>(chosen.data));
  bits = _mm256_permutevar8x32_epi32(bits, _mm256_cvtepu8_epi32(order_for(halves)));
#endif
  return xsimd::bitwise_cast<T>(bits);
}
#else
inline constexpr bool kSplitsVectors = false;
#endif

// Copies the elements that pass `is_low` to the front of `to` and the others to its back, in any
// order. Returns how many passed.
template <class T, class IsLow>
TG_INLINE int64_t partition(const T* from, int64_t length, T* to, const IsLow& is_low) {
  // Everything is written to both ends of the gap, and the end where it belongs moves past it.
  int64_t low = 0, i = 0;
  for (; i < (kSplitsVectors ? length % kLanes<T> : length); ++i) {
    const T value = from[i];
    to[low] = to[low + length - i - 1] = value;
    low += is_low(value);
  }
  if constexpr (kSplitsVectors) {
    for (; i < length; i += kLanes<T>) {
      const Vec<T> values = load(from + i);
      const auto chosen = is_low(values);
      const Vec<T> ordered = chosen_first(values, chosen);
      store(to + low, ordered), store(to + low + length - i - kLanes<T>, ordered);
      low += std::popcount(chosen.mask());
    }
  }
  return low;
}

struct Split {
  int64_t low;       // Never 0.
  bool low_is_flat;  // If not, the high part is not empty.
};

// Splits below the pivot, which is one of the elements; or above it, if it is the least.
template <class T>
Split split_at(T pivot, const T* from, int64_t length, T* to) {
  const int64_t below = partition(from, length, to, [=](auto x) TG_LAMBDA { return x < pivot; });
  if (below > 0) return {below, false};
  return {partition(from, length, to, [=](auto x) TG_LAMBDA { return x <= pivot; }), true};
}

inline constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;  // Its fraction, in 64 bits.

// A few of an array's elements, spread by the golden ratio so that no period fools them. Of an
// array that short, all.
template <class T>
class Sample {
 public:
  static constexpr int kSize = 16;
  static constexpr T kLast = std::is_integral_v<T> ? std::numeric_limits<T>::max() : kInfinity<T>;

  Sample(const T* values, int64_t length) {
    if (length <= kSize) {
      for (int i = 0; i < kSize; ++i) values_[i] = i < length ? values[i] : kLast;
      return;
    }
    unrolled<kSize>([&](int i) TG_LAMBDA {
      values_[i] = values[system::UInt128((i + 1) * kGoldenRatio) * uint64_t(length) >> 64];
    });
  }

  // The largest value that has at most `rank` others below it.
  T at_rank(int64_t rank) const {
    const Vec<T> one(1);
    Vec<T> best(std::is_integral_v<T> ? std::numeric_limits<T>::min() : -kLast);
    for (int first = 0; first < kSize; first += kLanes<T>) {
      const Vec<T> own = load(values_ + first);
      Vec<T> below(0);
      unrolled<kSize>([&](int i)
                          TG_LAMBDA { below = select(own > values_[i], below + one, below); });
      best = max(best, select(below <= T(rank), own, best));
    }
    T lanes[kLanes<T>];
    store(lanes, best);
    return std::ranges::max(lanes);
  }

 private:
  T values_[kSize];
};

}  // namespace tg::cpu
