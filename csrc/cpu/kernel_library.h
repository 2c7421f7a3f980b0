// The entry table of a kernel library. There is one library for each instruction set.
#pragma once

#include "core/instruction.h"
#include "cpu/threads.h"

namespace tg::cpu {

// What the module lends to a library.
struct Host {
  int (*num_threads)();
  void (*run_tasks)(int64_t count, Task task, const void* context);
};

struct KernelLibrary {
  void (*run)(const Instruction& instruction, std::span<const MemoryRange> upcoming);
};

using OpenKernelLibrary = KernelLibrary (*)(Host host);

}  // namespace tg::cpu
