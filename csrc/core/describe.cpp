#include "core/describe.h"

namespace tg {
namespace {

template <class... Kinds>
constexpr bool have_own_names(const std::variant<Kinds...>*) {
  constexpr std::string_view kNames[] = {Kinds::kTraits.name...};
  return ((std::ranges::count(kNames, Kinds::kTraits.name) == 1) && ...);
}
static_assert(have_own_names(static_cast<Kernel*>(nullptr)), "each kernel needs its own kTraits");

constexpr const char* kOpcodeNames[] = {
    "copy",      "neg",        "abs",   "floor",     "ceil",       "round",       "trunc",
    "sqrt",      "exp",        "expm1", "log",       "log1p",      "sigmoid",     "tanh",
    "gelu",      "gelu_slope", "erf",   "erfc",      "erfinv",     "log2",        "log10",
    "sin",       "cos",        "tan",   "asin",      "acos",       "atan",        "sinh",
    "cosh",      "asinh",      "acosh", "atanh",     "add",        "sub",         "mul",
    "div",       "chain",      "max",   "min",       "less",       "less_equal",  "equal",
    "not_equal", "pow",        "fmod",  "remainder", "floor_div",  "trunc_div",   "atan2",
    "hypot",     "and",        "or",    "xor",       "shift_left", "shift_right", "mul_add",
    "sub_mul",   "where"};
static_assert(std::size(kOpcodeNames) == kOpcodeCount);

}  // namespace

const char* name_of(Opcode opcode) { return kOpcodeNames[int(opcode)]; }

const Program* program_of(const Kernel& kernel) {
  if (const auto* map = std::get_if<kernel::Map>(&kernel)) return map->program;
  if (const auto* convolution = std::get_if<kernel::Convolution>(&kernel))
    return convolution->epilogue;
  const auto* matmul = std::get_if<kernel::Matmul>(&kernel);
  return matmul ? matmul->epilogue : nullptr;
}

std::string label_of(const Kernel& kernel) {
  std::string label = name_of(kernel);
  if (const Program* program = program_of(kernel)) {
    for (const Program::Step& step : program->steps) {
      label += join(&step == program->steps.data() ? "(" : " ", kOpcodeNames[int(step.opcode)]);
    }
    label += ")";
  }
  return label;
}

double flops_of(const Instruction& instruction) {
  const Kernel& kernel = instruction.kernel;
  if (traits_of(kernel).has(kernel::OnlyMoves)) return 0;
  return TG_ASK(kernel, flops(instruction.inputs, instruction.outputs),
                1.0 * std::max(kernel::count_of(instruction.inputs[0]),
                               kernel::count_of(instruction.outputs[0])));
}

int64_t bytes_of(const View& view) {
  int64_t bytes = size_of(view.dtype);
  for (int axis = 0; axis < view.ndim(); ++axis) bytes *= view.strides[axis] ? view.shape[axis] : 1;
  return bytes;
}

int64_t bytes_of(const Instruction& instruction) {
  int64_t bytes = 0;
  for (Views views : {instruction.inputs, instruction.outputs}) {
    for (const View* view : views) bytes += view ? bytes_of(*view) : 0;
  }
  return bytes;
}

}  // namespace tg
