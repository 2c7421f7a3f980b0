#include "cpu/slabs.h"

#include <bit>
#include <new>
#include <utility>

#include "core/dims.h"
#include "system/os.h"

namespace tg::cpu {

// Stands at the start of its mapping, whose address is a multiple of its size.
struct Slab {
  Slab *previous = nullptr, *next = nullptr;
  char* returned = nullptr;  // Each returned block starts with a pointer to the next.
  char* untouched;
  int64_t taken = 0, capacity;
};

namespace {

constexpr int64_t kLine = 64;
constexpr int64_t kOwnMappingFrom = 128 << 10, kSmallestSlab = 256 << 10;

int64_t slab_bytes(int64_t block_bytes) {
  return std::max<int64_t>(kSmallestSlab, std::bit_ceil(uint64_t(8 * block_bytes)));
}

// Blocks a power of two apart would compete for the same sets of the L1 cache. So would the first
// blocks of all slabs, if they began at the same offset.
int64_t pitch_of(int64_t bytes) { return bytes + (bytes >= 1024 ? kLine : 0); }
int64_t next_first_offset() {
  static uint64_t slabs = 0;
  return int64_t(1 + ++slabs * 23 % 64) * kLine;
}

Slab* new_slab(int64_t block_bytes) {
  const int64_t bytes = slab_bytes(block_bytes), first = next_first_offset();
  char* start = system::map_aligned_pages(bytes);
  if (!start) return nullptr;
  return new (start)
      Slab{.untouched = start + first, .capacity = (bytes - first) / pitch_of(block_bytes)};
}

}  // namespace

char* BlockSource::take(int64_t bytes) {
  if (bytes >= kOwnMappingFrom) return system::map_pages(bytes);
  if (!with_room_ && !(with_room_ = new_slab(bytes))) return nullptr;
  Slab& slab = *with_room_;
  if (++slab.taken == slab.capacity) unlink(slab);
  if (slab.returned) return std::exchange(slab.returned, *reinterpret_cast<char**>(slab.returned));
  return std::exchange(slab.untouched, slab.untouched + pitch_of(bytes));
}

void BlockSource::give_back(char* block, int64_t bytes) {
  if (bytes >= kOwnMappingFrom) return system::unmap_pages(block, bytes);
  char* start = block - reinterpret_cast<uintptr_t>(block) % slab_bytes(bytes);
  Slab& slab = *reinterpret_cast<Slab*>(start);
  if (slab.taken == slab.capacity) link(slab);
  if (--slab.taken == 0) {
    unlink(slab);
    return system::unmap_pages(start, slab_bytes(bytes));
  }
  *reinterpret_cast<char**>(block) = std::exchange(slab.returned, block);
  system::discard_pages(block + sizeof(char*), block + bytes);
}

void BlockSource::link(Slab& slab) {
  slab.previous = nullptr;
  slab.next = std::exchange(with_room_, &slab);
  if (slab.next) slab.next->previous = &slab;
}

void BlockSource::unlink(Slab& slab) {
  (slab.previous ? slab.previous->next : with_room_) = slab.next;
  if (slab.next) slab.next->previous = slab.previous;
}

}  // namespace tg::cpu
