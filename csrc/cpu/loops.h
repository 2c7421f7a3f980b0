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

// Element by element, left to the compiler to vectorise.
template <class T, class Function, int kArity, int kSingles>
struct ScalarLoop {
  static void loop(int64_t count, void* result, const void* a, const void* b, const void* c) {
    const T *x = static_cast<const T*>(a), *y = static_cast<const T*>(b),
            *z = static_cast<const T*>(c);
    const T x0 = *x, y0 = *y, z0 = *z;
#pragma GCC ivdep
    for (int64_t i = 0; i < count; ++i) {
      T& out = static_cast<T*>(result)[i];
      if constexpr (kArity == 1) {
        out = T(Function()(x[i]));
      } else if constexpr (kArity == 2) {
        out = T(Function()(kSingles & 1 ? x0 : x[i], kSingles & 2 ? y0 : y[i]));
      } else {
        out = T(Function()(kSingles & 1 ? x0 : x[i], kSingles & 2 ? y0 : y[i],
                           kSingles & 4 ? z0 : z[i]));
      }
    }
  }
};

// Each fills in the loops that it has for the compute type `dtype`.
void add_scalar_loops(LoopTable& table, DType dtype);
void add_vector_loops(LoopTable& table, DType dtype);

}  // namespace tg::cpu
