// The entry table of a kernel library. There is one library for each instruction set.
#pragma once

#include "core/instruction.h"
#include "cpu/threads.h"

namespace tg::cpu {

// What the module lends to a library.
struct Host {
  int (*num_threads)();
  void (*run_tasks)(int64_t count, Task task, const void* context);
  char* (*allocate_scratch)(int64_t bytes);
  void (*release_scratch)(char* block, int64_t bytes);
  int64_t l2_cache_bytes;
};

struct KernelLibrary {
  void (*run)(const Instruction& instruction, std::span<const MemoryRange> upcoming);
  // Gives the calling thread its scratch stack, if it has none. Returns whether it has one.
  bool (*reserve_scratch)();
};

inline constexpr int64_t kScratchStackBytes = 16 << 20;  // Only touched pages become resident.

using OpenKernelLibrary = KernelLibrary (*)(Host host);

}  // namespace tg::cpu
