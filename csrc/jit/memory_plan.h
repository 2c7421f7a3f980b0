// Places temporaries so that those which are never alive together share memory.
#pragma once

#include "jit/graph.h"

namespace tg::jit {

struct MemoryPlan {
  struct Place {
    enum { Unused, Storage, Arena, Local } kind = Unused;
    int64_t offset = 0, bytes = 0;
  };
  // A Local buffer lives inside one stage, so a worker needs only its own block's part of it.
  std::vector<Place> places;
  int64_t arena_bytes = 0, local_bytes = 0;

  explicit MemoryPlan(const Graph& graph);
};

}  // namespace tg::jit
