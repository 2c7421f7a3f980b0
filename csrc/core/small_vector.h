// A vector whose first N items need no allocation.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>

#include "system/compiler.h"

namespace tg {

template <class T, int N>
class SmallVector {
 public:
  SmallVector() {}
  explicit SmallVector(size_t count) { resize(count); }
  SmallVector(std::initializer_list<T> items) { append(items); }
  SmallVector(const SmallVector& other) { append(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(SmallVector other) noexcept {
    reset();
    take(other);
    return *this;
  }
  ~SmallVector() { reset(); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_; }
  const T* data() const { return items_; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  T& operator[](size_t index) { return items_[index]; }
  const T& operator[](size_t index) const { return items_[index]; }
  T& back() { return items_[size_ - 1]; }

  // The arguments must not refer to an item of this vector.
  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    if (size_ == capacity_) grow();
    T* item = new (items_ + size_) T(std::forward<Arguments>(arguments)...);
    ++size_;
    return *item;
  }
  void push_back(T item) { emplace_back(std::move(item)); }
  template <class Range>
  void append(const Range& range) {
    for (const auto& item : range) emplace_back(item);
  }
  void pop_back() { items_[--size_].~T(); }
  void resize(size_t count) {
    while (size_ > count) pop_back();
    while (size_ < count) emplace_back();
  }
  void clear() {
    while (size_ > 0) pop_back();
  }

 private:
  T* local() { return reinterpret_cast<T*>(local_); }

  void reset() {
    clear();
    if (items_ != local()) std::allocator<T>().deallocate(items_, capacity_);
    items_ = local();
    capacity_ = N;
  }

  void take(SmallVector& other) {
    if (other.items_ == other.local()) {
      for (T& item : other) new (items_ + size_++) T(std::move(item));
      other.clear();
    } else {
      items_ = std::exchange(other.items_, other.local());
      size_ = std::exchange(other.size_, 0);
      capacity_ = std::exchange(other.capacity_, N);
    }
  }

  TG_NOINLINE void grow() {
    const unsigned count = size_, capacity = 2 * capacity_;
    T* larger = std::allocator<T>().allocate(capacity);
    std::uninitialized_move(begin(), end(), larger);
    reset();
    items_ = larger;
    size_ = count;
    capacity_ = capacity;
  }

  T* items_ = local();
  unsigned size_ = 0, capacity_ = N;
  alignas(T) std::byte local_[N * sizeof(T)];
};

}  // namespace tg
