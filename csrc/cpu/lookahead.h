// A matrix product leaves the memory bus idle, and what follows it is usually waiting for that bus.
// So while it multiplies, the tile kernel fetches memory that its thread is about to need.
#pragma once

#include "core/instruction.h"

namespace tg::cpu {

// Names that memory, on this thread, for as long as it lives.
class Lookahead {
 public:
  static constexpr int64_t kBytesPerStep = 32;

  explicit Lookahead(std::span<const MemoryRange> ranges)
      : ranges_(ranges), outer_(std::exchange(current, this)) {}
  ~Lookahead() { current = outer_; }

  // Where to fetch from during this many steps; null when nothing is left.
  const char* take(int64_t steps) {
    while (!ranges_.empty() && taken_ >= ranges_[0].bytes) ranges_ = ranges_.subspan(1), taken_ = 0;
    return ranges_.empty()
               ? nullptr
               : ranges_[0].start + std::exchange(taken_, taken_ + steps * kBytesPerStep);
  }

  static inline thread_local Lookahead* current = nullptr;

 private:
  std::span<const MemoryRange> ranges_;
  int64_t taken_ = 0;
  Lookahead* outer_;
};

}  // namespace tg::cpu
