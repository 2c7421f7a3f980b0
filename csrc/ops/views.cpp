// Views that keep every element: reshaping, permuting and expanding.
#include "ops/views.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/copy.h"

namespace tg::ops {
namespace {

struct Reshape {
  static constexpr const char* name = "view";
  static constexpr bool kIsView = true;
  Dims shape;

  Tensor forward(Inputs inputs) const {
    const View& x = inputs[0].view();
    if (x.is_contiguous()) return inputs[0].restrided(shape, contiguous_strides(shape));
    const std::optional<Dims> strides = reshaped_strides(x.shape, x.strides, shape);
    if (!strides) {
      fail(Fault::Shape, "view: shape ", x.shape, " with strides ", x.strides,
           " cannot be viewed as ", shape, "; use reshape(), which copies");
    }
    return inputs[0].restrided(shape, *strides);
  }
  void backward(Backward& pass) const {
    pass.give(0, reshape(pass.take_grad(), pass.input_shape(0)));
  }
};

// What `reshape` gives where no view can.
struct ReshapedCopy {
  static constexpr const char* name = "reshape";
  Reshape reshape;

  Tensor forward(Inputs inputs) const {
    const View& x = inputs[0].view();
    Tensor result = inputs[0].new_empty(reshape.shape);
    submit_copy(x, result.view().restrided(x.shape, contiguous_strides(x.shape)));
    return result;
  }
  void backward(Backward& pass) const { reshape.backward(pass); }
};

struct Permute {
  static constexpr const char* name = "permute";
  static constexpr bool kIsView = true;
  Dims order;

  Tensor forward(Inputs inputs) const {
    const Tensor& x = inputs[0];
    return x.restrided(permuted(x.shape(), order), permuted(x.strides(), order));
  }
  void backward(Backward& pass) const {
    pass.give(0, apply(Permute{inverse_order(order)}, {pass.take_grad()}));
  }
  Dims order_back(int) const { return inverse_order(order); }
};

struct Expand {
  static constexpr const char* name = "expand";
  static constexpr bool kIsView = true;
  Dims shape;

  Tensor forward(Inputs inputs) const { return Tensor(inputs[0].view().broadcast_to(shape)); }
  void backward(Backward& pass) const { pass.give(0, pass.take_grad()); }
  Dims order_back(int ndim) const { return identity_order(ndim); }
};

// Works out the -1, and checks that the number of elements stays.
Dims resolved(const char* op, const Dims& old_shape, const Dims& wanted) {
  Dims shape = wanted;
  int64_t* open = std::find(shape.begin(), shape.end(), -1);
  if (open != shape.end()) *open = 1;
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    fail(Fault::Shape, op, ": only one size may be -1, and none other negative; got ", wanted);
  }
  double known = 1;
  for (int64_t size : shape) known *= double(std::max<int64_t>(size, 1));
  const bool sane = known < 0x1p59 && (open == shape.end() || shape.product() > 0);
  if (sane && open != shape.end()) *open = old_shape.product() / shape.product();
  if (!sane || shape.product() != old_shape.product()) {
    fail(Fault::Shape, op, ": shape ", old_shape, " has ", old_shape.product(),
         " elements, which do not make shape ", wanted);
  }
  return shape;
}

}  // namespace

int real_axis(const char* op, const Tensor& x, int64_t axis) {
  if (x.ndim() == 0) fail(Fault::Index, op, ": a 0-d tensor has no dim ", axis);
  return wrap_axis(op, axis, x.ndim());
}

Tensor view(const Tensor& x, const Dims& shape) {
  const Reshape op{resolved("view", x.shape(), shape)};
  // PyTorch may have made this result contiguous where we followed the input's layout.
  if (!x.view().is_contiguous() && can_move(x) &&
      !reshaped_strides(x.shape(), x.strides(), op.shape))
    move_to_contiguous(x);
  return apply(op, x);
}

Tensor reshape(const Tensor& x, const Dims& shape) {
  const Reshape op{resolved("reshape", x.shape(), shape)};
  reveal_layout(x);
  if (x.view().is_contiguous() || reshaped_strides(x.shape(), x.strides(), op.shape)) {
    return apply(op, x);
  }
  return apply(ReshapedCopy{op}, x);
}

Tensor reshape_result(Tensor x, const Dims& shape) {
  if (x.shape() != shape) x = reshape(x, shape);
  x->base = {};
  x->is_shared = false;
  return x;
}

