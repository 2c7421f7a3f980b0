#include "cpu/kernels/quicksort.h"

#include <vector>

#include "cpu/block.h"
#include "cpu/kernels/partition.h"
#include "cpu/parallel.h"

namespace tg::cpu {
namespace {

// A part of the array. Each split moves it between its home and the same place in a spare array.
template <class T>
struct Part {
  T *values, *other, *home;
  int64_t length;

  // A side that needs no more sorting is sent home, and comes back empty.
  std::pair<Part, Part> split() const {
    const T pivot = Sample(values, length).at_rank(Sample<T>::kSize / 2);
    const auto [low, low_is_flat] = split_at(pivot, values, length, other);
    if (low_is_flat && other != home) std::copy_n(other, low, home);
    return {{other, values, home, low_is_flat ? 0 : low},
            {other + low, values + low, home + low, length - low}};
  }
};

// Splits parts until they are short, and then sorts them side by side.
template <class T>
class Sorter {
 public:
  static constexpr int64_t kShort = 8 * kLanes<T>;

  void add(Part<T> part) {
    while (part.length > kShort) {
      auto [smaller, larger] = part.split();
      if (smaller.length > larger.length) std::swap(smaller, larger);
      add(smaller);
      part = larger;
    }
    if (part.length > 0) waiting_[count_++] = part;
    if (count_ == kLanes<T>) flush();
  }

  void flush() {
    const std::span parts(waiting_, std::exchange(count_, 0));
    int64_t pitch = 0;
    for (const Part<T>& part : parts) pitch = std::max(pitch, part.length);
    alignas(64) T lines[kLanes<T> * kShort];
    std::fill_n(lines, parts.size() * pitch, Sample<T>::kLast);
    for (T* line = lines; const Part<T>& part : parts)
      std::copy_n(part.values, part.length, std::exchange(line, line + pitch));
    sort_side_by_side(lines, parts.size(), pitch);
    for (T* line = lines; const Part<T>& part : parts)
      std::copy_n(std::exchange(line, line + pitch), part.length, part.home);
  }

 private:
  Part<T> waiting_[kLanes<T>];
  int count_ = 0;
};

}  // namespace

// Batcher's merge exchange. Its comparisons do not depend on the data, so each lane sorts a line.
template <class T>
void sort_side_by_side(T* lines, int64_t count, int64_t length) {
  const Scratch<Vec<T>> lanes(length);
  Vec<T>* v = lanes.data();
  if (count < kLanes<T>) std::fill_n(v, length, Vec<T>(0));
  const Block columns = Block::of(reinterpret_cast<T*>(v), 1, kLanes<T>);
  copy_block(count, length, Block::of(lines, length), columns);
  const int64_t top = std::bit_ceil(uint64_t(length)) / 2;
  for (int64_t p = top; p > 0; p /= 2) {
    for (int64_t q = 2 * top, r = 0, gap = p; q > p; q /= 2, r = p, gap = q - p) {
      // Every i whose bit p is as in r.
      for (int64_t i = r; i + gap < length; i = (((i | p) + 1) & ~p) | r) {
        const Vec<T> a = v[i], b = v[i + gap];
        v[i] = min(a, b), v[i + gap] = max(a, b);
      }
    }
  }
  copy_block(count, length, columns, Block::of(lines, length));
}

template <class T>
void quicksort(T* values, int64_t length) {
  const Scratch<T> spare(length);
  std::vector<Part<T>> parts{{values, spare.data(), values, length}};
  while (parts.size() < 32 && length / int64_t(parts.size()) > kGrain / 2) {
    const size_t count = parts.size();
    parts.resize(2 * count);
    parallel_tasks(count, [&](int64_t i) {
      if (parts[i].length > 0) std::tie(parts[i], parts[count + i]) = parts[i].split();
    });
  }
  parallel_tasks(parts.size(), [&](int64_t i) {
    Sorter<T> sorter;
    sorter.add(parts[i]);
    sorter.flush();
  });
}

template <class T>
Selected<T> quickselect(const T* values, int64_t length, int64_t rank) {
  constexpr int64_t kSamples = Sample<T>::kSize;
  const Scratch<T> front(length), back(length);
  int64_t below = 0;
  for (T *to = front.data(), *next = back.data(); length > kSamples; std::swap(to, next)) {
    // A pivot a little towards the middle leaves the rank on the short side.
    const int64_t place = 1 + (rank - below) * (kSamples - 2) / length;
    const T pivot = Sample(values, length).at_rank(place);
    const auto [low, low_is_flat] = split_at(pivot, values, length, to);
    if (rank >= below + low) {
      values = to + low, length -= low, below += low;
    } else if (low_is_flat) {
      return {pivot, below};
    } else {
      values = to, length = low;
    }
  }
  const T value = Sample(values, length).at_rank(rank - below);
  return {value, below + std::count_if(values, values + length, [=](T x) { return x < value; })};
}

template void sort_side_by_side(double*, int64_t, int64_t);
template void quicksort(int32_t*, int64_t);
template void quicksort(int64_t*, int64_t);
template void quicksort(float*, int64_t);
template void quicksort(double*, int64_t);
template Selected<int32_t> quickselect(const int32_t*, int64_t, int64_t);
template Selected<int64_t> quickselect(const int64_t*, int64_t, int64_t);

}  // namespace tg::cpu
