// Inside tg.jit the Python runs as always, but its instructions wait in the thread's queue.
#pragma once

#include <memory>

#include "core/program.h"

namespace tg::jit {

class PlanCache;

// Each concerns the calling thread.
bool is_queueing();
void start_queueing(PlanCache& cache);
// Runs what is queued. Queueing has ended even if that raises.
void finish_queueing();
// Runs what this thread has queued so far.
void run_own_queue();

// Keeps a program alive for as long as a queue may point to it.
void keep_until_idle(std::shared_ptr<const Program> program);

}  // namespace tg::jit
