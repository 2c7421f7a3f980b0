// Before a max-pool, an activation's gradient is zero except at each window's maximum, where the
// activation is the pooled value. So its derivative can run on the pooled values, before they are
// spread out again, and the large activation need not be kept.
#include "jit/dependencies.h"
#include "jit/passes.h"

namespace tg::jit {
namespace {

// Whether the result is this input times something that does not depend on it, and 0 where it is 0.
bool only_scales(const Program& program, int input) {
  enum Kind { Other, Zero, Scaled };
  std::vector<Kind> kinds(program.first_temporary() + program.temporaries, Other);
  kinds[input] = Scaled;
  for (size_t i = 0; i < program.constants.size(); ++i)
    kinds[program.first_constant() + i] = program.constants[i] == 0 ? Zero : Other;
  for (const Program::Step& step : program.steps) {
    const Kind a = kinds[step.arguments[0]], b = kinds[step.arguments[1]],
               c = kinds[step.arguments[2]];
    const bool is_involved = a == Scaled || b == Scaled || c == Scaled;
    const bool scales = (step.opcode == Opcode::Chain && b != Scaled) ||
                        (step.opcode == Opcode::Where && a != Scaled && b != Other && c != Other);
    if (is_involved && !scales) return false;
    kinds[step.result] = is_involved ? Scaled : Other;
  }
  return kinds[program.inputs] == Scaled;
}

void try_swapping(Graph& graph, const Users& users, int index) {
  const Node unpool = graph.nodes[index];
  const Access &g = unpool.inputs[0], &positions = unpool.inputs[1], &spread = unpool.outputs[0];
  const std::vector<int>& readers = users[spread.buffer];
  if (!graph.buffers[spread.buffer].is_temporary() || readers.size() != 2 || readers[0] != index)
    return;
  const int first = users[positions.buffer][0], last = readers[1];
  const Node& pool = graph.nodes[first];
  Node map = graph.nodes[last];
  if (!pool.as<kernel::MaxPool>() || !graph.same(pool.outputs[1], positions) ||
      !map.as<kernel::Map>() || map.outputs.size() != 1) {
    return;
  }
  const Access result = map.outputs[0];
  if (result.view.dtype != spread.view.dtype || result.view.shape != spread.view.shape ||
      !result.view.has_strides(spread.view.strides) || result.buffer == positions.buffer) {
    return;
  }
  int gradient = -1;
  for (Access& input : map.inputs) {
    if (!input.is_memory()) continue;
    if (gradient < 0 && graph.same(input, spread)) {
      gradient = int(&input - map.inputs.data());
      input = g;
    } else if (graph.same(input, pool.inputs[0])) {
      input = pool.outputs[0];
    } else {
      return;
    }
  }
  if (gradient < 0 || !only_scales(*map.program, gradient)) return;
  for (const Access& kept : {pool.inputs[0], pool.outputs[0], positions}) {
    if (is_written_between(graph, users, kept, first, last)) return;
  }
  Access scaled = graph.add_temporary(g.view.shape, g.view.dtype);
  scaled.view.strides = pool.outputs[0].view.strides;
  map.outputs[0] = scaled;
  graph.nodes[index] = std::move(map);
  graph.nodes[last] = {unpool.kernel, {}, {scaled, positions}, {result}};
}

}  // namespace

void delay_unpooling(Graph& graph) {
  Users users = users_of_buffers(graph);
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    if (!graph.nodes[index].as<kernel::MaxPoolBackward>()) continue;
    try_swapping(graph, users, index);
    if (users.size() < graph.buffers.size()) users = users_of_buffers(graph);
  }
}

}  // namespace tg::jit
