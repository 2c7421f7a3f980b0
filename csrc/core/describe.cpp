#include "core/describe.h"

namespace tg {
namespace {

constexpr const char* kKernelNames[] = {"map",
                                        "reduce",
                                        "arg_reduce",
                                        "scan",
                                        "sort",
                                        "matmul",
                                        "pack",
                                        "gather",
                                        "scatter",
                                        "nonzero",
                                        "arange",
                                        "random",
                                        "softmax",
                                        "softmax_backward",
                                        "cross_entropy",
                                        "cross_entropy_backward",
                                        "layer_norm",
                                        "layer_norm_backward",
                                        "batch_norm",
                                        "batch_norm_backward",
                                        "convolution",
                                        "max_pool",
                                        "max_pool_backward",
                                        "average_pool",
                                        "average_pool_backward",
                                        "attention",
                                        "attention_backward",
                                        "lstm",
                                        "lstm_backward",
                                        "distances",
                                        "distances_backward"};
static_assert(std::size(kKernelNames) == std::variant_size_v<Kernel>);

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

const char* name_of(const Kernel& kernel) { return kKernelNames[kernel.index()]; }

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
  const auto& [kernel, inputs, outputs] = instruction;
  const auto count = [](const View* view) { return view ? double(view->numel()) : 0; };
  const Program* program = program_of(kernel);
  const double steps = program ? count(outputs[0]) * double(program->steps.size()) : 0;
  if (is_one_of<kernel::Map>(kernel)) return steps;
  if (is_one_of<kernel::Matmul>(kernel))
    return 2 * count(outputs[0]) * double(inputs[0]->shape.back()) + steps;
  if (const auto* convolution = std::get_if<kernel::Convolution>(&kernel)) {
    const View* y = convolution->unknown == convolution->Output
                        ? outputs[0]
                        : inputs[convolution->unknown == convolution->Weight];
    const View* weight = convolution->unknown == convolution->Weight ? outputs[0] : inputs[1];
    return 2 * count(y) * count(weight) / double(weight->shape[0]);
  }
  if (is_one_of<kernel::Attention, kernel::AttentionBackward>(kernel)) {
    const double keys = double(inputs[1]->shape[inputs[1]->ndim() - 2]);
    return (is_one_of<kernel::Attention>(kernel) ? 4 : 10) * count(inputs[0]) * keys;
  }
  if (is_one_of<kernel::Lstm, kernel::LstmBackward>(kernel)) {
    return 2 * double(inputs[0]->shape[0] * inputs[0]->shape[1]) * count(inputs[3]);
  }
  if (is_one_of<kernel::Distances, kernel::DistancesBackward>(kernel))
    return 3 * count(inputs[0]) * double(inputs[1]->shape[inputs[1]->ndim() - 2]);
  const bool only_moves = is_one_of<kernel::Gather, kernel::PackFactor>(kernel) || inputs.empty();
  return only_moves ? 0 : std::max(count(inputs[0]), count(outputs[0]));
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
