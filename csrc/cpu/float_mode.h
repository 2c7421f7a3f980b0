// Whether this thread's arithmetic takes subnormal numbers for zeros. On many processors they are a
// hundred times slower than others.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tg::cpu {

// Holds for a scope, and for the tasks that are started in it.
class FlushSubnormals {
 public:
  explicit FlushSubnormals(bool flushes)
      : before_(read()), during_(flushes ? before_ | kFlags : before_ & ~kFlags) {
    if (during_ != before_) write(during_);
  }
  ~FlushSubnormals() {
    if (during_ != before_) write(before_);
  }

  static bool is_on() { return read() & kFlags; }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlags = 0x8040;  // For results, and for operands.
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(unsigned(mode)); }
#else
  static constexpr uint64_t kFlags = 1 << 24;
  static uint64_t read() {
    uint64_t mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif
  uint64_t before_, during_;
};

}  // namespace tg::cpu
