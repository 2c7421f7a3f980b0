// Ordering along the last axis: sort, top-k and the position of an extreme.
#include <bit>

#include "cpu/portable/lines.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

template <class T>
using Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// An unsigned number that orders as the value does, with -0 equal to 0 and NaN largest.
template <class T>
Key<T> key_of(T value) {
  constexpr Key<T> kSign = Key<T>{1} << (8 * sizeof(Key<T>) - 1);
  if constexpr (std::is_integral_v<T>) {
    return Key<T>(value) ^ kSign;
  } else {
    const Key<T> bits = value == 0 ? 0 : std::bit_cast<Key<T>>(value);
    return value != value ? ~Key<T>{0} : bits & kSign ? ~bits : bits | kSign;
  }
}

template <class K>
struct Entry {
  K key;
  int64_t position;
  bool operator<(const Entry& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

// Byte by byte from the lowest. Returns whichever of the two arrays ends up in order.
template <class K>
Entry<K>* radix_sort(Entry<K>* entries, Entry<K>* spare, int64_t length) {
  for (size_t shift = 0; shift < 8 * sizeof(K); shift += 8) {
    int64_t starts[256] = {};
    for (int64_t i = 0; i < length; ++i) ++starts[entries[i].key >> shift & 255];
    if (starts[entries[0].key >> shift & 255] == length) continue;
    int64_t total = 0;
    for (int64_t& start : starts) total += std::exchange(start, total);
    for (int64_t i = 0; i < length; ++i)
      spare[starts[entries[i].key >> shift & 255]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

template <class T>
void sort_lines(bool descending, const View& x, const View& values, const View& positions) {
  const LoopNest lines = outer_loops(x.shape, 1, {&x, &values, &positions});
  const int64_t length = x.shape.back(), kept = values.shape.back();
  const Key<T> flip = descending ? ~Key<T>{0} : 0;
  for_lines<T>(x, lines, 100, [&](int64_t line, const T* source) {
    const bool few_kept = kept * 16 <= length, by_radix = !few_kept && length >= 128;
    const Scratch<Entry<Key<T>>> memory(by_radix ? 2 * length : length);
    auto* entries = memory.data();
    for (int64_t i = 0; i < length; ++i) entries[i] = {Key<T>(key_of(source[i]) ^ flip), i};
    if (by_radix) {
      entries = radix_sort(entries, entries + length, length);
    } else if (few_kept) {
      std::partial_sort(entries, entries + kept, entries + length);
    } else {
      std::sort(entries, entries + length);
    }
    const Scratch<T> sorted(kept);
    for (int64_t i = 0; i < kept; ++i) sorted[i] = source[entries[i].position];
    copy_block(1, kept, Block::of(sorted.data(), 0), line_of(values, lines, 1, line));
    copy_block(1, kept, Block::of(&entries->position, 0, 2), line_of(positions, lines, 2, line));
  });
}

template <class T, class Better>
int64_t position_of_best(const T* x, int64_t length, Better better) {
  int64_t best = 0;
  T value = x[0];
  for (int64_t i = 0; i < length; ++i) {
    if (better(value, x[i]) || value == x[i]) [[likely]]
      continue;
    if (x[i] != x[i]) return i;
    value = x[best = i];
  }
  return best;
}

}  // namespace

template <>
void run(const kernel::Sort& sort, Views inputs, Views outputs) {
  if (outputs[0]->numel() == 0) return;
  with_compute_type(inputs[0]->dtype, [&]<class T> {
    sort_lines<T>(sort.descending, *inputs[0], *outputs[0], *outputs[1]);
  });
}

template <>
void run(const kernel::ArgReduce& extreme, Views inputs, Views outputs) {
  const View& x = *inputs[0];
  int64_t* out = outputs[0]->data<int64_t>();
  with_compute_type(x.dtype, [&]<class T> {
    for_lines<T>(x, outer_loops(x.shape, 1, {&x}), 8, [&](int64_t line, const T* values) {
      out[line] = extreme.largest ? position_of_best(values, x.shape.back(), std::greater<T>())
                                  : position_of_best(values, x.shape.back(), std::less<T>());
    });
  });
}

}  // namespace tg::cpu
