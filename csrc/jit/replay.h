// Hands a plan to a device that replays it as a whole.
#pragma once

#include "core/plan_runner.h"
#include "jit/memory_plan.h"
#include "jit/trace.h"

namespace tg::jit {

// The graph must not have been cut into blocks.
Schedule schedule_of(const Graph& graph, const MemoryPlan& memory);

// False if the plan has to run step by step this time.
bool try_replaying(Replay& replay, const Trace& trace);

}  // namespace tg::jit
