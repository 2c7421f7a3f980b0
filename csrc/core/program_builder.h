// Turns a graph of elementwise values into a Program.
#pragma once

#include <array>
#include <map>

#include "core/program.h"

namespace tg {

class ProgramBuilder {
 public:
  using Value = int;

  Value input();
  Value constant(double value);
  // A step that was already asked for is shared.
  Value step(Opcode opcode, std::array<Value, 3> arguments);
  // Adds the steps of a program, and returns the values of its outputs.
  std::vector<Value> include(const Program& program, const std::vector<Value>& inputs);
  // `overwrites` lists the inputs that may be the same memory as this output.
  void output(Value value, std::vector<Value> overwrites = {});

  // Joins each product that is used once with the sum that uses it. This changes the rounding.
  void contract_products();
  // Once all outputs are known: whether one depends on this input. If not, it is no longer an
  // input.
  bool keep_if_used(Value input);
  // Drops unused steps and reuses slots.
  Program finish();

 private:
  struct Node {
    enum { Input, Constant, Step } kind;
    Opcode opcode = Opcode::Copy;
    std::array<Value, 3> arguments = {};
    double constant = 0;
  };
  struct Output {
    Value value;
    std::vector<Value> overwrites;
  };

  Value add(Node node);
  std::vector<int> count_uses() const;

  std::vector<Node> nodes_;
  std::vector<Output> outputs_;
  std::vector<int> uses_;
  std::map<std::array<int64_t, 4>, Value> known_;
};

}  // namespace tg
