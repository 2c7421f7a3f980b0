// What kernels read and write: strided elements of a storage, or one number.
#pragma once

#include "core/dtype.h"
#include "core/shape.h"
#include "core/storage.h"

namespace tg {

struct View {
  Ref<Storage> storage;  // Null for a number.
  union {
    int64_t offset = 0;  // In elements, like the strides, which may be zero or negative.
    int64_t integer;     // The value of an int64 or bool number.
    double real;         // The value of a float64 number.
  };
  DType dtype = DType::Float32;
  Dims shape, strides;

  static View of_real(double value) {
    View number;
    number.real = value;
    number.dtype = DType::Float64;
    return number;
  }
  static View of_integer(int64_t value) {
    View number;
    number.integer = value;
    number.dtype = DType::Int64;
    return number;
  }

  bool is_number() const { return !storage; }
  double number() const { return is_float(dtype) ? real : double(integer); }
  int ndim() const { return shape.size(); }
  int64_t numel() const { return shape.product(); }

  // For kernels. Everyone else reads memory through `host_data`.
  template <class T = char>
  T* data() const {
    if (is_number()) return reinterpret_cast<T*>(const_cast<int64_t*>(&integer));
    return reinterpret_cast<T*>(storage->data + offset * size_of(dtype));
  }

  bool is_contiguous() const {
    int64_t expected = 1;
    for (int axis = ndim() - 1; axis >= 0; --axis) {
      if (shape[axis] != 1 && strides[axis] != expected) return numel() == 0;
      expected *= shape[axis];
    }
    return true;
  }

  bool has_strides(const Dims& other) const {
    for (int axis = 0; axis < ndim(); ++axis) {
      if (shape[axis] != 1 && strides[axis] != other[axis]) return numel() == 0;
    }
    return true;
  }

  // Contiguous under some order of the axes.
  bool is_dense() const;
  // Whether two elements may be the same memory, as after `expand`.
  bool may_repeat_elements() const;

  // Offsets from the first element to the lowest and the highest in memory.
  std::pair<int64_t, int64_t> reach() const;

  View restrided(const Dims& new_shape, const Dims& new_strides, int64_t shift = 0) const;
  View permuted(const Dims& order) const;
  View transposed() const;  // Swaps the last two axes.
  View broadcast_to(const Dims& target) const;
  View narrowed(int axis, int64_t start, int64_t length) const;
};

// The stride of `view` along `axis` of an `ndim`-dimensional shape to which it broadcasts.
inline int64_t broadcast_stride(const View& view, int axis, int ndim) {
  const int own = axis - (ndim - view.ndim());
  return own < 0 || view.shape[own] == 1 ? 0 : view.strides[own];
}

// The step from one pixel of a (batch, channels, ...) image to the next, through rows and images
// alike, if it is always the same.
inline std::optional<int64_t> pixel_stride(const View& view, const Dims& shape) {
  Dims strides;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis != 1) strides.push_back(broadcast_stride(view, axis, shape.size()));
  }
  const auto flat = reshaped_strides(shape.without(1), strides, {shape.without(1).product()});
  return flat ? std::optional((*flat)[0]) : std::nullopt;
}

enum class Overlap { None, Same, Partial };
// Errs towards Partial.
Overlap overlap_in_memory(const View& a, const View& b);
inline Overlap overlap_of(const View& a, const View& b) {
  // Two storages can hold the same memory only when NumPy has handed it over.
  const Storage *first = a.storage.get(), *second = b.storage.get();
  return first && second && (first == second || (first->exported && second->exported))
             ? overlap_in_memory(a, b)
             : Overlap::None;
}

}  // namespace tg
