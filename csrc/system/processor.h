// What differs between x86-64 and ARM, outside the kernels.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tg::system {

// The instruction sets that this processor can run, best first.
inline std::vector<std::string> supported_isas() {
#if defined(__x86_64__)
  std::vector<std::string> isas;
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    isas.push_back("avx512");
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) isas.push_back("avx2");
  isas.push_back("baseline");
  return isas;
#else
  return {"neon"};
#endif
}

// One round of a loop that waits for another thread.
inline void spin_pause() {
#if defined(__x86_64__)
  _mm_pause();
#else
  asm volatile("yield");
#endif
}

// Whether this thread's arithmetic takes subnormal numbers for zeros. On many processors they are a
// hundred times slower than others. Holds for a scope, and for the tasks that are started in it.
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

}  // namespace tg::system
