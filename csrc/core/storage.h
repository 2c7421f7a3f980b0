// A block of memory that tensors share.
#pragma once

#include "core/ref.h"

namespace tg {

class Backend;

struct Storage : Counted {
  Storage(Backend& backend, int64_t bytes) : backend(&backend), bytes(bytes) {}

  Backend* backend;
  int64_t bytes;
  char* data = nullptr;  // Null until an instruction first writes here.
  uint64_t version = 0;  // Advances with each write, so that autograd sees a changed saved value.
  bool read_only = false;
  bool exported = false;  // NumPy can see this memory.

  // For the jit.
  bool is_lost = false;          // The instruction that was to write it never ran.
  int queues = 0;                // How many of the references are held by queues.
  unsigned slot = 0;             // A hint: where the last of them keeps it.
  const void* writer = nullptr;  // The queue with a pending write.

  // Set when the memory is borrowed.
  void* owner = nullptr;
  void (*release_owner)(void*) = nullptr;
};

void destroy(Storage* storage);

}  // namespace tg
