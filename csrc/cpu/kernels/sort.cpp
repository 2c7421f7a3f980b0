// Ordering along the last axis: sort, top-k and the element of one rank.
//
// What gets sorted is tickets: words that hold the leading bits of an element's key above its
// position. No two are equal, so any sort of them is stable.
#include <bit>

#include "cpu/kernels/partition.h"
#include "cpu/kernels/quicksort.h"
#include "cpu/lines.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

template <class T>
using Key = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;

// The bits of a float without its sign.
template <class T>
constexpr Key<T> size_bits(T value) {
  return std::bit_cast<Key<T>>(value) & std::numeric_limits<Key<T>>::max();
}

// An integer that orders as the value does, with -0 equal to 0 and NaN largest.
template <class T>
Key<T> key_of(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    constexpr Key<T> kInfinite = size_bits(kInfinity<T>);
    const Key<T> size = size_bits(value), key = std::bit_cast<Key<T>>(value) < 0 ? -size : size;
    return size > kInfinite ? kInfinite + 1 : key;
  }
}

// With this bit set, tickets order as normal doubles, for which every processor has a vector min.
constexpr uint64_t kNormal = uint64_t{1} << 61;
constexpr int64_t kSideBySide = kLanes<double>, kLongestSideBySide = 256 * kSideBySide;
constexpr int64_t kShortestPicked = 64;  // Shorter lines are sorted sooner.

// How one line's elements become tickets.
template <class T>
struct Line {
  const T* values = nullptr;
  int64_t length = 0;
  Key<T> flip = 0, lowest = std::numeric_limits<Key<T>>::max();
  int position_bits = 0, key_bits = 0, dropped_bits = 0;

  Line() = default;
  Line(const T* values, int64_t length, bool descending)
      : values(values), length(length), flip(-descending) {
    Key<T> least = lowest, most = ~lowest;
    for (int64_t i = 0; i < length; ++i)
      least = std::min(least, key(i)), most = std::max(most, key(i));
    lowest = least;
    position_bits = std::bit_width(uint64_t(length));
    // A long line of doubles has too many ties in the 20 bits that would follow the exponent.
    const int wanted = std::is_same_v<T, double> && length > 1 << 16 ? 44 : 32;
    const int range_bits = std::bit_width(above_lowest(most));
    key_bits = std::min({range_bits, wanted, 61 - position_bits});
    dropped_bits = range_bits - key_bits;
  }

  Key<T> key(int64_t position) const { return key_of(values[position]) ^ flip; }
  auto above_lowest(Key<T> key) const { return std::make_unsigned_t<Key<T>>(key - lowest); }
  int64_t position_of(uint64_t ticket) const {
    return ticket & ((uint64_t{1} << position_bits) - 1);
  }

  void issue(uint64_t* __restrict tickets) const {
    const Line line = *this;
    for (int64_t i = 0; i < line.length; ++i) {
      const uint64_t leading = line.above_lowest(line.key(i)) >> line.dropped_bits;
      tickets[i] = kNormal | leading << line.position_bits | i;
    }
  }

  // Orders the neighbours among sorted tickets that only their dropped bits tell apart.
  void break_ties(uint64_t* tickets) const {
    for (int64_t end = 1; dropped_bits && end < length; ++end) {
      const int64_t begin = end - 1;
      while (end < length && (tickets[end] ^ tickets[begin]) >> position_bits == 0) ++end;
      if (end - begin == 1) continue;
      const auto before = [&](uint64_t a, uint64_t b) {
        return key(position_of(a)) < key(position_of(b));
      };
      if (!std::is_sorted(tickets + begin, tickets + end, before))
        std::stable_sort(tickets + begin, tickets + end, before);
    }
  }
};

