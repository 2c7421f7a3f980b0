// A sum, or a sum of squares, can leave a float's range although the mean or the root that is
// wanted lies well inside it. Kernels take the plain sum first. In the rare case that it fails,
// they take it again on values multiplied by a power of two, the unit, which rounds nothing.
#pragma once

#include <cmath>

namespace tg::cpu {

// The largest T, shrunk, has a square that can be summed. The smallest, grown, has one above 0.
template <class T>
inline constexpr T kShrink = sizeof(T) == 4 ? 0x1p-72 : 0x1p-600;
template <class T>
inline constexpr T kGrow = sizeof(T) == 4 ? 0x1p80 : 0x1p600;
// A smaller sum may have lost its squares to underflow, and does not overflow when it is grown.
template <class T>
inline constexpr T kSmallestSumOfSquares = sizeof(T) == 4 ? 0x1p-60 : 0x1p-800;

// The unit in which to sum again; 1 if the plain sum is good.
template <class T>
T unit_for(double sum, bool is_of_squares) {
  if (!std::isfinite(sum)) return kShrink<T>;
  return is_of_squares && sum < kSmallestSumOfSquares<T> ? kGrow<T> : 1;
}

}  // namespace tg::cpu
