#include "ops/arrange.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

// Joins along an axis that the parts have, or along a new one.
struct Join {
  const char* name;
  int axis;
  bool is_new_axis;
  DType dtype;
  SmallVector<int64_t, 4> starts;  // One more than there are parts.

  Tensor forward(Inputs parts) const {
    const Dims& model = parts[0].shape();
    const int64_t total = starts[parts.size()];
    Tensor result = parts[0].new_empty(
        is_new_axis ? model.inserting(axis, total) : model.with(axis, total), dtype);
    for (size_t i = 0; i < parts.size(); ++i) {
      const View place = result.view().narrowed(axis, starts[i], starts[i + 1] - starts[i]);
      submit_copy(parts[i].view(),
                  is_new_axis ? place.restrided(model, place.strides.without(axis)) : place);
    }
    return result;
  }

  void backward(Backward& pass) const {
    for (int i = 0; i < pass.input_count(); ++i) {
      if (!pass.needs(i)) continue;
      const Cut cut{is_new_axis ? Cut::Point : Cut::Range, starts[i], starts[i + 1] - starts[i]};
      pass.give(i, slice(pass.grad(), axis, cut));
    }
  }
};

DType common_type(const char* op, Inputs parts) {
  if (parts.empty()) fail(Fault::Shape, op, ": needs at least one tensor");
  DType dtype = parts[0].dtype();
  for (const Tensor& part : parts) dtype = promote(dtype, part.dtype());
  return dtype;
}

Tensor join_parts(const char* op, Inputs parts, int axis, bool is_new_axis, DType dtype) {
  Join op_attributes{op, axis, is_new_axis, dtype, {0}};
  const Dims& model = parts[0].shape();
  for (const Tensor& part : parts) {
    if (part.ndim() != model.size() ||
        (is_new_axis ? part.shape() : part.shape().with(axis, model[axis])) != model) {
      fail(Fault::Shape, op, ": shapes ", model, " and ", part.shape(), " must be equal",
           is_new_axis ? "" : join(" except along dim ", axis));
    }
    op_attributes.starts.push_back(op_attributes.starts.back() +
                                   (is_new_axis ? 1 : part.size(axis)));
  }
  return tg::apply(op_attributes, parts);
}

Tensors with_at_least(Inputs parts, int ndim) {
  Tensors result;
  for (const Tensor& part : parts) {
    result.push_back(part.ndim() >= ndim
                         ? part
                         : view(part, Dims::filled(ndim - part.ndim(), 1) + part.shape()));
  }
  return result;
}

// Repeats one axis as a whole, or each of its elements.
Tensor repeat_axis(const Tensor& x, int axis, int64_t count, bool each_element) {
  const int place = axis + each_element;
  const Tensor spread = expand(unsqueeze(x, place), x.shape().inserting(place, count));
  return reshape_result(contiguous_copy(spread, x.dtype()),
                        x.shape().with(axis, x.size(axis) * count));
}

// The cuts reverse some axes. The gradient of a slice would be added into zeros.
struct Flip {
  static constexpr const char* name = "flip";
  Cuts cuts;

  Tensor forward(Inputs inputs) const {
    const GradMode mode(false);
    return clone(slice(inputs[0], cuts));
  }
  void backward(Backward& pass) const { pass.give(0, apply(*this, {pass.grad()})); }
};

// Each position as often as its count says, in host memory.
Tensor repeated_positions(const Tensor& given_counts) {
  const Tensor on_host = packed(to(given_counts, cpu_backend()), DType::Int64);
  const std::span counts(reinterpret_cast<const int64_t*>(host_data(on_host.view())),
                         on_host.numel());
  // A copy, because NumPy may change the counts on another thread.
  SmallVector<int64_t, 16> ends;
  int64_t total = 0;
  for (int64_t count : counts) {
    if (count < 0 || system::add_overflows(total, count, &total))
      fail(Fault::Shape, "repeat_interleave: cannot repeat an element ", count, " times");
    ends.push_back(total);
  }
  Tensor positions = on_host.new_empty({total});
  int64_t* out = reinterpret_cast<int64_t*>(host_data(positions.view(), true));
  for (size_t i = 0; i < ends.size(); ++i) std::fill(out + (i ? ends[i - 1] : 0), out + ends[i], i);
  return positions;
}

}  // namespace

Tensor cat(Inputs parts, int64_t axis) {
  const DType dtype = common_type("cat", parts);
  // A tensor of shape (0,) joins anything, so that a loop can start from `tensor([])`.
  Tensors real;
  for (const Tensor& part : parts) {
    if (part.ndim() == 0) fail(Fault::Shape, "cat: cannot join 0-d tensors; use stack()");
    if (part.shape() != Dims{0}) real.push_back(part);
  }
  if (real.empty()) return join_parts("cat", parts, 0, false, dtype);
  const bool all_vectors = real[0].ndim() == 1;
  return join_parts("cat", all_vectors ? parts : Inputs(real),
                    wrap_axis("cat", axis, real[0].ndim()), false, dtype);
}

Tensor stack(Inputs parts, int64_t axis) {
  const DType dtype = common_type("stack", parts);
  return join_parts("stack", parts, wrap_axis("stack", axis, parts[0].ndim() + 1), true, dtype);
}

