// Errors that the bindings turn into Python exceptions.
#pragma once

#include <concepts>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>

#include "system/compiler.h"

namespace tg {

enum class Fault { Shape, DType, Index, Value, Type, Memory, ZeroDivision, Runtime };

// Visible, because the kernel libraries throw it and the module catches it.
struct TG_EXPORT Error : std::runtime_error {
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault(fault) {}
  Fault fault;
};

inline std::string to_text(std::string_view text) { return std::string(text); }
std::string to_text(std::integral auto number) { return std::to_string(number); }
inline std::string to_text(double number) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%g", number);
  return digits;
}

template <class... Parts>
std::string join(const Parts&... parts) {
  std::string text;
  ((text += to_text(parts)), ...);
  return text;
}

// A message names the op, what it got and the likely mend.
template <class... Parts>
[[noreturn]] TG_COLD void fail(Fault fault, const Parts&... parts) {
  throw Error(fault, join(parts...));
}

}  // namespace tg
