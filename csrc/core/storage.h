// A block of memory that tensors share.
#pragma once

#include "core/ref.h"

namespace tg {

class Backend;
struct Batch;

// Advances when a vmap or a checkpoint begins, so that they can tell their own storages from older
// ones.
inline uint64_t epoch = 0;

// How many reasons there are, on all threads, why an instruction may need more than running:
// batched storages, observers and a second device. While there is none, `submit` looks for none.
inline int64_t interceptors = 0;
struct Interceptor {
  Interceptor() { ++interceptors; }
  Interceptor(const Interceptor&) = delete;
  ~Interceptor() { --interceptors; }
};

struct Storage : Counted {
  Storage(Backend& backend, int64_t bytes) : backend(&backend), bytes(bytes) {}

  Backend* backend;
  int64_t bytes;
  char* data = nullptr;  // Null until an instruction first writes here.
  uint64_t version = 0;  // Advances with each write, so that autograd sees a changed saved value.
  bool read_only = false;
  bool exported = false;  // NumPy can see this memory.

  uint64_t born = epoch;
  Batch* batch = nullptr;  // Set if this stands for one sample of a vmap. It then has no data.
  // The version of the memory behind it.
  uint64_t current_version() const { return batch ? version_of_samples() : version; }
  uint64_t version_of_samples() const;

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
