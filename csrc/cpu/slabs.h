// Memory straight from the system. Small blocks share mappings, called slabs. They avoid malloc,
// whose heap cannot shrink past the long-lived objects that come to lie between them.
#pragma once

#include <cstdint>

namespace tg::cpu {

struct Slab;

// The source of all blocks of one size, which is a multiple of a cache line.
class BlockSource {
 public:
  // Null if the system refuses.
  char* take(int64_t bytes);
  void give_back(char* block, int64_t bytes);

 private:
  void link(Slab& slab);
  void unlink(Slab& slab);

  Slab* with_room_ = nullptr;
};

}  // namespace tg::cpu
