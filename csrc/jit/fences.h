// For a sanitized build: gaps between temporaries, in which AddressSanitizer reports any access.
#pragma once

#include "jit/memory_plan.h"

namespace tg::jit {

class Fences {
 public:
  Fences() = default;
  // Changes the plan, so that each temporary has memory of its own with a gap after it.
  explicit Fences(MemoryPlan& memory);

  void put_up(char* arena, int workers) const;

 private:
  struct Region {
    int64_t bytes = 0;
    std::vector<std::pair<int64_t, int64_t>> gaps;  // Offsets and sizes.

    void poison(char* start) const;
  };

  Region arena_, local_;
};

}  // namespace tg::jit
