// Scans and sorts along the last axis.
#pragma once

#include "reduce.cuh"

// A thread takes one segment of a line. With several, a first launch finds each segment's total.
template <class Reducer, class In, class Out, int kDepth>
struct Scan {
  using Total = typename Reducer::Total;

  Value input, output;
  Nest<2, kDepth> nest;
  i64 lines, length, input_step, output_step, segment;
  Total* totals;  // (lines, segments): written if there is no output, and else already scanned.

  __forceinline__ void run() const {
    const i64 segments = ceil_div(length, segment);
    i64 index = thread_index(), offsets[2] = {};
    const i64 line = peel(index, lines);
    if (index >= segments) return;
    nest.advance(line, offsets);
    const In* from = input.pointer<In>() + offsets[0];
    Out* to = output.pointer<Out>();
    Total total = to && index > 0 ? at(totals + line * segments + index - 1) : Reducer::start();
    for (i64 i = index * segment; i < lesser((index + 1) * segment, length); ++i) {
      total = Reducer::combine(total, convert<Total>(at(from + i * input_step)));
      if (to) at(to + offsets[1] + i * output_step) = convert<Out>(total);
    }
    if (!to) at(totals + line * segments + index) = total;
  }
};

struct alignas(16) Entry {
  u64 key;
  i64 position;

  __forceinline__ bool operator<(Entry other) const {
    return key < other.key || (key == other.key && position < other.position);
  }
};

// A merge sort in which each element finds its own place: by counting in the first short runs, and
// then by a binary search of the neighbouring run.
template <class Stored, int kDepth>
struct Sort {
  enum Phase { kStart, kMerge, kFinish };

  Value input, skipped, values, positions;
  Nest<3, kDepth> nest;
  i64 lines, length, kept, steps[3], descending;
  i64 phase, run_length;
  Entry *from, *to;

  // Orders as the value does, with -0 equal to 0 and NaN largest.
  __forceinline__ Entry entry(const Stored* line, i64 position) const {
    constexpr u64 kSign = 1ull << 63;
    auto value = widen(at(line + position * steps[0]));
    u64 key;
    if constexpr (kIsFloat<decltype(value)>) {
      const u64 bits = value == 0 ? 0 : bits_as<u64>(double(value));
      key = value != value ? ~0ull : bits & kSign ? ~bits : bits | kSign;
    } else {
      key = u64(value) ^ kSign;
    }
    return {descending ? ~key : key, position};
  }

  __forceinline__ void run() const {
    i64 line = thread_index(), offsets[3] = {};
    const i64 i = peel(line, phase == kFinish ? kept : length), origin = line * length;
    if (line >= lines) return;
    if (phase == kMerge) return merge(from + origin, to + origin, i);
    nest.advance(line, offsets);
    const Stored* source = input.pointer<Stored>() + offsets[0];
    if (phase == kFinish) {
      const i64 position = at(from + origin + skipped.integer() + i).position;
      at(values.pointer<Stored>() + offsets[1] + i * steps[1]) = at(source + position * steps[0]);
      if (i64* out = positions.pointer<i64>()) at(out + offsets[2] + i * steps[2]) = position;
      return;
    }
    const Entry own = entry(source, i);
    const i64 first = i & -run_length, end = lesser(first + run_length, length);
    i64 place = first;
    for (i64 other = first; other < end; ++other) place += entry(source, other) < own;
    at(to + origin + place) = own;
  }

  __forceinline__ void merge(const Entry* runs, Entry* merged, i64 i) const {
    const Entry own = at(runs + i);
    const i64 first = lesser((i & -run_length) ^ run_length, length);
    i64 low = first, high = lesser(first + run_length, length);
    while (low < high) {
      const i64 middle = (low + high) / 2;
      if (at(runs + middle) < own)
        low = middle + 1;
      else
        high = middle;
    }
    at(merged + (i & ~run_length) + low - first) = own;
  }
};
