// Reference counts and free lists for tensors, storages and graph nodes.
//
// Neither is atomic: the engine runs under Python's lock, which is released only inside a kernel,
// and kernels never make, copy or drop these objects.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "system/compiler.h"
#include "system/sanitizer.h"

namespace tg {

class Pooled {
 public:
  static void* operator new(size_t bytes) {
    if (kSanitized || bytes > kLargest) return ::operator new(bytes);
    FreeList& list = lists_[size_class(bytes)];
    if (!list.first) return ::operator new(size_class(bytes) * kGrain);
    --list.length;
    return std::exchange(list.first, list.first->next);
  }

  static void operator delete(void* memory, size_t bytes) {
    if (kSanitized || bytes > kLargest || lists_[size_class(bytes)].length == kLongestList) {
      return ::operator delete(memory);
    }
    FreeList& list = lists_[size_class(bytes)];
    list.first = new (memory) Link{list.first};
    ++list.length;
  }

 private:
  struct Link {
    Link* next;
  };
  struct FreeList {
    Link* first;
    size_t length;
  };
  static constexpr size_t kGrain = 64, kLargest = 2048, kLongestList = 8192;
  static constexpr size_t size_class(size_t bytes) { return (bytes + kGrain - 1) / kGrain; }
  static inline FreeList lists_[kLargest / kGrain + 1];
};

struct Counted : Pooled {
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  int64_t references = 0;
};

// An owning pointer to a Counted. The last one calls `destroy(T*)`.
template <class T>
class Ref {
 public:
  Ref() = default;
  explicit Ref(T* target) : target_(target) {
    if (target_) ++target_->references;
  }
  Ref(const Ref& other) : Ref(other.target_) {}
  Ref(Ref&& other) noexcept : target_(std::exchange(other.target_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(target_, other.target_);
    return *this;
  }
  TG_INLINE ~Ref() {
    if (target_ && --target_->references == 0) destroy(target_);
  }

  T* get() const { return target_; }
  T* operator->() const { return target_; }
  T& operator*() const { return *target_; }
  explicit operator bool() const { return target_ != nullptr; }
  bool unique() const { return target_->references == 1; }

 private:
  T* target_ = nullptr;
};

}  // namespace tg
