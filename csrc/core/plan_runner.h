// How a device runs a jit plan.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/instruction.h"

namespace tg {

// A plan as a device sees it, if that device can record work and replay it as a whole.
struct Schedule {
  struct Location {
    enum Kind { Absent, Number, Storage, Arena } kind;
    int64_t home;  // The slot of a storage, or a byte offset in the arena.
    int value;     // The run-time value that is this number, or this view's offset; -1 if fixed.
    View view;     // Without a storage.
  };
  struct Step {
    Kernel kernel;
    std::vector<Location> inputs, outputs;
  };

  std::vector<Step> steps;
  int64_t arena_bytes = 0;
};

class Replay {
 public:
  virtual ~Replay() = default;
  // Takes each slot's memory and the run-time values. If it returns false it has done nothing, and
  // the caller runs the steps one by one.
  virtual bool run(std::span<char* const> storages, std::span<const int64_t> values) = 0;
};

class PlanRunner {
 public:
  // Asked only of a backend that replays plans. The schedule's programs outlive the result.
  virtual std::unique_ptr<Replay> make_replay(Schedule&&) { return nullptr; }

  // A plan pays for setting up once: it calls `run_prepared` and `for_blocks` inside `prepare`.
  // Other Python threads run during a long one.
  virtual void prepare(bool is_long, const std::function<void()>& body) = 0;
  // `upcoming` is a hint: memory that the next instructions on this thread will use.
  virtual void run_prepared(const Instruction& instruction,
                            std::span<const MemoryRange> upcoming) = 0;
  // Calls `body(block, worker)` in parallel. A worker, below `workers`, has one block at a time.
  virtual void for_blocks(int64_t count, [[maybe_unused]] int workers,
                          const std::function<void(int64_t, int)>& body) {
    for (int64_t block = 0; block < count; ++block) body(block, 0);
  }
  virtual int num_workers() const { return 1; }

 protected:
  ~PlanRunner() = default;
};

}  // namespace tg
