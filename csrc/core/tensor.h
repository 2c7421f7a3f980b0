// A tensor: a view, plus what autograd knows about it.
#pragma once

#include <span>

#include "core/backend.h"
#include "core/small_vector.h"
#include "core/view.h"

namespace tg {

struct TensorImpl;

// The core only keeps a graph node alive; autograd/node.h says what one is.
struct GraphNode : Counted {
  virtual ~GraphNode() = default;
  virtual void forget(const TensorImpl& tensor) = 0;  // The tensor no longer points here.
  GraphNode* next_to_destroy = nullptr;
};
void destroy(GraphNode* node);

void destroy(TensorImpl* tensor);

class Tensor : public Ref<TensorImpl> {
 public:
  using Ref::Ref;
  explicit Tensor(const View& view);
  explicit Tensor(View&& view);

  // Uninitialised, and without memory until an instruction writes it.
  static Tensor empty(const Dims& shape, DType dtype, Backend& backend = cpu_backend());
  // `strides` must be gapless.
  static Tensor empty(const Dims& shape, const Dims& strides, DType dtype, Backend& backend);
  Tensor new_empty(const Dims& shape, DType dtype) const { return empty(shape, dtype, backend()); }
  Tensor new_empty(const Dims& shape) const { return new_empty(shape, dtype()); }

  // Other elements of the same memory, outside any graph.
  Tensor restrided(const Dims& shape, const Dims& strides, int64_t shift = 0) const;

  const View& view() const;
  const Dims& shape() const { return view().shape; }
  const Dims& strides() const { return view().strides; }
  int64_t size(int axis) const { return shape()[axis < 0 ? axis + ndim() : axis]; }
  int ndim() const { return view().ndim(); }
  int64_t numel() const { return view().numel(); }
  DType dtype() const { return view().dtype; }
  bool is_number() const { return view().is_number(); }
  Backend& backend() const { return is_number() ? cpu_backend() : *view().storage->backend; }
  bool is(const Tensor& other) const { return get() == other.get(); }
};

struct TensorImpl : Counted {
  TensorImpl() {}
  explicit TensorImpl(const View& view) : view(view) {}
  explicit TensorImpl(View&& view) : view(std::move(view)) {}

  View view;

  Ref<GraphNode> node;         // What made this tensor. Null unless it requires a gradient.
  Ref<GraphNode> frozen_leaf;  // The node of a leaf while requires_grad is off.
  int output_index = 0;
  Tensor grad;

  Tensor base;  // The tensor that this one is a view of.
  // On a base, the number of times that its node was replaced; on a view, the number last seen.
  uint32_t history = 0;
  uint32_t rebinds = 0;       // The number of times that `.data` was assigned.
  bool follows_base = false;  // False for a view taken under no_grad of a tensor in a graph.
  // The strides are a kernel's choice (channels last) and the user expects contiguous ones.
  bool hidden_layout = false;
  bool is_shared = false;  // Another of the user's tensors may use the same memory.

  void* python_object = nullptr;  // Borrowed: the object owns the tensor.
};

inline const View& Tensor::view() const { return get()->view; }
inline Tensor::Tensor(const View& view) : Ref(new TensorImpl(view)) {}
inline Tensor::Tensor(View&& view) : Ref(new TensorImpl(std::move(view))) {}

inline Tensor Tensor::restrided(const Dims& shape, const Dims& strides, int64_t shift) const {
  Tensor tensor(new TensorImpl);
  View& part = tensor->view;
  part.storage = view().storage;
  part.offset = view().offset + shift;
  part.dtype = dtype();
  part.shape = shape;
  part.strides = strides;
  return tensor;
}

inline Tensor Tensor::empty(const Dims& shape, const Dims& strides, DType dtype, Backend& backend) {
  const int64_t bytes = checked_numel(shape) * size_of(dtype);
  Tensor tensor(new TensorImpl);
  View& view = tensor->view;
  view.storage = tg::Ref<Storage>(new Storage(backend, bytes));
  view.dtype = dtype;
  view.shape = shape;
  view.strides = strides;
  return tensor;
}

// A tensor argument that may be null.
struct OptionalTensor : Tensor {
  OptionalTensor() = default;
  OptionalTensor(Tensor tensor) : Tensor(std::move(tensor)) {}
};

// A tensor or a number. Numbers have no say in the width of a result's dtype.
struct Operand : Tensor {
  Operand() = default;
  Operand(Tensor tensor) : Tensor(std::move(tensor)) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number value) : Tensor(new TensorImpl) {
    View& number = get()->view;
    if constexpr (std::is_floating_point_v<Number>) {
      number.real = value;
      number.dtype = DType::Float64;
    } else {
      number.integer = value;
      number.dtype = std::is_same_v<Number, bool> ? DType::Bool : DType::Int64;
    }
  }
};

using Tensors = SmallVector<Tensor, 4>;

// Borrows a braced list or a vector for the length of a call.
template <class T>
struct List : std::span<const T> {
  using std::span<const T>::span;
  List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};
using Inputs = List<Tensor>;

}  // namespace tg
