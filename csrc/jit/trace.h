// Queued instructions, written down so that finding their plan is one comparison of memory.
#pragma once

#include <vector>

#include "core/backend.h"
#include "jit/graph.h"

namespace tg::jit {

// A vector of words that checks its capacity once for each instruction, not for each word.
class Words {
 public:
  int64_t* extend_by_at_most(size_t count) {
    if (size_ + count > memory_.size()) grow(size_ + count);
    return memory_.data() + size_;
  }
  void end_at(const int64_t* end) { size_ = size_t(end - memory_.data()); }
  void clear() { size_ = 0; }
  std::span<const int64_t> all() const { return {memory_.data(), size_}; }

 private:
  TG_NOINLINE void grow(size_t size) { memory_.resize(2 * size); }

  std::vector<int64_t> memory_;
  size_t size_ = 0;
};

class Trace {
 public:
  struct Slot {
    Ref<Storage> storage;
    bool is_fresh;
    // If its pending contents are positions that a kernel found: they are all below this.
    int64_t index_bound = 0;
  };

  void append(const Instruction& instruction);
  // Adds what is known only at the end: which storages are still referenced from outside.
  void close();
  // After a failed run: makes each new result raise when it is read.
  void lose_results();
  void clear();

  // Null if no instruction here touches the storage.
  Slot* find(const Storage& storage);
  size_t length() const { return length_; }
  // All the instructions are for one backend. It may change only while there are none.
  Backend& backend() const { return *backend_; }
  void set_backend(Backend& backend) { backend_ = &backend; }
  // Whether to run now: it is long, or is alone in keeping much memory alive.
  bool is_full() {
    return length_ >= kLongest || flops_ >= backend_->capabilities.plan_flops ||
           (unweighed_bytes_ >= kMostHeldBytes && holds_much());
  }

  // The structure: kernels, dtypes, shapes, strides and which views share a storage.
  std::span<const int64_t> key() const { return key_.all(); }
  // The run-time inputs: one number or offset for each operand.
  std::span<const int64_t> values() const { return values_.all(); }
  std::span<const Slot> slots() const { return slots_; }

 private:
  static constexpr size_t kLongest = 8192;
  static constexpr int64_t kMostHeldBytes = 32 << 20;

  int64_t slot_of(Storage& storage);
  bool holds_much();

  Words key_, values_;
  std::vector<Slot> slots_;
  size_t length_ = 0;
  int64_t unweighed_bytes_ = 0;
  double flops_ = 0;
  Backend* backend_ = &cpu_backend();
};

// The graph of a key. Every operand has its `value` set, and no offset. Programs are read only if
// asked for, because those of an old key may be gone.
Graph decode(std::span<const int64_t> key, bool with_programs);

}  // namespace tg::jit
