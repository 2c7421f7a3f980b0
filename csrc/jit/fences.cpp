#include "jit/fences.h"

#include "system/sanitizer.h"

namespace tg::jit {

Fences::Fences(MemoryPlan& memory) {
  for (MemoryPlan::Place& place : memory.places) {
    if (place.kind != place.Arena && place.kind != place.Local) continue;
    Region& region = place.kind == place.Local ? local_ : arena_;
    const int64_t size = round_up(place.bytes, 64) + 256;
    place.offset = std::exchange(region.bytes, region.bytes + size);
    region.gaps.emplace_back(place.offset + place.bytes, size - place.bytes);
  }
  memory.arena_bytes = arena_.bytes;
  memory.local_bytes = local_.bytes;
}

void Fences::put_up(char* arena, int workers) const {
  arena_.poison(arena);
  for (int worker = 0; worker < workers; ++worker)
    local_.poison(arena + arena_.bytes + worker * local_.bytes);
}

void Fences::Region::poison(char* start) const {
  for (const auto& [offset, size] : gaps) poison_memory(start + offset, size);
}

}  // namespace tg::jit
