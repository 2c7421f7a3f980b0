// Joins a map to the map, matrix product or convolution whose result it reads, so that the value
// between them stays in the L1 cache. The steps are the same as before, and so is their rounding.
#include <numeric>

#include "jit/dependencies.h"
#include "jit/map_writer.h"
#include "jit/passes.h"

namespace tg::jit {
namespace {

constexpr size_t kMostOperands = 40;

// Whether a product can take this as its epilogue.
bool can_follow(const Graph& graph, const Node& product, const ElementwisePart& part) {
  // One block's epilogue runs while others are multiplied, so it may write only its own addend.
  const Access &a = product.inputs[kLeft], &b = product.inputs[kRight],
               &addend = product.inputs[kAddend];
  const auto spares_inputs = [&](const Access& output) {
    return graph.disjoint(output, a) && graph.disjoint(output, b) &&
           (graph.disjoint(output, addend) || graph.same(output, addend));
  };
  const auto has_even_pixels = [&](const Access& operand, bool) {
    return pixel_stride(operand.view, part.shape()).has_value();
  };
  return std::ranges::all_of(part.outputs, spares_inputs) &&
         (!product.as<kernel::Convolution>() || all_memory(part, has_even_pixels));
}

std::optional<Node> fused(const Graph& graph, const Node& producer, const Node& consumer) {
  const std::optional<ElementwisePart> made = ElementwisePart::of(producer),
                                       used = ElementwisePart::of(consumer);
  if (!made || !used || made->compute != used->compute ||
      made->program->steps.size() + used->program->steps.size() > kMostFusedSteps ||
      made->inputs.size() + made->outputs.size() + used->inputs.size() + used->outputs.size() >
          kMostOperands) {
    return std::nullopt;
  }
  const bool is_product = producer.is_product();
  std::optional<ElementwisePart> first = made->reshaped(made->shape()),
                                 second = used->reshaped(made->shape());
  if (!second && !is_product) {
    first = made->reshaped(used->shape());
    second = used->reshaped(used->shape());
  }
  if (!first || !second || !can_interleave(graph, *first, *second)) return std::nullopt;
  if (is_product && !can_follow(graph, producer, *second)) return std::nullopt;
  Node node = producer;
  write_elementwise(graph, node, {*first, *second});
  return node;
}

enum class Producers { Maps, Products };

void fuse_into(Producers kind, Graph& graph) {
  Dependencies order(graph);
  // An epilogue pays only if the product itself need not be stored.
  const Users users = users_of_buffers(graph);
  const auto pays = [&](const Node& producer) {
    const int result = producer.outputs[0].buffer;
    if (kind == Producers::Maps) return producer.as<kernel::Map>() != nullptr;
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
      graph.nodes[goes].remove();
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

void fuse_maps(Graph& graph) { fuse_into(Producers::Maps, graph); }

void fuse_epilogues(Graph& graph) { fuse_into(Producers::Products, graph); }

}  // namespace tg::jit
