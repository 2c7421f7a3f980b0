#include "jit/memory_plan.h"

#include <map>

#include "jit/dependencies.h"

namespace tg::jit {
namespace {

struct Lifetime {
  int buffer;
  size_t first, last;
  int64_t bytes;
};

// Gives each an offset, in the smallest gap that fits at its birth. Returns the bytes needed.
int64_t place_all(std::vector<Lifetime> lifetimes, std::vector<MemoryPlan::Place>& places) {
  std::ranges::stable_sort(lifetimes, {}, &Lifetime::first);
  std::map<int64_t, int64_t> gaps;  // From offset to size.
  std::multimap<size_t, std::pair<int64_t, int64_t>> alive;
  int64_t top = 0;
  for (const Lifetime& lifetime : lifetimes) {
    for (; !alive.empty() && alive.begin()->first < lifetime.first; alive.erase(alive.begin())) {
      auto [offset, size] = alive.begin()->second;
      if (const auto next = gaps.extract(offset + size)) size += next.mapped();
      const auto after = gaps.lower_bound(offset);
      if (after != gaps.begin() && std::prev(after)->first + std::prev(after)->second == offset) {
        std::prev(after)->second += size;
      } else {
        gaps[offset] = size;
      }
    }
    const int64_t size = round_up(lifetime.bytes, 64);
    auto best = gaps.end();
    for (auto gap = gaps.begin(); gap != gaps.end(); ++gap) {
      if (gap->second >= size && (best == gaps.end() || gap->second < best->second)) best = gap;
    }
    if (best == gaps.end() && !gaps.empty() && gaps.rbegin()->first + gaps.rbegin()->second == top)
      --best;
    int64_t offset = top;
    if (best != gaps.end()) {
      offset = best->first;
      if (best->second > size) gaps[offset + size] = best->second - size;
      gaps.erase(best);
    }
    top = std::max(top, offset + size);
    places[lifetime.buffer].offset = offset;
    places[lifetime.buffer].bytes = lifetime.bytes;
    alive.insert({lifetime.last, {offset, size}});
  }
  return top;
}

}  // namespace

MemoryPlan::MemoryPlan(const Graph& graph) : places(graph.buffers.size()) {
  std::vector<size_t> stage_of;
  for (size_t stage = 0; stage < graph.stages.size(); ++stage)
    stage_of.insert(stage_of.end(), graph.stages[stage].count, stage);
  // Until stages are formed, each node is one.
  while (stage_of.size() < graph.nodes.size()) stage_of.push_back(stage_of.size());
  std::vector<bool> in_slabs(graph.buffers.size(), true);
  for (const Node& node : graph.nodes) {
    for_memory(node, [&](const Access& operand, bool) {
      if (!graph.is_cut_in_slabs(operand)) in_slabs[operand.buffer] = false;
    });
  }

  const Users users = users_of_buffers(graph);
  std::vector<Lifetime> in_arena, local;
  for (int index = 0; index < int(graph.buffers.size()); ++index) {
    const Buffer& buffer = graph.buffers[index];
    if (!buffer.is_temporary()) places[index].kind = Place::Storage;
    if (!buffer.is_temporary() || users[index].empty()) continue;
    const size_t first = users[index].front(), last = users[index].back();

    if (in_slabs[index] && stage_of[first] == stage_of[last] && graph.nodes[first].writes(index)) {
      const Stage& stage = graph.stages[stage_of[first]];
      places[index].kind = Place::Local;
      local.push_back(
          {index, first, last, buffer.bytes / stage.units * ceil_div(stage.units, stage.blocks)});
    } else {  // Blocks run through a stage at their own pace, so it counts as one moment.
      places[index].kind = Place::Arena;
      in_arena.push_back({index, stage_of[first], stage_of[last], buffer.bytes});
    }
  }
  arena_bytes = place_all(std::move(in_arena), places);
  local_bytes = place_all(std::move(local), places);
}

}  // namespace tg::jit
