// Which nodes of a graph meet in the same memory.
#pragma once

#include "jit/graph.h"

namespace tg::jit {

// For each buffer, the nodes that touch it, in order and once each.
using Users = std::vector<std::vector<int>>;
Users users_of_buffers(const Graph& graph);
// Whether a node strictly between these two may write some of the operand.
bool is_written_between(const Graph& graph, const Users& users, const Access& operand, int after,
                        int before);

// Which nodes must come before and after each node. May hold repeats.
struct Dependencies {
  std::vector<std::vector<int>> before, after;
  explicit Dependencies(const Graph& graph);
};

// Whether a kernel's working space may outgrow the scratch stack, so that it can fail in mid-plan.
bool may_need_memory(const Instruction& instruction);
bool may_need_memory(const Node& node);
// Whether it changes a tensor that existed before the queue. Such a node also waits for all earlier
// ones that may need memory, so that their failure leaves the tensor as it was.
bool changes_state(const Graph& graph, const Node& node);

}  // namespace tg::jit
