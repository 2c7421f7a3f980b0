// What the jit tells the user: the text of a plan, and the reason for a miss.
#pragma once

#include <string>

#include "jit/graph.h"

namespace tg::jit {

// A line for each node. The graph must have its stages.
std::string describe(const Graph& graph);
// The first thing that is new in a trace's key.
std::string describe_change(std::span<const int64_t> old_key, std::span<const int64_t> key);

}  // namespace tg::jit
