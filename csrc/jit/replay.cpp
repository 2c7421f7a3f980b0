#include "jit/replay.h"

#include "core/profile.h"

namespace tg::jit {

Schedule schedule_of(const Graph& graph, const MemoryPlan& memory) {
  const auto placed = [&](const Access& operand) -> Schedule::Location {
    const int buffer = operand.buffer, value = operand.value;
    const View& view = operand.view;
    if (!operand.is_memory())
      return {operand.is_absent() ? Schedule::Location::Absent : Schedule::Location::Number, 0,
              value, view};
    const auto [kind, offset, bytes] = memory.places[buffer];
    if (kind == MemoryPlan::Place::Storage)
      return {Schedule::Location::Storage, buffer, value, view};
    return {Schedule::Location::Arena, offset, value, view};
  };
  Schedule schedule{{}, memory.arena_bytes};
  for (const Node& node : graph.nodes) {
    Schedule::Step& step = schedule.steps.emplace_back(Schedule::Step{node.kernel, {}, {}});
    std::ranges::transform(node.inputs, std::back_inserter(step.inputs), placed);
    std::ranges::transform(node.outputs, std::back_inserter(step.outputs), placed);
  }
  return schedule;
}

bool try_replaying(Replay& replay, const Trace& trace) {
  if (profiling) return false;  // The profiler times each kernel.
  std::vector<char*> storages;
  storages.reserve(trace.slots().size());
  for (const Trace::Slot& slot : trace.slots()) storages.push_back(slot.storage->data);
  return replay.run(storages, trace.values());
}

}  // namespace tg::jit
