#include "jit/queue.h"

#include "core/submit.h"
#include "core/working_space.h"
#include "jit/dependencies.h"
#include "jit/index_checks.h"
#include "jit/plan_cache.h"
#include "jit/undo.h"
#include "system/os.h"

namespace tg::jit {
namespace {

// A larger result is computed at once, so that running out of memory raises at its own op.
constexpr int64_t kLargestResult = int64_t{1} << 30;
constexpr int64_t kLargestSnapshot = 1 << 20;

struct Queue {
  Trace trace;
  PlanCache* cache = nullptr;  // Null while no thread uses this queue.
  bool is_running = false;     // Some thread is running it, without Python's lock.

  Undo* latest_undo = nullptr;
  // A transaction joins one run of the queue. If that comes before its end, the rest runs at once.
  enum class Phase { Outside, Joining, Overtaken } transaction = Phase::Outside;
  bool holds_transaction = false;
  std::exception_ptr failure_elsewhere;  // Of a run on another thread, for the owner to raise too.

  void run() {
    wait_while(is_running);
    if (trace.length() == 0) return;
    struct Finish {
      Queue& queue;
      ~Finish() { queue.finish_run(); }
    } finish{*this};
    is_running = true;
    try {
      trace.close();
      cache->run(trace);
    } catch (...) {
      trace.lose_results();
      for (Undo* undo = latest_undo; undo; undo = undo->earlier) undo->run();
      throw;
    }
  }

  void finish_run() {
    trace.clear();
    is_running = holds_transaction = false;
    if (transaction == Phase::Joining) transaction = Phase::Overtaken;
    for (Undo* undo = std::exchange(latest_undo, nullptr); undo;)
      delete std::exchange(undo, undo->earlier);
  }

  // Null if the instruction had better run at once: CPU work amid a GPU's would cut its graph.
  Queue* turn_to(Backend& backend) {
    if (trace.length() > 0 && !backend.capabilities.replays_plans) return nullptr;
    run();
    trace.set_backend(backend);
    return this;
  }
};

Backend& backend_of_results(const Instruction& instruction) {
  const View* const* output = instruction.outputs.data();
  while (!*output) ++output;
  return *(*output)->storage->backend;
}

// Queues are reused and never freed, so a thread may wait on one whose owner has left.
std::vector<Queue*> queues;
int queues_in_use = 0;
thread_local Queue* own_queue = nullptr;
std::vector<std::shared_ptr<const Program>> retired_programs;

// Runs one queue, other than `spared`, that must come before this access. Returns whether it did.
bool run_a_conflicting_queue(const Storage& storage, bool for_writing, const Queue* spared) {
  if (storage.queues == 0 || (!for_writing && !storage.writer)) return false;
  for (Queue* queue : queues) {
    if (queue == spared ||
        !(for_writing ? queue->trace.find(storage) != nullptr : storage.writer == &queue->trace))
      continue;
    try {
      queue->run();
    } catch (...) {
      if (queue != own_queue && queue->cache) queue->failure_elsewhere = std::current_exception();
      throw;
    }
    return true;
  }
  return false;
}

// Running a queue lets other threads in, so look again until nothing is left.
void run_conflicting_queues(const Instruction& instruction, const Queue* spared) {
  const auto runs_one = [&](Views views, bool for_writing) {
    return std::ranges::any_of(views, [&](const View* view) {
      return view && view->storage && run_a_conflicting_queue(*view->storage, for_writing, spared);
    });
  };
  do {
    if (spared) wait_while(spared->is_running);
  } while (runs_one(instruction.inputs, false) || runs_one(instruction.outputs, true));
}

// A private copy of memory that NumPy could change before the queue runs.
View snapshot(const View& view) {
  const auto [lowest, highest] = view.reach();
  View copy = Tensor::empty({highest - lowest + 1}, view.dtype)
                  .view()
                  .restrided(view.shape, view.strides, -lowest);
  give_memory(*copy.storage);
  std::memcpy(copy.storage->data, view.data() + lowest * size_of(view.dtype), copy.storage->bytes);
  return copy;
}

class QueueingDeferrer final : public Deferrer {
 public:
  bool defer(const Instruction& instruction) override {
    Queue* queue = own_queue;
    if (queue && (queue->is_running || queue->trace.is_full() ||
                  // Once a transaction's writes have begun, nothing in their plan may fail.
                  (queue->holds_transaction && may_need_memory(instruction)))) {
      queue->run();
    }
    if (queue && queue->transaction != Queue::Phase::Outside)
      return defer_in_transaction(*queue, instruction);
    if (queue && &backend_of_results(instruction) != &queue->trace.backend()) [[unlikely]]
      queue = queue->turn_to(backend_of_results(instruction));
    if (queue && queues_in_use > 1) run_conflicting_queues(instruction, queue);
    if (queue && !queue->cache->has_declined() && try_queueing(queue->trace, instruction))
      return true;
    run_conflicting_queues(instruction, nullptr);
    return false;
  }

  void synchronize(const Storage& storage, bool for_writing) override {
    while (run_a_conflicting_queue(storage, for_writing, nullptr)) {
    }
  }

