// What follows from the kernels' descriptors for any instruction: names, costs and bounds.
#pragma once

#include "core/instruction.h"

namespace tg {

inline const char* name_of(const Kernel& kernel) { return traits_of(kernel).name; }
const char* name_of(Opcode opcode);
// The kernel's name, with the steps of its elementwise program if it has one.
std::string label_of(const Kernel& kernel);

// A map's program or a product's epilogue; else null.
const Program* program_of(const Kernel& kernel);

// Floating-point operations, counting an elementwise step as one.
double flops_of(const Instruction& instruction);
// Bytes read and written, each distinct element once.
int64_t bytes_of(const Instruction& instruction);
int64_t bytes_of(const View& view);

// Of the int64 result of a kernel; `known(i)` may give those of its i-th input.
std::optional<Bounds> bounds_of(const Kernel& kernel, const View& first_input, const View& result,
                                const auto& known) {
  if (traits_of(kernel).has(kernel::OnlyMoves)) return known(0);
  return TG_ASK(kernel, bounds(first_input, result, known), std::optional<Bounds>());
}

}  // namespace tg
