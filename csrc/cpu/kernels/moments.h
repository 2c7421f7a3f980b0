// The mean and the variance of a group of values, as the norms find and use them.
#pragma once

#include "core/instruction.h"
#include "cpu/kernels/rescaling.h"
#include "cpu/kernels/simd.h"

namespace tg::cpu {

template <class T>
TG_INLINE Vec<T> gap_of(Vec<T> x, Vec<T> unit, Vec<T> mean) {
  return fms(x, unit, mean);
}

// A group's statistics, as core/instruction.h describes them.
template <class T>
struct Standardiser {
  T unit, mean, scale, offset;

  TG_INLINE Vec<T> operator()(Vec<T> x) const {
    return fma(gap_of<T>(x, unit, mean), Vec<T>(scale), Vec<T>(offset));
  }
  T slope() const { return scale * unit; }
};

template <class T>
Standardiser<T>* standardisers_in(const View& statistics) {
  static_assert(sizeof(Standardiser<T>) == kernel::kNormStatistics * sizeof(T));
  return statistics.data<Standardiser<T>>();
}

// Of the values times the unit.
template <class T>
struct Moments {
  T unit = 1, mean = 0;
  double mean_gap = 0, mean_square = 0;  // Of the gaps from that mean, which is rounded.

  // Changes the unit, once, if the sums were out of range. They must then be taken again.
  bool rescale(double epsilon) {
    if (unit != 1) return false;
    unit = unit_for<T>(double(mean) * mean + mean_square + epsilon, true);
    return unit != 1;
  }

  // Up to eight deviations from 0, the rounding of the mean moves a result by less than 1e-6.
  bool needs_mean_gap() const { return double(mean) * mean > 64 * mean_square; }

  double variance() const { return std::max(mean_square - mean_gap * mean_gap, 0.0); }

  Standardiser<T> standardiser(double epsilon) const {
    const double scale =
        1 / (unit == 1 ? std::sqrt(variance() + epsilon)
                       : std::hypot(std::sqrt(variance()), std::sqrt(epsilon) * unit));
    // The mean of a constant comes out exact, and so leaves no offset.
    const T nearest = T(mean + mean_gap);
    return {unit, nearest, T(scale), T((double(nearest) - mean - mean_gap) * scale)};
  }
};

}  // namespace tg::cpu
