#include "jit/dependencies.h"

namespace tg::jit {

Users users_of_buffers(const Graph& graph) {
  Users users(graph.buffers.size());
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    for_memory(graph.nodes[index], [&](const Operand& operand, bool) {
      std::vector<int>& own = users[operand.buffer];
      if (own.empty() || own.back() != index) own.push_back(index);
    });
  }
  return users;
}

bool is_written_between(const Graph& graph, const Users& users, const Operand& operand, int after,
                        int before) {
  const std::vector<int>& own = users[operand.buffer];
  return std::any_of(std::ranges::upper_bound(own, after), own.end(), [&](int index) {
    const auto touches = [&](const Operand& output) { return !graph.disjoint(output, operand); };
    return index < before && std::ranges::any_of(graph.nodes[index].outputs, touches);
  });
}

Dependencies::Dependencies(const Graph& graph)
    : before(graph.nodes.size()), after(graph.nodes.size()) {
  // Beyond this many accesses a write waits for them all, which keeps the work linear.
  constexpr size_t kLongestHistory = 256;
  struct Access {
    int node;
    const Operand* operand;  // Null for the whole buffer.
  };
  std::vector<std::vector<Access>> reads(graph.buffers.size()), writes(graph.buffers.size());
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    for_memory(graph.nodes[index], [&](const Operand& operand, bool is_output) {
      std::vector<Access>& own_reads = reads[operand.buffer];
      std::vector<Access>& own_writes = writes[operand.buffer];
      const bool is_whole = is_output && (own_reads.size() + own_writes.size() > kLongestHistory ||
                                          graph.covers(operand));
      const auto follow = [&](const std::vector<Access>& accesses) {
        for (const auto& [node, other] : accesses) {
          if (node == index || (!is_whole && other && graph.disjoint(operand, *other))) continue;
          before[index].push_back(node);
          after[node].push_back(index);
        }
      };
      follow(own_writes);
      if (!is_output) return own_reads.push_back({index, &operand});
      follow(own_reads);
      if (is_whole) own_reads.clear(), own_writes.clear();
      own_writes.push_back({index, is_whole ? nullptr : &operand});
    });
  }
}

}  // namespace tg::jit
