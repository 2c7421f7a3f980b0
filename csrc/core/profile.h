// Times every kernel while it is switched on.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "core/instruction.h"

namespace tg {

struct ProfileEvent {
  std::string name, shapes;
  int64_t start, duration;  // In nanoseconds.
  int worker;
  double flops;
  int64_t bytes;
};

inline std::atomic<bool> profiling = false;

void start_profile();
std::vector<ProfileEvent> stop_profile();
void run_and_record(const Instruction& instruction, int worker, const std::function<void()>& run);

template <class Run>
void profiled(const Instruction& instruction, int worker, const Run& run) {
  if (profiling.load(std::memory_order_relaxed)) [[unlikely]]
    return run_and_record(instruction, worker, run);
  run();
}

}  // namespace tg
