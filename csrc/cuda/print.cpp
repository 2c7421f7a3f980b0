#include "cuda/print.h"

namespace tg::cuda {
namespace {

// Those without `op::` are CUDA's own.
const char* function_of(Opcode opcode) {
  using enum Opcode;
  // clang-format off
  switch (opcode) {
    case Copy: return "";
    case Neg: return "op::negate";
    case Abs: return "op::magnitude";
    case Floor: return "op::round_down";
    case Ceil: return "op::round_up";
    case Round: return "op::round_to_even";
    case Trunc: return "op::round_to_zero";
    case Sqrt: return "sqrt";
    case Exp: return "exp";
    case Expm1: return "expm1";
    case Log: return "log";
    case Log1p: return "log1p";
    case Sigmoid: return "op::sigmoid";
    case Tanh: return "tanh";
    case Gelu: return "op::gelu";
    case GeluSlope: return "op::gelu_slope";
    case Erf: return "erf";
    case Erfc: return "erfc";
    case Erfinv: return "erfinv";
    case Log2: return "log2";
    case Log10: return "log10";
    case Sin: return "sin";
    case Cos: return "cos";
    case Tan: return "tan";
    case Asin: return "asin";
    case Acos: return "acos";
    case Atan: return "atan";
    case Sinh: return "sinh";
    case Cosh: return "cosh";
    case Asinh: return "asinh";
    case Acosh: return "acosh";
    case Atanh: return "atanh";
    case Add: return "op::add";
    case Sub: return "op::subtract";
    case Mul: return "op::multiply";
    case Div: return "op::divide";
    case Chain: return "op::chain";
    case Max: return "op::maximum";
    case Min: return "op::minimum";
    case Less: return "op::less";
    case LessEqual: return "op::less_equal";
    case Equal: return "op::equal";
    case NotEqual: return "op::not_equal";
    case Pow: return "op::power";
    case Fmod: return "op::truncated_remainder";
    case Remainder: return "op::floored_remainder";
    case FloorDiv: return "op::floored_quotient";
    case TruncDiv: return "op::truncated_quotient";
    case Atan2: return "atan2";
    case Hypot: return "hypot";
    case And: return "op::bit_and";
    case Or: return "op::bit_or";
    case Xor: return "op::bit_xor";
    case ShiftLeft: return "op::shift_left";
    case ShiftRight: return "op::shift_right";
    case MulAdd: return "op::multiply_add";
    case SubMul: return "op::subtract_product";
    case Where: return "op::where";
  }
  // clang-format on
  system::unreachable();
}

template <class T>
std::string_view bytes_in(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

}  // namespace

std::string print_program(const Program& program) {
  const auto slot = [&](int index) {
    if (index < program.inputs) return join("in[", index, "]");
    if (index < program.first_constant()) return join("out[", index - program.inputs, "]");
    if (index >= program.first_temporary()) return join("t", index);
    const double constant = program.constants[index - program.first_constant()];
    return join("convert<T>(bits_as<double>(", std::bit_cast<uint64_t>(constant), "ull))");
  };
  std::string text = join("struct Printed {\n  TG_FORMULA(", program.outputs, ") {\n");
  for (int i = 0; i < program.temporaries; ++i)
    text += join("    T ", slot(program.first_temporary() + i), ";\n");
  for (const Program::Step& step : program.steps) {
    text += join("    ", slot(step.result), " = ", function_of(step.opcode), "(");
    for (int i = 0; i < arity_of(step.opcode); ++i)
      text += join(i ? ", " : "", slot(step.arguments[i]));
    text += ");\n";
  }
  return text + "  }\n};\n";
}

std::string fingerprint(const Program& program) {
  return join(program.inputs, " ", program.outputs, " ", program.constants.size(), " ",
              bytes_in(program.constants), bytes_in(program.steps));
}

const char* type_of(DType dtype) {
  using enum DType;
  // clang-format off
  switch (dtype) {
    case Bool: return "Bool";
    case UInt8: return "u8";
    case Int8: return "i8";
    case Int16: return "i16";
    case Int32: return "i32";
    case Int64: return "i64";
    case Float16: return "Half";
    case BFloat16: return "BFloat";
    case Float32: return "float";
    case Float64: return "double";
  }
  // clang-format on
  fail_without_kernel(dtype);
}

const char* type_of(const Array& array) {
  return !array.is_number() ? type_of(array.dtype) : is_float(array.dtype) ? "Real" : "Integer";
}

std::string types_of(Arrays arrays) {
  std::string text = "Types<";
  for (const Array& array : arrays) (text += &array == arrays.data() ? "" : ", ") += type_of(array);
  return text + ">";
}

}  // namespace tg::cuda
