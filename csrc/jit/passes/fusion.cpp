// Joins a map to the map, matrix product or convolution whose result it reads, so that the value
// between them stays in the L1 cache. The steps are the same as before, and so is their rounding.
#include <numeric>

#include "jit/map_writer.h"
#include "jit/passes.h"

namespace tg::jit {
namespace {

constexpr size_t kMostSteps = 64, kMostOperands = 20;

std::optional<Node> fused(const Graph& graph, const Node& producer, const Node& consumer) {
  const std::optional<Elementwise> made = Elementwise::of(producer),
                                   used = Elementwise::of(consumer);
  if (!made || !used || made->compute != used->compute ||
      made->program->steps.size() + used->program->steps.size() > kMostSteps ||
      made->inputs.size() + made->outputs.size() + used->inputs.size() + used->outputs.size() >
          2 * kMostOperands) {
    return std::nullopt;
  }
  const bool is_product = producer.is_product();
  std::optional<Elementwise> first = made->reshaped(made->shape()),
                             second = used->reshaped(made->shape());
  if (!second && !is_product) {
    first = made->reshaped(used->shape());
    second = used->reshaped(used->shape());
  }
  if (!first || !second || !can_interleave(graph, *first, *second)) return std::nullopt;
  for (int i = 0; is_product && i < 3;
       ++i) {  // One block's epilogue runs while others are multiplied.
    for (const Operand& output : second->outputs) {
      if (!graph.disjoint(output, producer.inputs[i]) &&
          !(i == 2 && graph.same(output, producer.inputs[i])))
        return std::nullopt;
    }
  }
  bool is_even = true;
  if (producer.as<kernel::Convolution>()) {
    Node::for_memory(*second, [&](const Operand& operand, bool) {
      is_even = is_even && pixel_stride(operand.view, second->shape());
    });
  }
  if (!is_even) return std::nullopt;
  Node node = producer;
  write_elementwise(graph, node, {*first, *second});
  return node;
}

void fuse_into(Graph& graph, bool products) {
  Dependencies order(graph);
  // An epilogue pays only if the product itself need not be stored.
  const Users users = users_of_buffers(graph);
  const auto pays = [&](const Node& producer) {
    const int result = producer.outputs[0].buffer;
    if (!products) return producer.as<kernel::Map>() != nullptr;
    return producer.is_product() && graph.buffers[result].is_temporary() &&
           users[result].size() == 2;
  };
  std::vector<int> moved_to(graph.nodes.size());
  std::iota(moved_to.begin(), moved_to.end(), 0);
  // Rewrites a list with the nodes' present places, rising and without `self`.
  const auto refreshed = [&](std::vector<int>& nodes, int self) -> std::vector<int>& {
    for (int& node : nodes) {
      while (moved_to[node] != node) node = moved_to[node] = moved_to[moved_to[node]];
    }
    std::ranges::sort(nodes);
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    std::erase(nodes, self);
    return nodes;
  };
  // Returns the place of the fused node, or -1.
  const auto fuse_with_a_producer = [&](int consumer) {
    const std::vector<int>& producers = refreshed(order.before[consumer], consumer);
    for (auto it = producers.rbegin(); it != producers.rend(); ++it) {
      const int producer = *it;
      if (!pays(graph.nodes[producer])) continue;
      // One of the two must be free to move to the other.
      const bool sinks = refreshed(order.after[producer], producer).front() == consumer;
      if (!sinks && producer != producers.back()) continue;
      std::optional<Node> node = fused(graph, graph.nodes[producer], graph.nodes[consumer]);
      if (!node) continue;
      const int stays = sinks ? consumer : producer, goes = sinks ? producer : consumer;
      graph.nodes[stays] = std::move(*node);
      graph.nodes[goes] = {};
      moved_to[goes] = stays;
      for (auto* lists : {&order.before, &order.after}) {
        std::ranges::copy((*lists)[goes], std::back_inserter((*lists)[stays]));
      }
      return stays;
    }
    return -1;
  };
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    for (int node = index; node >= 0 && graph.nodes[node].as<kernel::Map>();)
      node = fuse_with_a_producer(node);
  }
  graph.drop_removed_nodes();
}

}  // namespace

void fuse_maps(Graph& graph) { fuse_into(graph, false); }

void fuse_epilogues(Graph& graph) { fuse_into(graph, true); }

}  // namespace tg::jit
