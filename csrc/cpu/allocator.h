// A caching allocator: a training step reuses the blocks of the step before, without page faults.
#pragma once

#include <cstdint>

namespace tg::cpu {

// Blocks are aligned to a cache line. Raises at once if the machine cannot hold the block.
char* allocate(int64_t bytes);
void release(char* block, int64_t bytes);
void empty_cache();

struct MemoryStats {
  int64_t live, cached, cache_limit;
};
MemoryStats memory_stats();

}  // namespace tg::cpu
