// Finds the places of a scatter that many values are added to.
#pragma once

#include <bit>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/instruction.h"
#include "cpu/parallel.h"

namespace tg::cpu {

using kernel::kMostPlainAdditions;

// The offsets of a place and of all the values that go to it, in order.
struct Crowd {
  int64_t place;
  std::vector<int64_t> values;
};

// Takes the pairs of each crowded place out of the two lists, and lowers `count` to match. A few
// other places may come with them.
inline std::vector<Crowd> take_crowds(int64_t* places, int64_t* values, int64_t& count) {
  std::vector<Crowd> crowds;
  if (count <= kMostPlainAdditions) return crowds;
  // Places are counted by their hash, so that the time follows the pairs and not the target's size.
  const int bits = std::bit_width(uint64_t(count) / 8);
  const Scratch<uint8_t> hits(int64_t{1} << bits);
  std::fill_n(hits.data(), int64_t{1} << bits, 0);
  const auto hits_at = [&](int64_t place) -> uint8_t& {
    return hits[int64_t(uint64_t(place) * 0x9E3779B97F4A7C15 >> (64 - bits))];
  };
  bool is_any_crowded = false;
  for (int64_t place : std::span(places, count)) {
    uint8_t& own = hits_at(place);
    own += own <= kMostPlainAdditions;
    is_any_crowded |= own > kMostPlainAdditions;
  }
  if (!is_any_crowded) return crowds;

  std::unordered_map<int64_t, size_t> crowd_at;
  int64_t kept = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (hits_at(places[i]) <= kMostPlainAdditions) {
      places[kept] = places[i], values[kept++] = values[i];
      continue;
    }
    const auto [entry, is_new] = crowd_at.try_emplace(places[i], crowds.size());
    if (is_new) crowds.push_back({places[i], {}});
    crowds[entry->second].values.push_back(values[i]);
  }
  count = kept;
  return crowds;
}

}  // namespace tg::cpu
