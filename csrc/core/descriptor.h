// What a kernel's struct in core/instruction.h can say of itself. vmap, the jit, the profiler, the
// backends and the ONNX export know a kernel by this alone.
//
// The struct's fields are the kernel's attributes, `enum In` and `enum Out` name its operands in
// order, and `kTraits` is its Traits. The first input is never null. It has the members below only
// where the default, in brackets, is not right; a derived struct inherits those that it leaves out.
//   TG_ATTRIBUTES(...)            what the export hears, with an enum as its `name_of` [nothing]
//   flops(in, out)                [one for each element of the first input or output]
//   rows(in, out)                 see Rows [the jit runs it whole]
//   takes_strided_rows(i, is_output)  whether only that operand's last axis must be contiguous [no]
//   all_indices(in, out, test)    whether test(index, IndexLimits) holds for each index [has none]
//   reject(index, size)           raises for one that fails
//   bounds(x, result, known)      of the last output, if int64; x is the first input, and known(i)
//                                 may give the bounds of the i-th [unknown]
#pragma once

#include <optional>
#include <span>
#include <variant>

#include "core/view.h"

namespace tg {

using Views = std::span<const View* const>;

struct IndexLimits {
  int64_t lowest, end;
  int64_t exception;  // Allowed too. It is `lowest` if there is no such value.

  bool allow(int64_t value) const {
    return (value >= lowest && value < end) || (value == exception && exception != lowest);
  }
};

struct Bounds {
  int64_t lowest, highest;
  std::optional<int64_t> outlier = {};  // One more value, such as a label that is ignored.
};

namespace kernel {

// The jit compares attributes as bytes, so fields are chosen to leave no padding.
using Flag = int64_t;

enum Property : unsigned {
  OnGpu = 1,  // csrc/cuda has it too. Else a fused op decomposes there, or it raises.
  GpuHalves = 2 |
      OnGpu,      // There it takes half floats, which `kernel_type` then leaves as they are.
  CpuHalves = 4,  // Likewise on the CPU.
  FlushesSubnormals = 8,  // On the CPU, where one subnormal factor slows a whole row of products.
  WorksInTiles = 16,      // It needs no more working space than the scratch stack.
  OnlyMoves = 32,         // Each element of its result is one of its first input.
};

// How results depend on operands. core/batch_rules.cpp and jit/splits.cpp have a rule for each.
enum class Pattern {
  Opaque,       // vmap cannot batch it. The kernels of fused ops need not, as those decompose.
  Elementwise,  // All operands broadcast.
  Lines,        // It works on the last axes of its tensors, for any leading axes that they share.
  Images,       // Each operand is (batch, channels, ...) with its channels last in memory.
  // clang-format off
  Reduce, Matmul, Gather, Scatter, Convolution,  // For the kernels of these names.
  // clang-format on
};

struct Traits {
  const char* name;
  unsigned properties = 0;
  Pattern pattern = Pattern::Opaque;

  constexpr bool has(Property property) const { return (properties & property) == property; }
};

// The operands that the jit may cut along their first axes, to run the kernel on each part alone,
// and the outputs that are then the sums of those of the parts. All parts share the other inputs.
struct Rows {
  Dims inputs = {}, outputs = {}, sums = {};
};

#define TG_ATTRIBUTES(...) \
  void tell(const auto& observer) const { observer(#__VA_ARGS__, __VA_ARGS__); }

// `kernel.call` for a Kernel whose struct has that member; else `otherwise`.
#define TG_ASK(kernel, call, otherwise)                              \
  std::visit(                                                        \
      [&]([[maybe_unused]] const auto& own) -> decltype(otherwise) { \
        if constexpr (requires { own.call; }) return own.call;       \
        return otherwise;                                            \
      },                                                             \
      kernel)

}  // namespace kernel
}  // namespace tg
