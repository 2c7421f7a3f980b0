// Flush-to-zero for the length of a kernel: subnormal results can be a hundred times slower.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tg::cpu {

class FlushToZero {
 public:
  FlushToZero() : before_(read()) { write(before_ | kFlag); }
  ~FlushToZero() { write(before_); }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlag = _MM_FLUSH_ZERO_ON;
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(unsigned(mode)); }
#else
  static constexpr uint64_t kFlag = 1 << 24;
  static uint64_t read() {
    uint64_t mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif
  uint64_t before_;
};

}  // namespace tg::cpu
