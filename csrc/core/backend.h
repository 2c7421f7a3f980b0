// What a device provides.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace tg {

struct Instruction;
struct MemoryRange;

class Backend {
 public:
  virtual char* allocate(int64_t bytes) = 0;
  virtual void release(char* memory, int64_t bytes) = 0;
  // Every view already has its memory.
  virtual void run(const Instruction& instruction) = 0;

  // A plan pays for setting up once: it calls `run_prepared` and `for_blocks` inside `prepare`.
  // Other Python threads run during a long one.
  virtual void prepare(bool is_long, const std::function<void()>& body) = 0;
  // `upcoming` is a hint: memory that the next instructions on this thread will use.
  virtual void run_prepared(const Instruction& instruction,
                            std::span<const MemoryRange> upcoming) = 0;
  // Calls `body(block, worker)` in parallel. A worker, below `workers`, has one block at a time.
  virtual void for_blocks(int64_t count, int workers,
                          const std::function<void(int64_t, int)>& body) = 0;
  virtual int num_workers() const = 0;

 protected:
  ~Backend() = default;
};

Backend& cpu_backend();

}  // namespace tg
