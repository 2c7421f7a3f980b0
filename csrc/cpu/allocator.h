// A caching allocator: a training step reuses the blocks of the step before, without page faults.
#pragma once

#include <cstdint>

namespace tg::cpu {

// Blocks are aligned to a cache line. Raises at once if the machine cannot hold the block.
char* allocate(int64_t bytes);
void release(char* block, int64_t bytes);
void empty_cache();

// For working space that does not fit a thread's scratch stack. These need no lock.
char* allocate_scratch(int64_t bytes);
void release_scratch(char* block, int64_t bytes);
[[noreturn]] void refuse_working_space(int64_t bytes);

struct MemoryStats {
  int64_t live, peak, cached, cache_limit;  // The peak includes the blocks of `allocate_scratch`.
};
MemoryStats memory_stats();
void reset_peak_memory();

// Makes the n-th allocation from here on fail, or none if n is 0. Returns what was left of the
// count before.
int64_t fail_allocation(int64_t n);

}  // namespace tg::cpu
