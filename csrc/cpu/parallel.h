// Threads and scratch memory, as kernels see them.
#pragma once

#include <memory>

#include "cpu/kernel_library.h"
#include "system/sanitizer.h"

namespace tg::cpu {

inline Host host;

// Work, in vector-speed element operations, below which another thread does not pay.
inline constexpr int64_t kGrain = 16384;

template <class Body>
void parallel_tasks(int64_t count, const Body& body) {
  if (count == 1) return body(int64_t{0});
  const Task task = [](const void* context, int64_t index) {
    (*static_cast<const Body*>(context))(index);
  };
  host.run_tasks(count, task, &body);
}

// Calls `body(begin, end)` on ranges that cover [0, count). The cuts depend on the arguments alone.
template <class Body>
void parallel_for(int64_t count, int64_t work_per_item, const Body& body) {
  if (count == 0) return;
  const double grains = double(count) * double(work_per_item) / kGrain;
  if (grains < 2) return body(int64_t{0}, count);
  // Few tasks while the job is small, because each costs an exchange between cores.
  const int64_t wanted = int64_t(std::min({grains, 4 + grains / 4, 512.0})) & ~int64_t{1};
  const int64_t tasks = std::min(count, wanted), share = count / tasks, extra = count % tasks;
  const auto start = [=](int64_t task) { return task * share + task * extra / tasks; };
  parallel_tasks(tasks, [&](int64_t task) { body(start(task), start(task + 1)); });
}

bool reserve_scratch();

// A per-thread stack, so that a kernel's temporaries are already in the cache.
class ScratchBytes {
 public:
  explicit ScratchBytes(int64_t bytes) {
    if (kSanitized || bytes > int64_t(sizeof small_)) take(bytes);
  }
  ScratchBytes(const ScratchBytes&) = delete;
  ~ScratchBytes() {
    if (memory_ != small_) give_back();
  }

 protected:
  char* memory_ = small_;

 private:
  void take(int64_t bytes);
  void give_back();

  int64_t stacked_bytes_ = 0;  // Negated for a block that is not on the stack.
  alignas(64) char small_[1024];
};

// Uninitialised and aligned to a cache line. Objects must end in reverse order of creation.
template <class T>
class Scratch : ScratchBytes {
 public:
  explicit Scratch(int64_t count) : ScratchBytes(count * int64_t(sizeof(T))) {}
  T* data() const { return reinterpret_cast<T*>(memory_); }
  T& operator[](int64_t index) const { return data()[index]; }
};

}  // namespace tg::cpu
