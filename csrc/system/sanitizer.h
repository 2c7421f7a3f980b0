// AddressSanitizer sees only what goes through the system's allocator, so a sanitized build gives
// every block its exact size and never reuses one.
#pragma once

#include <cstdint>

#ifdef TG_SANITIZE
#include <sanitizer/asan_interface.h>
#endif

namespace tg {

#ifdef TG_SANITIZE
inline constexpr bool kSanitized = true;
inline void poison_memory(char* start, int64_t bytes) { ASAN_POISON_MEMORY_REGION(start, bytes); }
#else
inline constexpr bool kSanitized = false;
inline void poison_memory(char*, int64_t) {}
#endif

}  // namespace tg
