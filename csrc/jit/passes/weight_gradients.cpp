// A weight that a loop uses at every step gets its gradient as a sum of thin products,
// a1 b1 + a2 b2 + ... That is one deep product, [a1 a2 ...] [b1; b2; ...], which reads and writes
// the sum once. The factors are copied side by side; choose_layouts then makes most copies vanish.
#include "jit/dependencies.h"
#include "jit/passes.h"

namespace tg::jit {
namespace {

constexpr size_t kShortestChain = 3;

// Whether copying the factors moves less memory than reading and writing the sum.
bool is_thin(const Node& product) {
  return product.inputs[kLeft].view.numel() + product.inputs[kRight].view.numel() <=
         2 * product.outputs[0].view.numel();
}

// Turns `t = a @ b; total += t` into `total += a @ b`, at the place of the addition.
void fold_additions(Graph& graph) {
  const Users users = users_of_buffers(graph);
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    Node& product = graph.nodes[index];
    if (!product.is_plain_product() || product.inputs[kAddend].is_memory()) continue;
    const Access result = product.outputs[0];
    const std::vector<int>& own = users[result.buffer];
    if (!graph.buffers[result.buffer].is_temporary() || own.size() != 2 || own[0] != index)
      continue;
    Node& sum = graph.nodes[own[1]];
    if (!sum.as<kernel::Map>() || sum.inputs.size() != 2 || sum.program->steps.size() != 1 ||
        sum.program->steps[0].opcode != Opcode::Add || !sum.program->constants.empty()) {
      continue;
    }
    const Access total = sum.outputs[0];
    const bool flips = !graph.same(sum.inputs[1], result);
    const auto stays_valid = [&](const Access& factor) {
      return graph.disjoint(factor, total) &&
             !is_written_between(graph, users, factor, index, own[1]);
    };
    if (!graph.same(sum.inputs[0], total) ||
        !graph.same(sum.inputs[1], flips ? result.transposed() : result) ||
        total.buffer == result.buffer || total.view.dtype != result.view.dtype ||
        total.view.shape != sum.inputs[1].view.shape ||
        sum.program->steps[0].arguments[0] == sum.program->steps[0].arguments[1] ||
        !stays_valid(product.inputs[kLeft]) || !stays_valid(product.inputs[kRight])) {
      continue;
    }
    product.inputs[kAddend] = product.outputs[0] = flips ? total.transposed() : total;
    sum = std::exchange(product, {});
  }
  graph.drop_removed_nodes();
}

// The products that add into one output in turn, from `users[first]` on.
std::vector<int> chain_from(const Graph& graph, const std::vector<int>& users, size_t first,
                            int buffer) {
  std::vector<int> chain;
  const Node& head = graph.nodes[users[first]];
  for (size_t i = first; i < users.size(); ++i) {
    const Node& node = graph.nodes[users[i]];
    if (!node.is_plain_product() || node.outputs[0].buffer != buffer ||
        node.inputs[kLeft].buffer == buffer || node.inputs[kRight].buffer == buffer ||
        !is_thin(node)) {
      break;
    }
    const bool adds = graph.same(node.inputs[kAddend], node.outputs[0]);
    const bool starts = i == first && !node.inputs[kAddend].is_memory();
    if (!(adds || starts) || !graph.same(node.outputs[0], head.outputs[0])) break;
    chain.push_back(users[i]);
  }
  return chain;
}

// Factors of shape (depth, width), one below the other.
struct Stack {
  std::vector<Access> parts;
  std::vector<int> places;  // The nodes before which they are copied.
  Access whole;
};

class ChainMerger {
 public:
  explicit ChainMerger(Graph& graph)
      : graph_(graph), users_(users_of_buffers(graph)), copies_(graph.nodes.size()) {}

  void run() {
    std::vector<std::vector<int>> chains;
    for (int buffer = 0; buffer < int(users_.size()); ++buffer) {
      for (size_t first = 0; first < users_[buffer].size();) {
        std::vector<int> chain = chain_from(graph_, users_[buffer], first, buffer);
        first += std::max<size_t>(chain.size(), 1);
        if (chain.size() >= kShortestChain) chains.push_back(std::move(chain));
      }
    }
    std::vector<Node> merged;
    for (const std::vector<int>& chain : chains) {
      Node& node = merged.emplace_back(graph_.nodes[chain[0]]);
      node.inputs[kLeft] = stack(chain, kLeft).transposed();
      node.inputs[kRight] = stack(chain, kRight);
    }
    for (size_t i = 0; i < chains.size(); ++i) {
      for (int index : chains[i])
        graph_.nodes[index] = index == chains[i].back() ? merged[i] : Node();
    }
    graph_.insert_nodes(std::move(copies_));
  }

 private:
  Access stack(const std::vector<int>& chain, int side) {
    Stack stack{{}, chain, {}};
    int64_t depth = 0;
    for (int index : chain) {
      const Access& factor = graph_.nodes[index].inputs[side];
      depth +=
          stack.parts.emplace_back(side == kRight ? factor : factor.transposed()).view.shape[0];
    }
    // A cell with two weights uses the same gradients for both.
    for (const Stack& other : stacks_) {
      bool serves = other.parts.size() == chain.size() && other.places.back() <= chain.back();
      for (size_t i = 0; serves && i < chain.size(); ++i) {
        const auto [early, late] = std::minmax(other.places[i], chain[i]);
        serves = graph_.same(other.parts[i], stack.parts[i]) &&
                 !is_written_between(graph_, users_, stack.parts[i], early - 1, late);
      }
      if (serves) return other.whole;
    }
    stack.whole =
        graph_.add_temporary({depth, stack.parts[0].view.shape[1]}, stack.parts[0].view.dtype);
    for (int64_t i = 0, row = 0; i < int64_t(chain.size()); row += stack.parts[i++].view.shape[0]) {
      const View place = stack.whole.view.narrowed(0, row, stack.parts[i].view.shape[0]);
      copies_[chain[i]].push_back(copy_node(stack.parts[i], stack.whole.with(place)));
    }
    return stacks_.emplace_back(std::move(stack)).whole;
  }

  Graph& graph_;
  const Users users_;
  std::vector<std::vector<Node>> copies_;
  std::vector<Stack> stacks_;
};

}  // namespace

void merge_weight_gradients(Graph& graph) {
  fold_additions(graph);
  ChainMerger(graph).run();
}

}  // namespace tg::jit
