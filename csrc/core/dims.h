// A shape, a list of strides or a list of axes, without allocation.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "core/error.h"

namespace tg {

inline constexpr int kMaxDims = 16;

// A set of axes, one bit each.
using AxisSet = uint32_t;
constexpr bool contains(AxisSet axes, int axis) { return axes >> axis & 1; }

class Dims {
 public:
  Dims() { std::fill_n(items_, kUsual, 0); }
  Dims(std::initializer_list<int64_t> items) : Dims() {
    for (int64_t item : items) push_back(item);
  }
  Dims(const Dims& other) { *this = other; }
  Dims& operator=(const Dims& other) {
    size_ = other.size_;
    // Word by word: a wider load of words that were just stored one at a time would stall.
    items_[0] = other.items_[0], items_[1] = other.items_[1];
    items_[2] = other.items_[2], items_[3] = other.items_[3];
    for (int i = kUsual; i < size_; ++i) items_[i] = other.items_[i];
    return *this;
  }

  static Dims filled(int count, int64_t value) {
    Dims dims;
    while (dims.size_ < count) dims.push_back(value);
    return dims;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](int index) { return items_[index]; }
  int64_t operator[](int index) const { return items_[index]; }
  int64_t& back() { return items_[size_ - 1]; }
  int64_t back() const { return items_[size_ - 1]; }
  int64_t* begin() { return items_; }
  int64_t* end() { return items_ + size_; }
  const int64_t* begin() const { return items_; }
  const int64_t* end() const { return items_ + size_; }

  void push_back(int64_t value) {
    if (size_ >= kMaxDims) fail(Fault::Shape, "a tensor has at most ", kMaxDims, " dimensions");
    items_[size_++] = value;
  }
  // New items are left as they were.
  void resize(int size) { size_ = size; }
  int64_t pop_back() { return items_[--size_]; }

  // Copies with one change.
  Dims with(int index, int64_t value) const {
    Dims changed = *this;
    changed[index] = value;
    return changed;
  }
  Dims inserting(int index, int64_t value) const {
    Dims longer = first(index);
    longer.push_back(value);
    for (int i = index; i < size_; ++i) longer.push_back(items_[i]);
    return longer;
  }
  Dims without(int index) const {
    Dims shorter = first(index);
    for (int i = index + 1; i < size_; ++i) shorter.push_back(items_[i]);
    return shorter;
  }
  Dims first(int count) const {
    Dims head = *this;
    head.size_ = count;
    return head;
  }
  Dims from(int index) const {
    Dims tail;
    for (int i = index; i < size_; ++i) tail.push_back(items_[i]);
    return tail;
  }
  friend Dims operator+(Dims head, const Dims& tail) {
    for (int64_t item : tail) head.push_back(item);
    return head;
  }

  int64_t product() const {
    int64_t product = 1;
    for (int64_t item : *this) product *= item;
    return product;
  }

  bool operator==(const Dims& other) const {
    if (size_ != other.size_) return false;
    for (int i = 0; i < size_; ++i) {
      if (items_[i] != other.items_[i]) return false;
    }
    return true;
  }

 private:
  // This many items are always initialised, so that the usual copy has no loop.
  static constexpr int kUsual = 4;
  int size_ = 0;
  int64_t items_[kMaxDims];
};

inline std::string to_text(const Dims& dims) {
  std::string text = "(";
  for (int i = 0; i < dims.size(); ++i) text += (i ? ", " : "") + std::to_string(dims[i]);
  return text + (dims.size() == 1 ? ",)" : ")");
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace tg
