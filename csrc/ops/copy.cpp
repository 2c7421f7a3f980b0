#include "ops/copy.h"

#include <cmath>

#include "autograd/apply.h"
#include "core/submit.h"
#include "core/transfer.h"
#include "ops/create.h"
#include "ops/fill_value.h"
#include "ops/map.h"
#include "ops/views.h"
#include "ops/write.h"

namespace tg::ops {
namespace {

struct Copy {
  static constexpr const char* name = "copy";
  DType dtype;
  std::optional<Dims> strides;  // By default, as the input lies.

  Tensor forward(Inputs inputs) const {
    const Tensor& x = inputs[0];
    Tensor result =
        strides ? Tensor::empty(x.shape(), *strides, dtype, x.backend()) : empty_like(x, dtype);
    submit_copy(x.view(), result.view());
    return result;
  }
  void backward(Backward& pass) const { pass.give(0, pass.take_grad()); }
};

// Converts each element of an expanded tensor once.
struct ConvertRepeats {
  static constexpr const char* name = "copy";
  DType dtype;

  Tensor forward(Inputs inputs) const {
    return Tensor(to(without_repeats(inputs[0]), dtype).view().broadcast_to(inputs[0].shape()));
  }
  void backward(Backward& pass) const { pass.give(0, pass.take_grad()); }
  Dims order_back(int ndim) const { return identity_order(ndim); }
};

struct Move {
  static constexpr const char* name = "to";
  Backend* backend;

  Tensor forward(Inputs inputs) const { return Tensor(moved_to(inputs[0].view(), *backend)); }
  void backward(Backward& pass) const { pass.give(0, pass.take_grad()); }
};

// Writes its second input over its first.
struct Overwrite {
  static constexpr const char* name = "copy_";

  Tensor forward(Inputs inputs) const {
    submit_copy(inputs[1].view(), inputs[0].view());
    return alias(inputs[0]);
  }
  void backward(Backward& pass) const {
    const Tensor& g = pass.grad();
    if (pass.needs(0)) pass.give(0, expand(zeros({}, g.dtype(), g.backend()), g.shape()));
    pass.give(1, pass.take_grad());
  }
};

}  // namespace

Tensor clone(const Tensor& x) { return apply(Copy{x.dtype(), {}}, x); }

Tensor to(const Tensor& x, DType dtype) {
  return !x || x.dtype() == dtype ? x : apply(Copy{dtype, {}}, x);
}

Tensor to(const Tensor& x, std::optional<DType> dtype) { return dtype ? to(x, *dtype) : x; }

Tensor to(const Tensor& x, Backend& backend) {
  return x.is_number() || &x.backend() == &backend ? x : apply(Move{&backend}, x);
}

Tensor relaid(const Tensor& x, const Dims& strides, DType dtype) {
  return apply(Copy{dtype, strides}, x);
}

Tensor contiguous_copy(const Tensor& x, DType dtype) {
  return relaid(x, contiguous_strides(x.shape()), dtype);
}

Tensor contiguous(const Tensor& x) {
  reveal_layout(x);
  return packed(x, x.dtype());
}

Tensor without_repeats(const Tensor& x) {
  Dims distinct = x.shape();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.strides()[axis] == 0) distinct[axis] = std::min<int64_t>(distinct[axis], 1);
  }
  return x.restrided(distinct, x.strides());
}

Tensor compact_copy(const Tensor& x) {
  const Tensor distinct = without_repeats(x), values = x.new_empty(distinct.shape());
  submit_copy(distinct.view(), values.view());
  return hide_layout(Tensor(values.view().broadcast_to(x.shape())));
}

Tensor to_operand_type(const Tensor& x, DType dtype) {
  if (!x || x.dtype() == dtype) return x;
  return std::ranges::count(x.strides(), 0) ? apply(ConvertRepeats{dtype}, x) : to(x, dtype);
}

Tensor packed(const Tensor& x, DType dtype) {
  if (!x || (x.dtype() == dtype && x.view().is_contiguous())) return x;
  return contiguous_copy(x, dtype);
}

DType common_float_type(const char* op, Inputs tensors) {
  DType dtype = tensors[0].dtype();
  for (const Tensor& tensor : tensors) {
    if (!tensor) continue;
    if (!is_float(tensor.dtype())) {
      fail(Fault::DType, op, ": needs floating-point tensors, got ", tensor.dtype(),
           "; convert with .float()");
    }
    dtype = promote(dtype, tensor.dtype());
  }
  return dtype;
}

Tensor copy_(const Tensor& destination, const Operand& source) {
  if (!broadcasts_to(source.shape(), destination.shape())) {
    fail(Fault::Shape, "copy_: cannot write shape ", source.shape(), " into shape ",
         destination.shape(), "; counted from the right, its sizes must be the same or 1");
  }
  const bool recorded = needed_gradients({destination, source});
  check_writable("copy_", destination, recorded);
  // `x[i] += y` ends by assigning x[i] to itself.
  const bool share_history =
      base_of(destination) && destination->base.is(source->base) && source->follows_base;
  const Overlap overlap = overlap_of(destination.view(), source.view());
  if ((!recorded || share_history) && overlap == Overlap::Same) return destination;
  const Tensor safe = source.is_number()         ? as_element("copy_", source, destination.dtype())
                      : overlap != Overlap::None ? Operand(clone(source))
                                                 : Operand(to(source, destination.backend()));
  if (recorded || anomaly::is_watching()) {
    record_write(destination, apply(Overwrite{}, {destination, safe}));
  } else {
    submit_copy(safe.view(), destination.view());
  }
  return destination;
}

Tensor fill_(const Tensor& destination, const Operand& value) {
  if (value.ndim() > 0) {
    fail(Fault::Shape, "fill_: the value must be a number or 0-d, got shape ", value.shape());
  }
  check_fill_value("fill_", value, destination.dtype());
  return copy_(destination, value);
}

Operand as_element(const char* op, const Operand& value, DType dtype) {
  if (!value.is_number()) return to(value, dtype);
  const double number = value.view().number();
  if (is_float(dtype)) return value;
  if (dtype == DType::Bool) return number != 0;
  if (dtype == DType::Int64 && !is_float(value.dtype())) return value;
  if (!(number >= double(lowest_integer(dtype)) && number < double(largest_count(dtype)) + 1)) {
    fail(Fault::Shape, op, ": the value ", number, " does not fit ", dtype);
  }
  return int64_t(number);
}

View item(const char* op, const Tensor& x) {
  if (x.is_number()) return x.view();
  if (x.numel() != 1) {
    fail(Fault::Shape, op, ": the tensor must have one element, but its shape is ", x.shape(),
         "; index it, or reduce it with .sum(), .any() or .all()");
  }
  const GradMode mode(false);
  const Tensor wide = to(to(x, cpu_backend()), is_half(x.dtype()) ? DType::Float32 : x.dtype());
  const char* data = host_data(wide.view());
  return with_compute_type(wide.dtype(), [&]<class T> {
    const T value = *reinterpret_cast<const T*>(data);
    return std::is_integral_v<T>
               ? View::of_integer(x.dtype() == DType::Bool ? value != 0 : int64_t(value))
               : View::of_real(double(value));
  });
}

}  // namespace tg::ops
