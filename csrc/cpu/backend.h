// The CPU backend: picks a kernel library and runs instructions on it.
#pragma once

#include <string>

namespace tg::cpu {

// Loads the kernels for the best instruction set, or for the one that TG_CPU_ISA names.
void load_kernels();
const std::string& isa();

// Called around a long kernel, so that other Python threads run meanwhile.
struct InterpreterLock {
  void* (*release)();
  void (*acquire)(void* token);
};
void set_interpreter_lock(InterpreterLock lock);

}  // namespace tg::cpu
