// Drops what nobody reads: whole nodes, and single outputs of a fused program.
#include "jit/map_writer.h"
#include "jit/passes.h"

namespace tg::jit {

void drop_dead_results(Graph& graph) {
  std::vector<bool> is_needed;
  for (const Buffer& buffer : graph.buffers) is_needed.push_back(buffer.is_kept);
  const auto is_dead = [&](const Access& output) {
    return !output.is_memory() || !is_needed[output.buffer];
  };

  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::all_of(node->outputs, is_dead)) {
      node->remove();
      continue;
    }
    if (node->program && std::ranges::any_of(node->outputs, is_dead)) {
      ElementwisePart part = *ElementwisePart::of(*node);
      std::ranges::replace_if(part.outputs, is_dead, Access());
      write_elementwise(graph, *node, {part});
    }
    for (const Access& output : node->outputs) {
      if (graph.overwrites(*node, output)) is_needed[output.buffer] = false;
    }
    for (const Access& input : node->inputs) {
      if (input.is_memory()) is_needed[input.buffer] = true;
    }
  }
  graph.drop_removed_nodes();
}

}  // namespace tg::jit