Tensor reinterpret(const Tensor& x, DType dtype) {
  if (dtype == x.dtype()) return view(x, x.shape());
  View result = detach(x).view();
  const int64_t from = size_of(x.dtype()), to = size_of(dtype);
  bool fits = from == to || (x.ndim() > 0 && (result.strides.back() == 1 || x.size(-1) <= 1));
  const auto rescale = [&](int64_t& count) {
    fits = fits && count * from % to == 0;
    count = count * from / to;
  };
  if (from != to && fits) {
    rescale(result.offset);
    rescale(result.shape.back());
    for (int axis = 0; axis < x.ndim() - 1; ++axis) rescale(result.strides[axis]);
    result.strides.back() = 1;
  }
  if (!fits || reinterpret_cast<uintptr_t>(result.storage->data) % to != 0) {
    fail(Fault::Shape, "view: ", x.dtype(), " of shape ", x.shape(), " cannot be viewed as ", dtype,
         "; the last dim must be contiguous, aligned and a whole number of the new elements");
  }
  result.dtype = dtype;
  return detach(Tensor(result));
}

Tensor flatten(const Tensor& x, int64_t first, int64_t last) {
  const int begin = wrap_axis("flatten", first, x.ndim()),
            end = wrap_axis("flatten", last, x.ndim());
  if (begin > end) fail(Fault::Shape, "flatten: start_dim ", first, " comes after end_dim ", last);
  if (x.ndim() == 0) return view(x, {1});
  if (begin == end) return x;
  const Dims& shape = x.shape();
  Reshape flat{shape.first(begin + 1)};
  for (int axis = begin + 1; axis <= end; ++axis) flat.shape.back() *= shape[axis];
  for (int axis = end + 1; axis < shape.size(); ++axis) flat.shape.push_back(shape[axis]);
  return x.view().is_contiguous() ? apply(flat, x) : reshape(x, flat.shape);
}

Tensor unflatten(const Tensor& x, int64_t given_axis, const Dims& sizes) {
  const int axis = real_axis("unflatten", x, given_axis);
  const Dims parts = resolved("unflatten", {x.size(axis)}, sizes);
  return view(x, x.shape().first(axis) + parts + x.shape().from(axis + 1));
}

Tensor squeeze(const Tensor& x, const std::optional<Dims>& axes) {
  const AxisSet chosen = axes ? axis_set("squeeze", *axes, x.ndim()) : all_axes(x.ndim());
  Dims shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.size(axis) != 1 || !contains(chosen, axis)) shape.push_back(x.size(axis));
  }
  return apply(Reshape{shape}, x);
}

Tensor unsqueeze(const Tensor& x, int64_t axis) {
  return apply(Reshape{x.shape().inserting(wrap_axis("unsqueeze", axis, x.ndim() + 1), 1)}, x);
}

Tensor permute(const Tensor& x, const Dims& order) {
  if (order.size() != x.ndim()) {
    fail(Fault::Shape, "permute: ", order, " must name each dim of shape ", x.shape(), " once");
  }
  axis_set("permute", order, x.ndim());
  Permute op{order};
  for (int64_t& axis : op.order) axis = wrap_axis("permute", axis, x.ndim());
  return apply(op, x);
}

Tensor transpose(const Tensor& x, int64_t a, int64_t b) {
  Permute op{identity_order(x.ndim())};
  std::swap(op.order[wrap_axis("transpose", a, x.ndim())],
            op.order[wrap_axis("transpose", b, x.ndim())]);
  return apply(op, x);
}

Tensor movedim(const Tensor& x, const Dims& sources, const Dims& destinations) {
  if (sources.size() != destinations.size()) {
    fail(Fault::Shape, "movedim: ", sources, " and ", destinations, " must be equally long");
  }
  const int ndim = x.ndim();
  const AxisSet moved = axis_set("movedim", sources, ndim);
  const AxisSet taken = axis_set("movedim", destinations, ndim);
  Permute op{identity_order(ndim)};
  for (int i = 0; i < sources.size(); ++i) {
    op.order[wrap_axis("movedim", destinations[i], ndim)] = wrap_axis("movedim", sources[i], ndim);
  }
  for (int place = 0, axis = 0; place < ndim; ++place) {
    if (contains(taken, place)) continue;
    while (contains(moved, axis)) ++axis;
    op.order[place] = axis++;
  }
  return apply(op, x);
}

Tensor reverse_axes(const Tensor& x) {
  Permute op{identity_order(x.ndim())};
  std::ranges::reverse(op.order);
  return apply(op, x);
}

Tensor expand(const Tensor& x, const Dims& shape) {
  Expand op{shape};
  const int extra = shape.size() - x.ndim();
  for (int axis = std::max(extra, 0); extra >= 0 && axis < shape.size(); ++axis) {
    if (shape[axis] == -1) op.shape[axis] = x.size(axis - extra);
  }
  if (!broadcasts_to(x.shape(), op.shape)) {
    fail(Fault::Shape, "expand: shape ", x.shape(), " does not expand to ", shape,
         "; only sizes of 1 can grow, and new dims go in front");
  }
  checked_numel(op.shape);
  return apply(op, x);
}

}  // namespace tg::ops
