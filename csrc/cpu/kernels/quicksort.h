// Sorting and selecting among plain numbers, none of them NaN. T has 4 or 8 bytes.
#pragma once

#include <cstdint>

namespace tg::cpu {

// Sorts up to a vector's worth of contiguous lines at once.
template <class T>
void sort_side_by_side(T* lines, int64_t count, int64_t length);

template <class T>
void quicksort(T* values, int64_t length);

template <class T>
struct Selected {
  T value;
  int64_t below;  // How many elements are less.
};

// The value that a sort would put at position `rank`. For integers.
template <class T>
Selected<T> quickselect(const T* values, int64_t length, int64_t rank);

}  // namespace tg::cpu
