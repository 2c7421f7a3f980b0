#include "core/program_builder.h"

#include <algorithm>
#include <bit>
#include <span>

#include "core/error.h"

namespace tg {

using Value = ProgramBuilder::Value;

Value ProgramBuilder::add(Node node) {
  nodes_.push_back(node);
  return Value(nodes_.size()) - 1;
}

Value ProgramBuilder::input() { return add({Node::Input}); }

Value ProgramBuilder::constant(double value) {
  const auto [entry, is_new] = known_.try_emplace({-1, std::bit_cast<int64_t>(value), 0, 0});
  if (is_new) entry->second = add({Node::Constant, Opcode::Copy, {}, value});
  return entry->second;
}

Value ProgramBuilder::step(Opcode opcode, std::array<Value, 3> arguments) {
  std::fill(arguments.begin() + arity_of(opcode), arguments.end(), arguments[0]);
  const auto [entry, is_new] =
      known_.try_emplace({int(opcode), arguments[0], arguments[1], arguments[2]});
  if (is_new) entry->second = add({Node::Step, opcode, arguments});
  return entry->second;
}

std::vector<Value> ProgramBuilder::include(const Program& program,
                                           const std::vector<Value>& inputs) {
  std::vector<Value> slots = inputs;
  slots.resize(program.first_constant());
  for (double value : program.constants) slots.push_back(constant(value));
  slots.resize(slots.size() + program.temporaries);
  const auto is_zero = [&](Value v) {
    return nodes_[v].kind == Node::Constant && nodes_[v].constant == 0;
  };
  for (const Program::Step& s : program.steps) {
    const Value a = slots[s.arguments[0]], b = slots[s.arguments[1]];
    const bool adds = s.opcode == Opcode::Add;
    slots[s.result] = s.opcode == Opcode::Copy || (adds && is_zero(b)) ? a
                      : adds && is_zero(a) ? b
                                           : step(s.opcode, {a, b, slots[s.arguments[2]]});
  }
  return {slots.begin() + program.inputs, slots.begin() + program.first_constant()};
}

bool ProgramBuilder::keep_if_used(Value input) {
  if (uses_.empty()) uses_ = count_uses();
  if (uses_[input] == 0) nodes_[input].kind = Node::Constant;
  return uses_[input] > 0;
}

void ProgramBuilder::output(Value value, std::vector<Value> overwrites) {
  if (nodes_[value].kind != Node::Step) value = step(Opcode::Copy, {value});
  outputs_.push_back({value, std::move(overwrites)});
}

std::vector<int> ProgramBuilder::count_uses() const {
  std::vector<int> uses(nodes_.size());
  for (const Output& output : outputs_) ++uses[output.value];
  for (Value value = Value(nodes_.size()) - 1; value >= 0; --value) {
    const Node& node = nodes_[value];
    if (node.kind != Node::Step || uses[value] == 0) continue;
    for (int i = 0; i < arity_of(node.opcode); ++i) ++uses[node.arguments[i]];
  }
  return uses;
}

void ProgramBuilder::contract_products() {
  const std::vector<int> uses = count_uses();
  for (Node& node : nodes_) {
    const bool adds = node.opcode == Opcode::Add;
    if (!adds && node.opcode != Opcode::Sub) continue;
    for (int side = 1; side >= (adds ? 0 : 1); --side) {
      const Node& product = nodes_[node.arguments[side]];
      if (product.opcode != Opcode::Mul || uses[node.arguments[side]] != 1) continue;
      node.opcode = adds ? Opcode::MulAdd : Opcode::SubMul;
      node.arguments = {product.arguments[0], product.arguments[1], node.arguments[1 - side]};
      break;
    }
  }
  known_.clear();
}

Program ProgramBuilder::finish() {
  std::vector<int> uses = count_uses(), slots(nodes_.size(), -1);
  const Value count = Value(nodes_.size());
  static uint64_t programs_made = 0;
  Program program;
  program.id = ++programs_made;
  program.outputs = int(outputs_.size());
  for (Value value = 0; value < count; ++value) {
    if (nodes_[value].kind == Node::Input) slots[value] = program.inputs++;
  }
  for (Value value = 0; value < count; ++value) {
    if (nodes_[value].kind != Node::Constant || uses[value] == 0) continue;
    slots[value] = program.first_temporary();
    program.constants.push_back(nodes_[value].constant);
  }

  const auto emit = [&](Opcode opcode, int result, const std::array<Value, 3>& arguments) {
    program.steps.push_back({opcode, uint8_t(result), {}});
    for (int i = 0; i < 3; ++i) program.steps.back().arguments[i] = uint8_t(slots[arguments[i]]);
    program.cost += cost_of(opcode);
  };
  std::vector<int> free_slots;
  std::vector<bool> written(outputs_.size());
  for (Value value = 0; value < count; ++value) {
    const Node& node = nodes_[value];
    if (node.kind != Node::Step || uses[value] == 0) continue;
    for (Value argument : std::span(node.arguments).first(arity_of(node.opcode))) {
      if (--uses[argument] == 0 && slots[argument] >= program.first_temporary()) {
        free_slots.push_back(slots[argument]);
      }
    }
    // Compute straight into an output, unless that would destroy an input that is still needed.
    for (size_t i = 0; i < outputs_.size() && slots[value] < 0; ++i) {
      if (outputs_[i].value != value) continue;
      written[i] = std::ranges::all_of(outputs_[i].overwrites, [&](Value v) { return !uses[v]; });
      if (written[i]) slots[value] = program.inputs + int(i);
    }
    if (slots[value] < 0) {
      if (free_slots.empty())
        free_slots.push_back(program.first_temporary() + program.temporaries++);
      slots[value] = free_slots.back();
      free_slots.pop_back();
    }
    emit(node.opcode, slots[value], node.arguments);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Value value = outputs_[i].value;
    if (!written[i]) emit(Opcode::Copy, program.inputs + int(i), {value, value, value});
  }
  if (program.first_temporary() + program.temporaries > Program::kMaxSlots) {
    fail(Fault::Value, "an elementwise formula may hold at most ", Program::kMaxSlots,
         " tensors, numbers and temporaries at once");
  }
  return program;
}

}  // namespace tg
