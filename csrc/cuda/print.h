// Writes CUDA source.
#pragma once

#include "core/program.h"
#include "cuda/array.h"

namespace tg::cuda {

// An elementwise formula: one of kernels/formulas.cuh, or a program.
struct Formula {
  const char* name;
  DType compute;
  const Program* program = nullptr;
  bool adds = false;  // Its first input is given as two, which are added.

  static Formula of(const Program& program, DType compute) {
    return program.is_copy() ? Formula{"Copy", compute} : Formula{"Printed", compute, &program};
  }
  std::string type() const { return adds ? join("AddThen<", name, ">") : name; }
};

// The struct `Printed`.
std::string print_program(const Program& program);
// Equal for programs that print alike, and much quicker to make.
std::string fingerprint(const Program& program);

constexpr const char* literal(bool value) { return value ? "true" : "false"; }
const char* type_of(DType dtype);
const char* type_of(const Array& array);
std::string types_of(Arrays arrays);

// name<arguments...>
template <class... Rest>
std::string instance(const char* name, const auto& first, const Rest&... rest) {
  return join(name, "<", first, join(", ", rest)..., ">");
}

}  // namespace tg::cuda
