// An elementwise program: straight-line arithmetic that a backend runs on every element.
#pragma once

#include <cstdint>
#include <vector>

namespace tg {

// Comparisons give 0 or 1 in the program's own type. Integer division by zero gives 0.
enum class Opcode : uint8_t {
  // clang-format off
  // One argument.
  Copy, Neg, Abs, Floor, Ceil, Round, Trunc, Sqrt, Exp, Expm1, Log, Log1p, Sigmoid, Tanh, Gelu,
  GeluSlope, Erf,
  Erfc, Erfinv, Log2, Log10, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh,
  // Two.
  Add, Sub, Mul, Div, Chain, Max, Min, Less, LessEqual, Equal, NotEqual, Pow, Fmod, Remainder,
  FloorDiv, TruncDiv, Atan2, Hypot, And, Or, Xor, ShiftLeft, ShiftRight,
  // Three. MulAdd is a * b + c, and SubMul is c - a * b.
  MulAdd, SubMul, Where,
  // clang-format on
};
inline constexpr int kOpcodeCount = int(Opcode::Where) + 1;

constexpr int arity_of(Opcode opcode) {
  return opcode < Opcode::Add ? 1 : opcode < Opcode::MulAdd ? 2 : 3;
}

// Rough time an element, in additions. It decides when threads pay.
constexpr int cost_of(Opcode opcode) {
  if (opcode >= Opcode::Erfc && opcode <= Opcode::Atanh) return 16;
  if (opcode >= Opcode::Pow && opcode <= Opcode::Hypot) return 16;
  return (opcode >= Opcode::Sqrt && opcode <= Opcode::Erf) || opcode == Opcode::Div ? 3 : 1;
}

// Values live in numbered slots: the inputs, then the outputs, the constants and the temporaries.
struct Program {
  static constexpr int kMaxSlots = 256;

  struct Step {
    Opcode opcode;
    uint8_t result;
    uint8_t arguments[3];  // Unused places repeat the first.
  };

  int inputs = 0, outputs = 0, temporaries = 0;
  std::vector<double> constants;
  std::vector<Step> steps;
  int cost = 0;
  // For an optimizer, whose state would otherwise decay into slow subnormal numbers and stay there.
  bool flushes_subnormals = false;
  uint64_t id = 0;  // Tells this program from an earlier one at the same address.

  // Converts straight from the input's dtype to the output's, whatever the compute type.
  bool is_copy() const {
    return inputs == 1 && steps.size() == 1 && steps[0].opcode == Opcode::Copy && constants.empty();
  }
  int first_constant() const { return inputs + outputs; }
  int first_temporary() const { return first_constant() + int(constants.size()); }
};

// Copies its input, converting the dtype.
inline const Program& copy_program() {
  static const Program program{1, 1, 0, {}, {{Opcode::Copy, 1, {0, 0, 0}}}, 1};
  return program;
}

}  // namespace tg
