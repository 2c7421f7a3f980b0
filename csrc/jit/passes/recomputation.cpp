// The gradient of a chain such as a hand-written GELU reads many of the chain's own intermediate
// results. Where that is more memory than the chain's inputs, it computes them again instead, and
// they need never be stored.
#include "core/describe.h"
#include "jit/dependencies.h"
#include "jit/map_writer.h"
#include "jit/passes.h"

namespace tg::jit {
namespace {

constexpr int64_t kSmallestResultBytes = 128 << 10;  // Smaller ones are still cached when read.
constexpr int kMostCost = 24;

// The node that writes this temporary, if there is only one and it comes first. Else -1.
int only_writer(const Graph& graph, const Users& users, int buffer) {
  const std::vector<int>& own = users[buffer];
  const auto writes = [&](int index) { return graph.nodes[index].writes(buffer); };
  const bool is_alone = graph.buffers[buffer].is_temporary() &&
                        std::ranges::count_if(own, writes) == 1 && writes(own[0]);
  return is_alone ? own[0] : -1;
}

void try_recomputing(Graph& graph, const Users& users, int producer, int consumer) {
  Node& node = graph.nodes[consumer];
  std::optional<ElementwisePart> first = ElementwisePart::of(graph.nodes[producer]),
                                 second = ElementwisePart::of(node);
  if (!first || !second || first->compute != second->compute || first->program->cost > kMostCost ||
      first->program->steps.size() + second->program->steps.size() > kMostFusedSteps) {
    return;
  }
  first = first->reshaped(second->shape());
  second = second->reshaped(second->shape());
  if (!first || !can_interleave(graph, *first, *second)) return;

  const auto is_read = [&](const Access& operand) {
    return std::ranges::any_of(second->inputs,
                               [&](const Access& input) { return graph.same(input, operand); });
  };
  int64_t saved = 0;
  for (const Access& output : first->outputs) {
    if (only_writer(graph, users, output.buffer) != producer) return;
    if (is_read(output) && users[output.buffer].size() == 2)
      saved += 2 * bytes_of(output.view);  // A write and a read.
  }
  for (const Access& input : first->inputs) {
    if (!input.is_memory()) continue;
    if (is_written_between(graph, users, input, producer - 1, consumer + 1)) return;
    if (!is_read(input)) saved -= 2 * bytes_of(input.view);
  }
  if (saved < 2 * kSmallestResultBytes) return;

  write_elementwise(graph, node, {*first, *second});
  ElementwisePart both = *ElementwisePart::of(node);
  std::fill_n(both.outputs.begin(), first->outputs.size(), Access());
  write_elementwise(graph, node, {both});
}

}  // namespace

void recompute_maps(Graph& graph) {
  const Users users = users_of_buffers(graph);
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    if (!graph.nodes[index].as<kernel::Map>()) continue;
    std::vector<int> producers;
    for (const Access& input : graph.nodes[index].inputs) {
      if (!input.is_memory() || users[input.buffer].size() != 2) continue;
      const int producer = only_writer(graph, users, input.buffer);
      if (producer >= 0 && producer < index && graph.nodes[producer].as<kernel::Map>() &&
          !std::ranges::count(producers, producer)) {
        producers.push_back(producer);
      }
    }
    for (int producer : producers) try_recomputing(graph, users, producer, index);
  }
}

}  // namespace tg::jit
