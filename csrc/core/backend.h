// What a device provides.
#pragma once

#include <cstdint>

namespace tg {

struct Instruction;

class Backend {
 public:
  virtual char* allocate(int64_t bytes) = 0;
  virtual void release(char* memory, int64_t bytes) = 0;
  // Every view already has its memory.
  virtual void run(const Instruction& instruction) = 0;

 protected:
  ~Backend() = default;
};

Backend& cpu_backend();

}  // namespace tg