// Sorts `bits` bits from bit `shift` up, a digit at a time from the lowest.
void radix_sort(uint64_t* tickets, int64_t length, int shift, int bits) {
  const int passes = int(ceil_div(bits, length < 4096 ? 8 : 11));
  if (passes == 0) return;
  const int digit = int(ceil_div(bits, passes));
  const uint64_t mask = (1 << digit) - 1;
  const Scratch<uint64_t> spare(length);
  uint64_t *from = tickets, *to = spare.data();
  int64_t starts[1 << 11];
  for (int pass = 0; pass < passes; ++pass, shift += digit, std::swap(from, to)) {
    std::fill_n(starts, mask + 1, 0);
    for (int64_t i = 0; i < length; ++i) ++starts[from[i] >> shift & mask];
    int64_t total = 0;
    for (int64_t& start : std::span(starts, mask + 1)) total += std::exchange(start, total);
    for (int64_t i = 0; i < length; ++i) {
      const uint64_t ticket = from[i];
      to[starts[ticket >> shift & mask]++] = ticket;
    }
  }
  if (from != tickets) std::copy_n(from, length, tickets);
}

// Leaves the order of `count` lines in the rows of `positions`.
template <class T>
void order_lines(const PlainRows<T>& rows, int64_t count, int64_t length, bool descending,
                 int64_t* positions) {
  uint64_t* tickets = reinterpret_cast<uint64_t*>(positions);
  Line<T> lines[kSideBySide];
  for (int64_t row = 0; row < count; ++row) {
    lines[row] = {rows[row], length, descending};
    lines[row].issue(tickets + row * length);
  }
  const bool side_by_side =
      length < 128 || (2 * count > kSideBySide && length <= kLongestSideBySide);
  if (side_by_side) sort_side_by_side(reinterpret_cast<double*>(tickets), count, length);
  for (const Line<T> line : std::span(lines, count)) {
    // Several passes of a radix sort are slow once they leave the cache.
    if (kSplitsVectors && length >= 1 << 18 && line.key_bits > 22) {
      quicksort(reinterpret_cast<double*>(tickets), length);
    } else if (!side_by_side) {
      radix_sort(tickets, length, line.position_bits, line.key_bits);
    }
    line.break_ties(tickets);
    for (int64_t i = 0; i < length; ++i) tickets[i] = line.position_of(tickets[i]);
    tickets += length;
  }
}

// The part of each line's order that is asked for.
struct Ranks {
  bool descending;
  int64_t skipped, kept;
};

// Finds the positions of the first ranks or of a single one, from left to right, without sorting.
template <class T>
void pick(const T* values, int64_t length, const Ranks ranks, int64_t* positions) {
  using K = Key<T>;
  const Scratch<K> memory(length + kLanes<K>);
  K* __restrict keys = memory.data();
  for (int64_t i = 0; i < length; ++i) keys[i] = key_of(values[i]) ^ -K(ranks.descending);
  store(keys + length, Vec<K>(0));
  const auto [last, below] = quickselect(keys, length, ranks.skipped + ranks.kept - 1);
  int64_t found = 0, rank_of_tie = below;
  for (int64_t first = 0; found < ranks.kept; first += kLanes<K>) {
    const Vec<K> some = load(keys + first);
    uint64_t candidates = ranks.skipped ? (some == last).mask() : (some <= last).mask();
    for (; candidates && found < ranks.kept; candidates &= candidates - 1) {
      const int64_t position = positions[found] = first + std::countr_zero(candidates);
      // Ties with the last key take their ranks in order of position.
      found +=
          keys[position] < last || uint64_t(rank_of_tie++ - ranks.skipped) < uint64_t(ranks.kept);
    }
  }
}

// Like `order_lines`, for rows of `ranks.kept` positions.
template <class T>
void pick_and_order(const PlainRows<T>& rows, int64_t count, int64_t length, const Ranks ranks,
                    int64_t* positions) {
  const int64_t kept = ranks.kept;
  const Scratch<int64_t> picked(count * kept);
  const Scratch<T> values(count * kept);
  for (int64_t row = 0; row < count; ++row) {
    pick(rows[row], length, ranks, &picked[row * kept]);
    for (int64_t i = row * kept; i < (row + 1) * kept; ++i) values[i] = rows[row][picked[i]];
  }
  order_lines(PlainRows<T>(Block::of(values.data(), kept), count, kept), count, kept,
              ranks.descending, positions);
  for (int64_t first = 0; first < count * kept; first += kept) {
    for (int64_t& position : std::span(positions + first, kept))
      position = picked[first + position];
  }
}

