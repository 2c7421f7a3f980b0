// What we ask of the compiler beyond standard C++, as GCC and Clang spell it.
#pragma once

#include <cstdint>

// A switch without a default must name every value of its enum.
#pragma GCC diagnostic error "-Wswitch"

#define TG_INLINE [[gnu::always_inline]] inline
#define TG_LAMBDA __attribute__((always_inline))  // The same, after a lambda's parameters.
#define TG_NOINLINE [[gnu::noinline]]
#define TG_COLD [[gnu::noinline, gnu::cold]]
#define TG_EXPORT __attribute__((visibility("default")))  // Other libraries can see it.
#define TG_RESTRICT __restrict

// These two stand before a loop. The second promises that no iteration reads what another writes.
#define TG_UNROLL(count) TG_PRAGMA(GCC unroll count)
#define TG_INDEPENDENT_ITERATIONS TG_PRAGMA(GCC ivdep)
#define TG_PRAGMA(text) _Pragma(#text)

namespace tg::system {

using Int128 = __int128;
using UInt128 = unsigned __int128;

TG_INLINE bool add_overflows(int64_t a, int64_t b, int64_t* sum) {
  return __builtin_add_overflow(a, b, sum);
}
TG_INLINE bool multiply_overflows(int64_t a, int64_t b, int64_t* product) {
  return __builtin_mul_overflow(a, b, product);
}

TG_INLINE void prefetch(const void* address) { __builtin_prefetch(address); }
TG_INLINE void prefetch_to_l2(const void* address) { __builtin_prefetch(address, 0, 2); }
TG_INLINE void prefetch_to_write(const void* address) { __builtin_prefetch(address, 1); }

[[noreturn]] TG_INLINE void unreachable() { __builtin_unreachable(); }

}  // namespace tg::system
