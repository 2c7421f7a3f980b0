// The gradient of a slice is added into zeros. Adding to a known zero is a copy, and once the
// slices cover the whole tensor, it need not be zeroed at all.
#include "jit/dependencies.h"
#include "jit/map_writer.h"
#include "jit/passes.h"

namespace tg::jit {
namespace {

constexpr size_t kMostSlices = 1024;

// Follows a buffer from its fill, `users[first]`. Returns whether the fill is still needed.
bool fold_zeros(Graph& graph, int buffer, const std::vector<int>& users, size_t first) {
  std::vector<Access> written;
  int64_t bytes_left = graph.buffers[buffer].bytes;
  const auto is_untouched = [&](const Access& operand) {
    return std::ranges::all_of(written,
                               [&](const Access& other) { return graph.disjoint(operand, other); });
  };
  const auto was_written = [&](const Access& operand) {
    return std::ranges::any_of(written,
                               [&](const Access& other) { return graph.same(operand, other); });
  };
  for (size_t i = first + 1; i < users.size() && bytes_left > 0; ++i) {
    Node& node = graph.nodes[users[i]];
    std::optional<ElementwisePart> part =
        node.as<kernel::Map>() ? ElementwisePart::of(node) : std::nullopt;
    if (!part || written.size() > kMostSlices) return true;
    bool folds = false;
    for (Access& input : part->inputs) {
      if (input.buffer != buffer || was_written(input)) continue;
      if (!is_untouched(input)) return true;
      input = Access::zero();
      folds = true;
    }
    if (folds) write_elementwise(graph, node, {*part});
    for (const Access& output : node.outputs) {
      if (output.buffer != buffer || was_written(output)) continue;
      if (!is_untouched(output)) return true;
      written.push_back(output);
      bytes_left -= output.view.numel() * size_of(output.view.dtype);
    }
  }
  return bytes_left > 0;
}

}  // namespace

void skip_zero_fills(Graph& graph) {
  const Users users = users_of_buffers(graph);
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    Node& node = graph.nodes[index];
    if (!node.is_copy() || !node.inputs[0].is_zero() || !graph.covers(node.outputs[0])) continue;
    const int buffer = node.outputs[0].buffer;
    const size_t place =
        size_t(std::ranges::lower_bound(users[buffer], index) - users[buffer].begin());
    if (!graph.buffers[buffer].is_opaque && !fold_zeros(graph, buffer, users[buffer], place))
      node.remove();
  }
  graph.drop_removed_nodes();
}

}  // namespace tg::jit
