// The precompiled loops from which elementwise programs are run: one for each opcode and type.
#pragma once

#include <array>

#include "core/dtype.h"
#include "core/program.h"

namespace tg::cpu {

// The result may be one of the arguments.
using Loop = void (*)(int64_t count, void* result, const void* a, const void* b, const void* c);

// Indexed by opcode, then by which arguments are single values (bit 0 for the first).
using LoopTable = std::array<std::array<Loop, 7>, kOpcodeCount>;

// Adds `Family<T, Function, singles>::loop` for each mix of single and full arguments.
template <template <class, class, int, int> class Family, class T, Opcode kOpcode, class Function>
void add_loops(LoopTable& table, Function) {
  constexpr int kArity = arity_of(kOpcode);
  [&]<int... kSingles>(std::integer_sequence<int, kSingles...>) {
    table[int(kOpcode)] = {&Family<T, Function, kArity, kSingles>::loop...};
  }(std::make_integer_sequence<int, (1 << kArity) - 1>());
}

// Each fills in the loops that it has for the compute type `dtype`.
void add_integer_loops(LoopTable& table, DType dtype);
void add_float_loops(LoopTable& table, DType dtype);
// These write bools.
void add_comparison_loops(LoopTable& table, DType dtype);

}  // namespace tg::cpu