// Rows of `pitch` elements, some of which are for a block: in its own memory if they can be.
// A block without data wants none.
template <class T>
class PackedResult {
 public:
  PackedResult(const Block& block, int64_t rows, int64_t columns, int64_t pitch)
      : block_(block),
        rows_(rows),
        columns_(columns),
        pitch_(pitch),
        in_place_(block.dtype == kDTypeOf<T> && block.column_stride == 1 && pitch == columns &&
                  (rows == 1 || block.row_stride == pitch)),
        copy_(in_place_ ? 0 : rows * pitch) {}

  T* operator[](int64_t row) const {
    return (in_place_ ? reinterpret_cast<T*>(block_.data) : copy_.data()) + row * pitch_;
  }
  void deliver(int64_t first_column = 0) const {
    if (in_place_ || !block_.data) return;
    copy_block(rows_, columns_, Block::of(&copy_[first_column], pitch_), block_);
  }

 private:
  Block block_;
  int64_t rows_, columns_, pitch_;
  bool in_place_;
  Scratch<T> copy_;
};

// Whether the processor orders these values as their keys, and equal ones are the same bits.
template <class T>
bool are_plain(const T* values, int64_t length) {
  Key<T> odd = 0;
  if constexpr (std::is_floating_point_v<T>) {
    for (int64_t i = 0; i < length; ++i) {
      const Key<T> size = size_bits(values[i]);
      const bool is_tiny = size < size_bits(std::numeric_limits<T>::min());
      odd |= size > size_bits(kInfinity<T>) ? 1 : is_tiny ? std::bit_cast<Key<T>>(values[i]) : 0;
    }
  }
  return !odd;
}

// `positions` has no data if they are not wanted.
template <class T>
void sort_band(const Block& x, int64_t count, int64_t length, const Ranks ranks,
               const Block& values, const Block& positions) {
  const auto [descending, skipped, kept] = ranks;
  const PlainRows<T> rows(x, count, length);
  const PackedResult<T> sorted(values, count, kept, kept);
  if (!positions.data && count == 1 && kept == length && !descending) {
    std::copy_n(rows[0], length, sorted[0]);
    if (are_plain(sorted[0], length)) {
      quicksort(sorted[0], length);
      return sorted.deliver();
    }
  }
  const bool picks = (skipped == 0 || kept == 1) && 2 * kept + kShortestPicked <= length;
  const PackedResult<int64_t> order(positions, count, kept, picks ? kept : length);
  if (picks) {
    pick_and_order(rows, count, length, ranks, order[0]);
  } else {
    order_lines(rows, count, length, descending, order[0]);
  }
  const int64_t first = picks ? 0 : skipped;
  for (int64_t row = 0; row < count; ++row) {
    const T* source = rows[row];
    const int64_t* places = order[row] + first;
    T* out = sorted[row];
    for (int64_t i = 0; i < kept; ++i) out[i] = source[places[i]];
  }
  order.deliver(first), sorted.deliver();
}

}  // namespace

template <>
void run(const kernel::Sort& sort, Views inputs, Views outputs) {
  const View &x = *inputs[0], &values = *outputs[0], *positions = outputs[1];
  if (values.numel() == 0) return;
  const int64_t length = x.shape.back(), height = length <= kLongestSideBySide ? kSideBySide : 1;
  const Ranks ranks{sort.descending, inputs[1]->integer, values.shape.back()};
  const Lines lines{&x, &values, positions ? positions : &values};
  with_compute_type(x.dtype, [&]<class Stored> {
    using T = std::conditional_t<sizeof(Stored) == 1, int32_t, Stored>;
    lines.for_bands(height, 8 * length + 24 * ranks.kept, [&](const Lines::Band& band) {
      sort_band<T>(band[0], band.height, length, ranks, band[1], positions ? band[2] : Block{});
    });
  });
}

}  // namespace tg::cpu
