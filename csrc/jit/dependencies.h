// Which nodes of a graph meet in the same memory.
#pragma once

#include "jit/graph.h"

namespace tg::jit {

// For each buffer, the nodes that touch it, in order and once each.
using Users = std::vector<std::vector<int>>;
Users users_of_buffers(const Graph& graph);
// Whether a node strictly between these two may write some of the operand.
bool is_written_between(const Graph& graph, const Users& users, const Operand& operand, int after,
                        int before);

// Which nodes must come before and after each node. May hold repeats.
struct Dependencies {
  std::vector<std::vector<int>> before, after;
  explicit Dependencies(const Graph& graph);
};

}  // namespace tg::jit
