#include "jit/map_writer.h"

#include "core/program_builder.h"

namespace tg::jit {

using Value = ProgramBuilder::Value;

static bool is_bare_product(const ElementwisePart& part) {
  return part.program->is_copy() && part.inputs[0].is_absent();
}

std::optional<ElementwisePart> ElementwisePart::of(const Node& node) {
  if (const auto* map = node.as<kernel::Map>()) {
    const bool tests_truth = node.is_copy() && node.outputs[0].view.dtype == DType::Bool &&
                             node.inputs[0].view.dtype != DType::Bool;
    if (tests_truth) return std::nullopt;
    return ElementwisePart{map->compute, node.program, node.inputs, node.outputs};
  }
  if (!node.is_product() || !is_float(node.inputs[kLeft].view.dtype)) return std::nullopt;
  ElementwisePart part{node.inputs[kLeft].view.dtype,
                       node.program ? node.program : std::make_shared<Program>(copy_program()),
                       {node.inputs.begin() + kAddend, node.inputs.end()},
                       node.outputs};
  part.inputs[0] = {};
  return part;
}

std::optional<ElementwisePart> ElementwisePart::reshaped(const Dims& new_shape) const {
  if (new_shape.product() != shape().product()) return std::nullopt;
  ElementwisePart result = *this;
  bool fits = true;
  for_memory(result, [&](Access& operand, bool) {
    const View full = operand.view.broadcast_to(shape());
    const std::optional<Dims> strides = reshaped_strides(shape(), full.strides, new_shape);
    if ((fits = fits && strides)) operand.view = full.restrided(new_shape, *strides);
  });
  return fits ? std::optional(std::move(result)) : std::nullopt;
}

bool can_interleave(const Graph& graph, const ElementwisePart& first,
                    const ElementwisePart& second) {
  if (first.program->flushes_subnormals != second.program->flushes_subnormals &&
      !is_bare_product(first))
    return false;
  bool reads_result = false, is_safe = true;
  for_memory(first, [&](const Access& a, bool a_writes) {
    for_memory(second, [&](const Access& b, bool b_writes) {
      if ((!a_writes && !b_writes) || graph.disjoint(a, b)) return;
      is_safe = is_safe && graph.same(a, b);
      if (!a_writes || b_writes) return;
      reads_result = true;
      // Storing in a narrower type would have rounded the value.
      is_safe = is_safe && (a.view.dtype == first.compute || a.view.dtype == DType::Bool);
    });
  });
  return reads_result && is_safe;
}

void write_elementwise(const Graph& graph, Node& node,
                       std::initializer_list<ElementwisePart> parts) {
  using Entries = std::vector<std::pair<Access, Value>>;
  const DType compute = parts.begin()->compute;
  ProgramBuilder builder;
  Entries reads, writes;
  const auto find = [&](Entries& entries, const Access& operand) {
    return std::ranges::find_if(
        entries, [&](const auto& entry) { return graph.same(entry.first, operand); });
  };
  const auto read = [&](const Access& operand) {
    if (operand.is_zero()) return builder.constant(0);
    if (const auto written = find(writes, operand); written != writes.end()) {
      const bool is_bool = operand.view.dtype == DType::Bool;
      return is_bool ? builder.step(Opcode::NotEqual, {written->second, builder.constant(0)})
                     : written->second;
    }
    const auto known = find(reads, operand);
    return known != reads.end() ? known->second
                                : reads.emplace_back(operand, builder.input()).second;
  };
  for (const ElementwisePart& part : parts) {
    std::vector<Value> arguments;
    for (const Access& input : part.inputs) arguments.push_back(read(input));
    const std::vector<Value> results = builder.include(*part.program, arguments);
    for (size_t i = 0; i < results.size(); ++i) {
      const Access& output = part.outputs[i];
      if (!output.is_memory()) continue;
      if (const auto earlier = find(writes, output); earlier != writes.end()) writes.erase(earlier);
      writes.emplace_back(output, results[i]);
    }
  }

  node.outputs.clear();
  for (auto [output, value] : writes) {
    std::vector<Value> overwritten;
    for (const auto& [input, input_value] : reads) {
      const bool is_product = input.is_absent();
      if (is_product ? node.outputs.empty() : !graph.disjoint(input, output))
        overwritten.push_back(input_value);
      // A lone copy would convert directly, and skip the rounding to the compute type.
      if (input_value == value && input.view.dtype != compute && output.view.dtype != compute) {
        value = builder.step(Opcode::Max, {value, value});
      }
    }
    builder.output(value, overwritten);
    node.outputs.push_back(output);
  }
  node.inputs.resize(node.is_product() ? kEpilogueInputs : 0);
  for (const auto& [input, value] : reads) {
    if (!input.is_absent() && builder.keep_if_used(value)) node.inputs.push_back(input);
  }
  Program program = builder.finish();
  program.flushes_subnormals = std::rbegin(parts)->program->flushes_subnormals;
  node.set_program(std::move(program));
}

}  // namespace tg::jit
