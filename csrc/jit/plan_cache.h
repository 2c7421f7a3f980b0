// The plans of one jitted function, and the record of how well they serve it.
#pragma once

#include <list>

#include "jit/plan.h"
#include "jit/trace.h"

namespace tg::jit {

class PlanCache {
 public:
  // Called around each outermost call. `begin_call` returns whether the call should be queued.
  bool begin_call();
  void end_call();
  // Whether the rest of this call should run eagerly.
  bool has_declined() const { return has_declined_; }

  // Finds or makes the plan of a closed trace, and runs it.
  void run(const Trace& trace);

  // The plans of the latest call.
  std::string describe() const;

  int64_t hits = 0, misses = 0;
  std::string last_miss;

 private:
  struct Entry {
    std::vector<int64_t> key;
    // The offsets that the plan takes as fixed.
    struct Guard {
      int value, buffer;
      int64_t offset;
    };
    std::vector<Guard> guards;
    std::vector<bool> moving;  // The buffers whose offsets have been seen to change.
    std::shared_ptr<const Plan> plan;
    int moves = 0;
  };

  std::shared_ptr<const Plan> find_plan(const Trace& trace);
  bool is_worth_compiling(const Trace& trace);
  static void make_plan(Entry& entry, const Trace& trace, bool optimises);

  std::list<Entry> entries_;  // The most recently used first.
  std::vector<std::shared_ptr<const Plan>> latest_;

  // Compiling costs credit, and hits earn it back. Without credit a structure is compiled only when
  // it comes again. After one that is not, the call goes on eagerly, as do ever more later calls.
  int credit_ = 64, pause_ = 0, paused_calls_ = 0;
  bool has_declined_ = false;
  std::vector<size_t> declined_keys_;
};

}  // namespace tg::jit
