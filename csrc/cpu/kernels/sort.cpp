// Ordering along the last axis: sort, top-k and the element of one rank.
//
// What gets sorted is tickets: words that hold the leading bits of an element's key above its
// position. No two are equal, so any sort of them is stable.
#include <bit>
#include <cmath>
#include <vector>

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
constexpr int64_t kShortestPicked = 64;         // Shorter lines are sorted sooner.
constexpr int64_t kShortestStreamed = 1 << 19;  // The keys of shorter lines stay in the cache.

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

  void issue(uint64_t* TG_RESTRICT tickets) const {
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

// Also fills a vector after the keys, so that they can be read in whole vectors.
template <class T>
void write_keys(const T* values, int64_t length, bool descending, Key<T>* TG_RESTRICT keys) {
  for (int64_t i = 0; i < length; ++i) keys[i] = key_of(values[i]) ^ -Key<T>(descending);
  store(keys + length, Vec<Key<T>>(0));
}

// Finds the positions of the first ranks or of a single one, from left to right, given the key of
// the last of them.
template <class K>
struct Picker {
  Ranks ranks;
  K last;
  int64_t rank_of_tie, found = 0;

  // Takes the next keys of the line, which begin at position `start`.
  void take(const K* keys, int64_t count, int64_t start, int64_t* positions) {
    Picker p = *this;
    for (int64_t first = 0; first < count && p.found < p.ranks.kept; first += kLanes<K>) {
      const Vec<K> some = load(keys + first);
      uint64_t candidates = p.ranks.skipped ? (some == p.last).mask() : (some <= p.last).mask();
      for (; candidates && p.found < p.ranks.kept; candidates &= candidates - 1) {
        const int64_t i = first + std::countr_zero(candidates);
        positions[p.found] = start + i;
        // Ties with the last key take their ranks in order of position.
        p.found += keys[i] < p.last ||
                   uint64_t(p.rank_of_tie++ - p.ranks.skipped) < uint64_t(p.ranks.kept);
      }
    }
    *this = p;
  }
};

template <class T>
void pick(const T* values, int64_t length, const Ranks ranks, int64_t* positions) {
  const Scratch<Key<T>> keys(length + kLanes<Key<T>>);
  write_keys(values, length, ranks.descending, keys.data());
  const auto [last, below] = quickselect(keys.data(), length, ranks.skipped + ranks.kept - 1);
  Picker<Key<T>>{ranks, last, below}.take(keys.data(), length, 0, positions);
}

// A line whose keys are made a piece at a time, because they would take more memory than it does.
template <class T>
struct LongLine {
  using K = Key<T>;
  static constexpr int64_t kPiece = 2048;
  Block line;
  int64_t length;
  bool descending;

  T at(int64_t position) const {
    T value;
    convert(1, line.at(0, position).data, line.dtype, &value, kDTypeOf<T>);
    return value;
  }

  // Calls `body(keys, count, start)` until it returns false.
  template <class Body>
  void for_pieces(const Body& body) const {
    alignas(64) K keys[kPiece + kLanes<K>];
    for (int64_t start = 0; start < length; start += kPiece) {
      const int64_t count = std::min(kPiece, length - start);
      write_keys(PlainRows<T>(line.at(0, start), 1, count)[0], count, descending, keys);
      if (!body(keys, count, start)) return;
    }
  }

  // Like `quickselect`. Two keys of a sample very likely enclose the rank, and one pass collects
  // the few that lie between them.
  Selected<K> select(int64_t rank) const {
    const int64_t samples = length / 256, place = std::min(rank / 256, samples - 1);
    const Scratch<K> sample(samples);
    for (int64_t i = 0; i < samples; ++i)
      sample[i] = key_of(at(256 * i + (uint64_t(i) * kGoldenRatio >> 56))) ^ -K(descending);
    const auto sampled = [&](int64_t i) {
      using Limits = std::numeric_limits<K>;
      return i < 0          ? Limits::min()
             : i >= samples ? Limits::max()
                            : quickselect(sample.data(), samples, i).value;
    };
    for (auto margin = int64_t(4 + 3 * std::sqrt(double(place * (samples - place) / samples)));;
         margin *= 4) {
      const K low = sampled(place - margin), high = sampled(place + margin);
      int64_t below = 0, to_low = 0, to_high = 0;
      std::vector<K> between;
      for_pieces([&](const K* keys, int64_t count, int64_t) {
        K counts[3] = {};
        for (int64_t i = 0; i < count; ++i)
          counts[0] += keys[i] < low, counts[1] += keys[i] <= low, counts[2] += keys[i] <= high;
        below += counts[0], to_low += counts[1], to_high += counts[2];
        if (counts[2] == counts[1]) return true;
        K parts[kPiece];
        const int64_t inside =
            partition(keys, count, parts, [=](auto x) TG_LAMBDA { return (x > low) & (x < high); });
        between.insert(between.end(), parts, parts + inside);
        return true;
      });
      if (rank < below || rank >= to_high) continue;
      const int64_t inside = between.size();
      if (rank < to_low) return {low, below};
      if (rank >= to_low + inside) return {high, to_low + inside};
      const auto [key, less] = quickselect(between.data(), inside, rank - to_low);
      return {key, to_low + less};
    }
  }

  // Like `pick`, and gives the values too.
  void pick(const Ranks ranks, int64_t* positions, T* values) const {
    const auto [last, below] = select(ranks.skipped + ranks.kept - 1);
    Picker<K> picker{ranks, last, below};
    std::fill_n(positions, ranks.kept, 0);
    for_pieces([&](const K* keys, int64_t count, int64_t start) {
      picker.take(keys, count, start, positions);
      return picker.found < ranks.kept;
    });
    // The bound matters only if another thread writes to the line meanwhile.
    for (int64_t i = 0; i < ranks.kept; ++i)
      values[i] = at(positions[i] = std::min(positions[i], length - 1));
  }
};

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
  const bool picks = (skipped == 0 || kept == 1) && 2 * kept + kShortestPicked <= length;
  // Reading many picked values one by one would be slow, and they take memory of their own anyway.
  if (picks && length >= kShortestStreamed && kept <= length / 64) {
    const Scratch<int64_t> picked(kept), order(kept);
    const Scratch<T> chosen(kept);
    LongLine<T>{x, length, descending}.pick(ranks, picked.data(), chosen.data());
    sort_band<T>(Block::of(chosen.data(), kept), 1, kept, {descending, 0, kept}, values,
                 Block::of(order.data(), kept));
    for (int64_t i = 0; i < kept; ++i) order[i] = picked[order[i]];
    if (positions.data) copy_block(1, kept, Block::of(order.data(), kept), positions);
    return;
  }
  const PlainRows<T> rows(x, count, length);
  const PackedResult<T> sorted(values, count, kept, kept);
  if (!positions.data && count == 1 && kept == length && !descending) {
    std::copy_n(rows[0], length, sorted[0]);
    if (are_plain(sorted[0], length)) {
      quicksort(sorted[0], length);
      return sorted.deliver();
    }
  }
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
    using T = std::conditional_t<(sizeof(Stored) < 4), int32_t, Stored>;
    lines.for_bands(height, 8 * length + 24 * ranks.kept, [&](const Lines::Band& band) {
      sort_band<T>(band[0], band.height, length, ranks, band[1], positions ? band[2] : Block{});
    });
  });
}

}  // namespace tg::cpu
