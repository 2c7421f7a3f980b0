// A queue that runs out of memory does none of its writes. What was changed meanwhile in the
// belief that it would, such as a step count, is then taken back.
#pragma once

#include <memory>

#include "core/ref.h"

namespace tg::jit {

struct Undo : Pooled {
  virtual ~Undo() = default;
  // By now the results that were never computed are marked as lost.
  virtual void run() noexcept = 0;
  Undo* earlier = nullptr;
};

// Whether this thread has queued instructions that have yet to run.
bool has_pending_work();
// Runs it if those fail, before any that was given earlier.
void on_failure(std::unique_ptr<Undo> undo) noexcept;

// The same for a function.
template <class Body>
void undo_on_failure(Body body) {
  struct Call final : Undo {
    explicit Call(Body&& body) : body(std::move(body)) {}
    void run() noexcept override { body(); }
    Body body;
  };
  on_failure(std::make_unique<Call>(std::move(body)));
}

// The maps that this thread submits in its lifetime take effect all together or not at all, with or
// without the jit. Their outputs must have their memory already, or be pending.
class Transaction {
 public:
  Transaction();
  Transaction(const Transaction&) = delete;
  ~Transaction();
};

// Whether this thread's queue holds a transaction.
bool has_pending_transaction();

}  // namespace tg::jit