Tensor hstack(Inputs parts) {
  return cat(with_at_least(parts, 1), !parts.empty() && parts[0].ndim() > 1);
}

Tensor vstack(Inputs parts) { return cat(with_at_least(parts, 2), 0); }

Tensors broadcast_tensors(Inputs tensors) {
  Dims shape;
  for (const Tensor& tensor : tensors)
    shape = broadcast_shapes("broadcast_tensors", shape, tensor.shape());
  Tensors result;
  for (const Tensor& tensor : tensors) result.push_back(expand(tensor, shape));
  return result;
}

Tensors meshgrid(Inputs vectors, std::string_view indexing) {
  if (indexing != "ij" && indexing != "xy") {
    fail(Fault::Shape, "meshgrid: indexing must be 'ij' or 'xy', got '", indexing, "'");
  }
  const int count = int(vectors.size());
  Tensors lines;
  for (int i = 0; i < count; ++i) {
    if (vectors[i].ndim() > 1)
      fail(Fault::Shape, "meshgrid: needs vectors, got shape ", vectors[i].shape());
    const int axis = indexing == "xy" && count > 1 && i < 2 ? 1 - i : i;
    lines.push_back(view(vectors[i], Dims::filled(count, 1).with(axis, vectors[i].numel())));
  }
  return broadcast_tensors(lines);
}

Tensor flip(const Tensor& x, const Dims& axes) {
  const AxisSet flipped = axis_set("flip", axes, x.ndim());
  Cuts cuts;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const int64_t size = x.size(axis);
    cuts.push_back(contains(flipped, axis) ? Cut{Cut::Range, size - 1, size, -1}
                                           : Cut{Cut::Range, 0, size});
  }
  return apply(Flip{cuts}, {x});
}

Tensor roll(const Tensor& x, const Dims& shifts, const Dims& axes) {
  if (axes.empty() && shifts.size() == 1)
    return reshape_result(roll(flatten(x), shifts, {0}), x.shape());
  if (shifts.size() != axes.size() || axes.empty()) {
    fail(Fault::Shape, "roll: needs one shift for each dim, got ", shifts, " and ", axes);
  }
  Tensor result = x;
  for (int i = 0; i < axes.size(); ++i) {
    const int axis = real_axis("roll", x, axes[i]);
    const int64_t size = x.size(axis), tail = size ? (shifts[i] % size + size) % size : 0;
    if (is_exporting() && size) {  // With a free size, the shift may wrap around.
      const Tensor places = arange(size, x.backend()) - shifts[i];
      result = index_select(result, axis, remainder_call(places, size).run());
      continue;
    }
    result =
        cat({narrow(result, axis, size - tail, tail), narrow(result, axis, 0, size - tail)}, axis);
  }
  return result;
}

Tensor repeat(const Tensor& x, const Dims& counts) {
  if (counts.size() < x.ndim() || std::ranges::any_of(counts, [](int64_t n) { return n < 0; })) {
    fail(Fault::Shape, "repeat: needs a count >= 0 for each dim of shape ", x.shape(), ", got ",
         counts);
  }
  const Tensor start = with_at_least({x}, counts.size())[0];
  Tensor result = start;
  // An empty result comes first, so that nothing is repeated only to be dropped.
  for (int axis = 0; axis < counts.size(); ++axis) {
    if (counts[axis] == 0) result = repeat_axis(result, axis, 0, false);
  }
  for (int axis = counts.size() - 1; axis >= 0; --axis) {
    if (counts[axis] > 1) result = repeat_axis(result, axis, counts[axis], false);
  }
  return result.is(start) ? contiguous_copy(start, x.dtype()) : result;
}

Tensor tile(const Tensor& x, const Dims& counts) {
  return repeat(x, Dims::filled(x.ndim() - counts.size(), 1) + counts);
}

Tensor repeat_interleave(const Tensor& given, const Operand& counts,
                         std::optional<int64_t> given_axis) {
  const char* op = "repeat_interleave";
  const Tensor x = given_axis ? given : flatten(given);
  const int axis = real_axis(op, x, given_axis.value_or(0));
  if (!is_integer(counts.dtype()))
    fail(Fault::DType, op, ": repeats must be integers, got ", counts.dtype());
  if (counts.ndim() > 1 || (counts.numel() != 1 && counts.numel() != x.size(axis))) {
    fail(Fault::Shape, op, ": needs one count, or one for each of the ", x.size(axis), " elements");
  }
  if (counts.numel() != 1) return index_select(x, axis, repeated_positions(counts));
  const int64_t count = item(op, counts).integer;
  if (count < 0) fail(Fault::Shape, op, ": cannot repeat an element ", count, " times");
  return repeat_axis(x, axis, count, true);
}

Tensor diff(const Tensor& x, int64_t order, int64_t given_axis) {
  const int axis = real_axis("diff", x, given_axis);
  if (order < 0) fail(Fault::Shape, "diff: n cannot be negative, got ", order);
  Tensor result = x;
  for (; order > 0 && result.size(axis) > 0; --order) {
    const int64_t length = result.size(axis) - 1;
    result = (x.dtype() == DType::Bool ? ne : sub)(narrow(result, axis, 1, length),
                                                   narrow(result, axis, 0, length));
  }
  return result.is(x) ? clone(x) : result;
}

}  // namespace tg::ops