 private:
  static bool defer_in_transaction(Queue& queue, const Instruction& instruction) {
    Trace& trace = queue.trace;
    if (trace.length() == 0) trace.set_backend(backend_of_results(instruction));
    if (queues_in_use > 1) run_conflicting_queues(instruction, &queue);
    if (queue.transaction == Queue::Phase::Joining && !queue.cache->has_declined() &&
        &backend_of_results(instruction) == &trace.backend()) {
      try {
        if (try_queueing(trace, instruction)) return queue.holds_transaction = true;
      } catch (const std::exception&) {
        // No memory for a longer trace or for a snapshot. Running at once needs neither.
      }
    }
    queue.run();
    queue.transaction = Queue::Phase::Overtaken;
    run_conflicting_queues(instruction, nullptr);
    return false;
  }

  static bool try_queueing(Trace& trace, const Instruction& instruction) {
    bool reads_pending = false, reads_shared = false, makes_only_new = true;
    for (const View* input : instruction.inputs) {
      if (!input || input->is_number()) continue;
      if (input->storage->is_lost || input->numel() == 0) return false;
      reads_pending |= input->storage->writer != nullptr;
      reads_shared |= input->storage->exported;
    }
    for (const View* output : instruction.outputs) {
      if (!output) continue;
      const Storage& storage = *output->storage;
      if (storage.exported || storage.is_lost || output->numel() == 0) return false;
      if (!storage.data && storage.bytes > kLargestResult) return false;
      makes_only_new &= !storage.data && storage.queues == 0;
    }
    // What needs nothing from the queue may run at once. For integers that makes indices available
    // to be checked; for shared memory it saves a copy.
    const View* result = instruction.outputs[0];
    const View* first = instruction.inputs[0];
    const bool tests_integers = result && result->dtype == DType::Bool && first && first->storage &&
                                first->dtype == DType::Int64;
    const bool may_make_indices = tests_integers || (result && is_integer(result->dtype));
    if (!reads_pending && makes_only_new && (reads_shared || may_make_indices)) return false;
    if (!indices_are_known_valid(instruction, trace)) return false;
    if (reads_shared) return try_queueing_snapshots(trace, instruction);
    trace.append(instruction);
    note_positions(instruction, trace);
    return true;
  }

  TG_NOINLINE static bool try_queueing_snapshots(Trace& trace, const Instruction& instruction) {
    SmallVector<View, 8> copies(instruction.inputs.size());
    SmallVector<const View*, 8> inputs;
    for (const View* input : instruction.inputs) {
      if (input && input->storage && input->storage->exported) {
        const auto [lowest, highest] = input->reach();
        if ((highest - lowest) * size_of(input->dtype) > kLargestSnapshot) return false;
        input = &(copies[inputs.size()] = snapshot(*input));
      }
      inputs.push_back(input);
    }
    return try_queueing(trace, {instruction.kernel, inputs, instruction.outputs});
  }
};

QueueingDeferrer queueing_deferrer;

// In a child, no thread is left to finish a queue that was running.
[[maybe_unused]] const bool fork_handler = system::call_in_forked_child([] {
  for (Queue* queue : queues) {
    if (!std::exchange(queue->is_running, false)) continue;
    queue->trace.lose_results();
    queue->trace.clear();
  }
});

}  // namespace

bool is_queueing() { return own_queue != nullptr; }

void start_queueing(PlanCache& cache) {
  const auto idle = std::ranges::find(queues, nullptr, &Queue::cache);
  own_queue = idle == queues.end() ? queues.emplace_back(new Queue) : *idle;
  own_queue->cache = &cache;
  ++queues_in_use;
  deferrer = &queueing_deferrer;
}

void finish_queueing() {
  struct Leave {
    Queue* queue;
    ~Leave() {
      queue->cache = nullptr;
      if (queue->failure_elsewhere) queue->failure_elsewhere = nullptr;
      if (--queues_in_use > 0) return;
      deferrer = nullptr;
      retired_programs.clear();
    }
  } leave{std::exchange(own_queue, nullptr)};
  leave.queue->run();
  if (leave.queue->failure_elsewhere) std::rethrow_exception(leave.queue->failure_elsewhere);
}

void run_own_queue() {
  if (own_queue) own_queue->run();
}

bool has_pending_work() { return deferrer && own_queue && own_queue->trace.length() > 0; }

bool has_pending_transaction() { return deferrer && own_queue && own_queue->holds_transaction; }

void on_failure(std::unique_ptr<Undo> undo) noexcept {
  if (!has_pending_work()) return;
  undo->earlier = own_queue->latest_undo;
  own_queue->latest_undo = undo.release();
}

Transaction::Transaction() {
  reserve_working_space();
  if (deferrer && own_queue) own_queue->transaction = Queue::Phase::Joining;
}

Transaction::~Transaction() {
  if (deferrer && own_queue) own_queue->transaction = Queue::Phase::Outside;
}

void keep_until_idle(std::shared_ptr<const Program> program) {
  if (queues_in_use > 0) retired_programs.push_back(std::move(program));
}

}  // namespace tg::jit
