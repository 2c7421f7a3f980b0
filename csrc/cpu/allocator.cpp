#include "cpu/allocator.h"

#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <utility>

#include "core/dims.h"
#include "cpu/slabs.h"
#include "system/os.h"
#include "system/sanitizer.h"

namespace tg::cpu {
namespace {

constexpr int64_t kLine = 64, kSlack = 16 << 20;
// With what the blocks' tensors leave behind in malloc's heap, this stays within 1 GiB.
constexpr int64_t kLargestCache = 896 << 20;
// NumPy and Python cannot empty the cache when they run out, so it leaves them nearly all the room.
constexpr int64_t kRoomPerCachedByte = 16;
// A cap can be set at any time. Asking costs far less than writing this many bytes does.
constexpr int64_t kBytesBetweenReviews = 32 << 20;

// Eight size classes for each power of two, so that at most an eighth of a block is unused.
struct SizeClass {
  int index;
  int64_t bytes;
};

SizeClass class_of(int64_t bytes) {
  if (kSanitized) return {0, bytes};
  const uint64_t lines = std::max<int64_t>(ceil_div(bytes, kLine), 1);
  const int shift = std::max(int(std::bit_width(lines - 1)) - 4, 0);
  const int64_t steps = int64_t((lines - 1) >> shift) + 1;
  return {int(8 * shift + steps), (steps << shift) * kLine};
}

struct Bin {
  char* first;  // Each cached block starts with a pointer to the next.
  int64_t bytes;
  uint64_t last_use;
};

// Written under Python's lock, and also read by kernels that run without it.
class SharedCount {
 public:
  operator int64_t() const { return value_.load(std::memory_order_relaxed); }
  void operator=(int64_t value) { value_.store(value, std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> value_ = 0;
};

Bin bins[512];
BlockSource sources[512];
SharedCount live;
int64_t peak = 0, cached = 0, cache_limit = kLargestCache, bytes_until_review = 0;
uint64_t clock = 0;
std::atomic<int64_t> live_scratch = 0, peak_with_scratch = 0, allocations_until_failure = 0;

const system::MemoryCap physical_memory = system::physical_memory();

// The cap that leaves the least room, given that we keep `resident` bytes in memory. It does not
// allocate, so it works when there is no room at all.
system::MemoryCap tightest_memory_cap(int64_t resident) {
  const system::MemoryCap physical{physical_memory.name, physical_memory.bytes, resident},
      mapped = system::cap_on_mappings();
  return mapped.room() < physical.room() ? mapped : physical;
}

bool is_to_fail() {
  return allocations_until_failure.load(std::memory_order_relaxed) > 0 &&
         --allocations_until_failure == 0;
}

std::string size_text(int64_t bytes) {
  const int unit = std::clamp((int(std::bit_width(uint64_t(bytes))) - 1) / 10, 0, 3);
  const double tenths = double(bytes) / double(1 << 10 * unit) * 10;
  return join(std::round(tenths) / 10, std::array{" bytes", " KiB", " MiB", " GiB"}[unit]);
}

[[noreturn]] void refuse(int64_t bytes, const char* purpose) {
  const system::MemoryCap cap = tightest_memory_cap(live);
  fail(Fault::Memory, "cannot allocate ", size_text(bytes), purpose, ": ", cap.name, " is ",
       size_text(cap.bytes), ", of which ", size_text(cap.used), " are in use, and tensors hold ",
       size_text(live), "; use a smaller batch or model, or free some tensors");
}

char* pop(Bin& bin) {
  cached -= bin.bytes;
  return std::exchange(bin.first, *reinterpret_cast<char**>(bin.first));
}

char* from_system(SizeClass size) {
  return kSanitized ? system::allocate_aligned(size.bytes, kLine)
                    : sources[size.index].take(size.bytes);
}

void to_system(char* block, SizeClass size) {
  kSanitized ? system::free_aligned(block) : sources[size.index].give_back(block, size.bytes);
}

// Frees the sizes that have gone unused for longest.
void shrink_cache(int64_t limit) {
  while (cached > std::max<int64_t>(limit, 0)) {
    Bin* oldest = nullptr;
    for (Bin& bin : bins) {
      if (bin.first && (!oldest || bin.last_use < oldest->last_use)) oldest = &bin;
    }
    while (oldest->first && cached > limit)
      to_system(pop(*oldest), {int(oldest - bins), oldest->bytes});
  }
}

TG_NOINLINE void review_cache_limit() {
  bytes_until_review = kBytesBetweenReviews;
  const int64_t room = tightest_memory_cap(live + cached).room() + cached;
  cache_limit = std::clamp<int64_t>(room / kRoomPerCachedByte, 0, kLargestCache);
}

TG_NOINLINE char* allocate_new(SizeClass size) {
  const int64_t capacity = physical_memory.bytes, needed = live + size.bytes;
  if (size.bytes > capacity - live) refuse(size.bytes, "");
  // Changing shapes must not make the process much larger than its tensors have ever been.
  const int64_t most = std::max(peak, needed);
  shrink_cache(std::min(most + most / 2 + kSlack, capacity) - needed);
  char* block = from_system(size);
  if (!block) {
    empty_cache();
    if (!(block = from_system(size))) refuse(size.bytes, "");
  }
  bytes_until_review -= size.bytes;
  return block;
}

}  // namespace

char* allocate(int64_t bytes) {
  if (is_to_fail()) [[unlikely]]
    refuse(bytes, "");
  const SizeClass size = class_of(bytes);
  Bin& bin = bins[size.index];
  char* block = bin.first ? pop(bin) : allocate_new(size);
  const int64_t held = live + size.bytes;
  live = held;
  peak = std::max(peak, held);
  return block;
}

void release(char* block, int64_t bytes) {
  const SizeClass size = class_of(bytes);
  live = live - size.bytes;
  if (kSanitized || size.bytes > kLargestCache) return to_system(block, size);
  Bin& bin = bins[size.index];
  *reinterpret_cast<char**>(block) = bin.first;
  bin = {block, size.bytes, ++clock};
  cached += size.bytes;
  if ((bytes_until_review -= size.bytes) < 0) review_cache_limit();
  if (cached <= cache_limit) return;
  if (size.bytes > cache_limit) to_system(pop(bin), size);  // It must not push out all the others.
  shrink_cache(cache_limit);
}

void empty_cache() { shrink_cache(0); }

char* allocate_scratch(int64_t bytes) {
  char* block = is_to_fail() ? nullptr : system::allocate_aligned(bytes, kLine);
  if (!block) refuse_working_space(bytes);
  const int64_t held = live + (live_scratch += bytes);
  for (int64_t most = peak_with_scratch;
       most < held && !peak_with_scratch.compare_exchange_weak(most, held);) {
  }
  return block;
}

void release_scratch(char* block, int64_t bytes) {
  live_scratch -= bytes;
  system::free_aligned(block);
}

void refuse_working_space(int64_t bytes) { refuse(bytes, " of working space"); }

MemoryStats memory_stats() {
  return {live, std::max<int64_t>(peak, peak_with_scratch), cached, cache_limit};
}

void reset_peak_memory() {
  peak = live;
  peak_with_scratch = 0;
}

int64_t fail_allocation(int64_t n) {
  return std::max<int64_t>(allocations_until_failure.exchange(n), 0);
}

}  // namespace tg::cpu
