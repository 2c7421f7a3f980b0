// The seam below autograd: all computing goes through `submit`, all reading through `host_data`.
#pragma once

#include "core/instruction.h"
#include "core/tensor.h"

namespace tg {

// Advances the outputs' versions. Then runs the instruction on their backend, or queues it.
void submit(const Instruction& instruction);

// Lets a call of `submit` list tensors, null tensors and views together.
struct ViewArgument {
  ViewArgument(const View& view) : view(&view) {}
  ViewArgument(const Tensor& tensor) : view(tensor ? &tensor.view() : nullptr) {}
  const View* view;
};
void submit(const Kernel& kernel, List<ViewArgument> inputs, List<ViewArgument> outputs);

// Broadcasts and converts. The views must not overlap.
void submit_copy(const View& source, const View& destination);

inline void give_memory(Storage& storage) {
  if (storage.data) return;
  if (storage.is_lost)
    fail(Fault::Runtime, "this tensor was never computed, because its tg.jit call failed");
  storage.data = storage.backend->allocate(storage.bytes);
}

// Lets other Python threads run until one of them clears the flag.
void wait_while(const bool& flag);

// Where the jit stands. Set only while some thread is inside it.
class Deferrer {
 public:
  // Queues the instruction; or runs all that must come before it, and returns false.
  virtual bool defer(const Instruction& instruction) = 0;
  // Runs the queues that write this storage, and for a writer also those that read it.
  virtual void synchronize(const Storage& storage, bool for_writing) = 0;

 protected:
  ~Deferrer() = default;
};
inline Deferrer* deferrer = nullptr;

// Sees each instruction that its thread submits, before it takes effect.
class Observer {
 public:
  virtual void see(const Instruction& instruction) = 0;

 protected:
  ~Observer() = default;
};
inline thread_local Observer* observer = nullptr;

struct ObserverScope {
  explicit ObserverScope(Observer* inner) : outer(std::exchange(observer, inner)) {}
  ~ObserverScope() { observer = outer; }
  Observer* const outer;
  Interceptor interceptor = {};
};

// Hears of each storage whose values are about to leave the engine, on any thread.
inline void (*before_reading)(Storage& storage) = nullptr;
inline bool is_exporting() { return before_reading; }
// During an export, on its thread: whether the file can hold a kernel.
inline thread_local bool (*can_export)(const Kernel& kernel) = nullptr;
// Set while a value is read only to check an argument.
inline thread_local bool is_checking = false;

// The first element on its device, once every pending write to it has run. Only a new tensor, or
// one that was asked for with `for_writing`, may be written.
char* address_of(const View& view, bool for_writing = false);
// The same, but it raises unless that is host memory.
char* host_data(const View& view, bool for_writing = false);

}  // namespace tg
