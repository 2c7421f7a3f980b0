// The CPU backend: picks a kernel library and runs instructions on it.
#pragma once

#include <string>
#include <vector>

namespace tg::cpu {

// The instruction sets that this processor can run, best first.
std::vector<std::string> supported_isas();
// Loads the best one, or the one that TG_CPU_ISA names.
void load_kernels();
const std::string& isa();

// Called around a long kernel, so that other Python threads run meanwhile.
struct InterpreterLock {
  void* (*release)();
  void (*acquire)(void* token);
};
void set_interpreter_lock(InterpreterLock lock);

}  // namespace tg::cpu
