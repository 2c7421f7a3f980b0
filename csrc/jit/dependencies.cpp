#include "jit/dependencies.h"

namespace tg::jit {
namespace {

// Working space is at most a small multiple of the largest operand, and the stack holds 32 of
// these.
constexpr int64_t kSmallOperandBytes = 512 << 10;

bool works_in_tiles(const Kernel& kernel) { return traits_of(kernel).has(kernel::WorksInTiles); }

bool is_small(const View& view) { return view.numel() * size_of(view.dtype) < kSmallOperandBytes; }

}  // namespace

bool may_need_memory(const Instruction& instruction) {
  const auto is_large = [](const View* view) { return view && !is_small(*view); };
  return !works_in_tiles(instruction.kernel) &&
         (std::ranges::any_of(instruction.inputs, is_large) ||
          std::ranges::any_of(instruction.outputs, is_large));
}

bool may_need_memory(const Node& node) {
  return !works_in_tiles(node.kernel) &&
         !all_memory(node, [](const Access& operand, bool) { return is_small(operand.view); });
}

bool changes_state(const Graph& graph, const Node& node) {
  return std::ranges::any_of(node.outputs, [&](const Access& output) {
    return output.is_memory() && !graph.buffers[output.buffer].is_fresh;
  });
}

Users users_of_buffers(const Graph& graph) {
  Users users(graph.buffers.size());
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    for_memory(graph.nodes[index], [&](const Access& operand, bool) {
      std::vector<int>& own = users[operand.buffer];
      if (own.empty() || own.back() != index) own.push_back(index);
    });
  }
  return users;
}

bool is_written_between(const Graph& graph, const Users& users, const Access& operand, int after,
                        int before) {
  const std::vector<int>& own = users[operand.buffer];
  return std::any_of(std::ranges::upper_bound(own, after), own.end(), [&](int index) {
    const auto touches = [&](const Access& output) { return !graph.disjoint(output, operand); };
    return index < before && std::ranges::any_of(graph.nodes[index].outputs, touches);
  });
}

Dependencies::Dependencies(const Graph& graph)
    : before(graph.nodes.size()), after(graph.nodes.size()) {
  // Beyond this many accesses a write waits for them all, which keeps the work linear.
  constexpr size_t kLongestHistory = 256;
  struct Use {
    int node;
    const Access* operand;  // Null for the whole buffer.
  };
  std::vector<std::vector<Use>> reads(graph.buffers.size()), writes(graph.buffers.size());
  std::vector<int> fallible;
  std::vector<size_t> fallible_awaited(graph.buffers.size());  // By each buffer's earlier writes.
  const auto link = [&](int earlier, int later) {
    before[later].push_back(earlier);
    after[earlier].push_back(later);
  };
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    for_memory(graph.nodes[index], [&](const Access& operand, bool is_output) {
      std::vector<Use>& own_reads = reads[operand.buffer];
      std::vector<Use>& own_writes = writes[operand.buffer];
      const bool is_whole = is_output && (own_reads.size() + own_writes.size() > kLongestHistory ||
                                          graph.covers(operand));
      const auto follow = [&](const std::vector<Use>& accesses) {
        for (const auto& [node, other] : accesses) {
          if (node == index || (!is_whole && other && graph.disjoint(operand, *other))) continue;
          link(node, index);
        }
      };
      follow(own_writes);
      if (!is_output) return own_reads.push_back({index, &operand});
      follow(own_reads);
      for (size_t& awaited = fallible_awaited[operand.buffer];
           !graph.buffers[operand.buffer].is_fresh && awaited < fallible.size(); ++awaited) {
        link(fallible[awaited], index);
      }
      if (is_whole) own_reads.clear(), own_writes.clear();
      own_writes.push_back({index, is_whole ? nullptr : &operand});
    });
    if (may_need_memory(graph.nodes[index])) fallible.push_back(index);
  }
}

}  // namespace tg::jit
