#include "ops/reduce.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/pieces.h"
#include "ops/recurrence.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

using kernel::Reducer;

bool chooses(Reducer reducer) { return reducer == Reducer::Max || reducer == Reducer::Min; }

// Moves the elements `distance` places along an axis, towards the end if positive, and fills the
// gap.
Tensor shifted(const Tensor& x, int axis, int64_t distance, double fill) {
  const int64_t gap = std::min(std::abs(distance), x.size(axis));
  const Tensor filler = full(x.shape().with(axis, gap), fill, x.dtype(), x.backend());
  const Tensor rest = narrow(x, axis, distance > 0 ? 0 : gap, x.size(axis) - gap);
  return distance > 0 ? cat({filler, rest}, axis) : cat({rest, filler}, axis);
}

Tensor product_before(const Tensor& x, int axis) { return cumprod(shifted(x, axis, 1, 1), axis); }

// The product of all the other elements, without dividing, because some may be 0.
Tensor product_of_others(const Tensor& x, AxisSet axes) {
  Tensor result = full({}, 1, x.dtype(), x.backend()), rest = x;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!contains(axes, axis)) continue;
    result = result * product_before(rest, axis) *
             flip(product_before(flip(rest, {axis}), axis), {axis});
    if (axes >> (axis + 1)) rest = prod(rest, Dims{axis}, true);
  }
  return result;
}

const Elementwise is_extreme{
    {"amax", "input, extreme", Typing::Comparison, "", Exposure::Internal},
    [](Expr x, Expr extreme) { return maximum(eq(x, extreme), isnan(x)); }};

const Elementwise infinity_for_zero{{"norm", "input", Typing::Float, "", Exposure::Internal},
                                    [](Expr x) { return where(x, x, kInfinity); }};

const Elementwise share_of_norm{{"norm", "g, input, norm", Typing::Float, "", Exposure::Internal},
                                [](Expr g, Expr x, Expr norm) { return chain(g, x / norm); }};

struct Reduce {
  const char* name;
  Reducer reducer;
  AxisSet axes;
  bool keepdim;
  DType dtype;
  double correction = 0;

  kernel::Reduce attributes() const { return {reducer, axes, correction}; }
  Tensor forward(Inputs inputs) const {
    Tensor result = inputs[0].new_empty(reduced_shape(inputs[0].shape(), axes, keepdim), dtype);
    submit(attributes(), {inputs[0]}, {result});
    return result;
  }

  Keep keeps(Bits) const {
    return {reducer >= Reducer::Product, chooses(reducer) || takes_root(reducer)};
  }

  void backward(Backward& pass) const {
    const Dims& shape = pass.input_shape(0);
    const auto aligned = [&](const Tensor& reduced) {
      return keepdim || reduced.ndim() == 0 ? reduced
                                            : view(reduced, reduced_shape(shape, axes, true));
    };
    Tensor g = aligned(pass.grad());
    if (squares(reducer)) {
      return pass.give(
          0, gradient_of_squares(g, pass.input(0), attributes().divisor(reduced_count(shape, axes)),
                                 takes_root(reducer) ? aligned(pass.output()) : Tensor()));
    }
    if (reducer == Reducer::Mean) g = g / reduced_count(shape, axes);
    if (reducer <= Reducer::Mean) return pass.give(0, expand(g, shape));
    if (reducer == Reducer::Product)
      return pass.give(0, chain(g, product_of_others(pass.input(0), axes)));
    // Ties share the gradient.
    const Tensor winners = is_extreme(pass.input(0), aligned(pass.output()));
    const Tensor ties =
        apply(Reduce{name, Reducer::Sum, axes, true, compute_type(dtype)}, {winners});
    pass.give(0, where(winners, to(g / ties, dtype), 0));
  }
};

struct Scan {
  const char* name;
  Reducer reducer;
  int axis;
  DType dtype;

  Tensor forward(Inputs inputs) const {
    Tensor result = inputs[0].new_empty(inputs[0].shape(), dtype);
    const Dims order = order_ending_in(axis, result.ndim());
    submit(kernel::Scan{reducer}, {inputs[0].view().permuted(order)},
           {result.view().permuted(order)});
    return result;
  }

  Keep keeps(Bits) const { return {reducer == Reducer::Product}; }

  void backward(Backward& pass) const {
    if (reducer == Reducer::Sum)
      return pass.give(0, flip(cumsum(flip(pass.grad(), {axis}), axis), {axis}));
    // total[i] = g[i] + x[i + 1] total[i + 1]. Dividing the products by x would fail at a 0.
    const Tensor x = pass.input(0);
    const Tensor later = slice(x, axis, {Cut::Range, 1, std::max<int64_t>(x.size(axis) - 1, 0)});
    const Tensor total = solve_backwards(pass.grad(), later, axis);
    pass.give(0, absorbing_product(total, product_before(x, axis)));
  }
};

// Sums and products of integers are int64, unless told otherwise.
DType total_type(const Tensor& x, std::optional<DType> dtype) {
  return dtype.value_or(is_float(x.dtype()) ? x.dtype() : DType::Int64);
}

Tensor reduce(const char* op, Reducer reducer, const Tensor& x, const Axes& axes, bool keepdim,
              DType dtype) {
  const Reduce reduction{op, reducer, reduced_axes(op, x, axes), keepdim, dtype};
  if (chooses(reducer) && reduced_count(x.shape(), reduction.axes) == 0) {
    fail(Fault::Shape, op, ": there is nothing to choose from along an empty dim of shape ",
         x.shape());
  }
  return apply(reduction, {promote(dtype, x.dtype()) != dtype ? to(x, dtype) : x});
}

Tensor reduce_squares(Reducer reducer, const Tensor& x, const Axes& axes, bool keepdim,
                      double correction, std::optional<DType> dtype = {}) {
  return apply(Reduce{"norm", reducer, reduced_axes("norm", x, axes), keepdim,
                      dtype.value_or(compute_type(x.dtype())), correction},
               x);
}

Tensor test_truth(const char* op, Reducer reducer, const Tensor& x, const Axes& axes,
                  bool keepdim) {
  if (axes && axes->empty()) return ne(x, 0);
  const AxisSet set = reduced_axes(op, x, axes);
  const Dims shape = reduced_shape(x.shape(), set, keepdim);
  if (reduced_count(x.shape(), set) == 0)
    return full(shape, reducer == Reducer::Min, DType::Bool, x.backend());
  if (x.dtype() == DType::Bool) return reduce(op, reducer, x, axes, keepdim, DType::Bool);
  const auto test = [&](Inputs part) {
    return reduce(op, reducer, part[0], axes, true, DType::Bool);
  };
  const Elementwise& join = reducer == Reducer::Min ? logical_and : logical_or;
  return reshape_result(reduce_in_pieces({alias(x)}, set, join, test), shape);
}

Tensor scan(const char* op, Reducer reducer, const Tensor& x, int64_t axis,
            std::optional<DType> dtype) {
  const Scan attributes{op, reducer, wrap_axis(op, axis, x.ndim()), total_type(x, dtype)};
  return x.ndim() ? apply(attributes, {to(x, dtype)}) : clone(to(x, attributes.dtype));
}

}  // namespace

AxisSet reduced_axes(const char* op, const Tensor& x, const Axes& axes) {
  return axes && !axes->empty() ? axis_set(op, *axes, x.ndim()) : all_axes(x.ndim());
}

Dims reduced_shape(const Dims& shape, AxisSet axes, bool keepdim) {
  Dims result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (keepdim || !contains(axes, axis)) result.push_back(contains(axes, axis) ? 1 : shape[axis]);
  }
  return result;
}

int64_t reduced_count(const Dims& shape, AxisSet axes) {
  return reduced_shape(shape, ~axes, false).product();
}

Tensor sum(const Tensor& x, const Axes& axes, bool keepdim, std::optional<DType> dtype) {
  return reduce("sum", Reducer::Sum, x, axes, keepdim, total_type(x, dtype));
}

Tensor mean_square(const Tensor& x, const Axes& axes, bool keepdim, double correction) {
  return reduce_squares(Reducer::MeanSquare, x, axes, keepdim, correction);
}

Tensor root_mean_square(const Tensor& x, const Axes& axes, bool keepdim, double correction) {
  return reduce_squares(Reducer::RootMeanSquare, x, axes, keepdim, correction);
}

Tensor euclidean_norm(const Tensor& x, const Axes& axes, bool keepdim, std::optional<DType> dtype) {
  return reduce_squares(Reducer::Norm, x, axes, keepdim, 0, dtype);
}

Tensor over_norm(const Tensor& x, const Tensor& norm) { return x / infinity_for_zero(norm); }

Tensor gradient_of_squares(const Tensor& g, const Tensor& x, double divisor, const Tensor& root) {
  if (!root) return chain(g * (2 / divisor), x);
  return share_of_norm(divisor == 1 ? g : g / divisor, x, infinity_for_zero(root));
}

Tensor mean(const Tensor& x, const Axes& axes, bool keepdim, std::optional<DType> dtype) {
  if (!is_float(total_type(x, dtype))) {
    fail(Fault::DType, "mean: needs a floating-point dtype, got ", dtype.value_or(x.dtype()),
         "; write x.float().mean()");
  }
  return reduce("mean", Reducer::Mean, x, axes, keepdim, total_type(x, dtype));
}

Tensor prod(const Tensor& x, const Axes& axes, bool keepdim, std::optional<DType> dtype) {
  return reduce("prod", Reducer::Product, x, axes, keepdim, total_type(x, dtype));
}

Tensor amax(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduce("amax", Reducer::Max, x, axes, keepdim, x.dtype());
}

Tensor amin(const Tensor& x, const Axes& axes, bool keepdim) {
  return reduce("amin", Reducer::Min, x, axes, keepdim, x.dtype());
}

Tensor any(const Tensor& x, const Axes& axes, bool keepdim) {
  return test_truth("any", Reducer::Max, x, axes, keepdim);
}

Tensor all(const Tensor& x, const Axes& axes, bool keepdim) {
  return test_truth("all", Reducer::Min, x, axes, keepdim);
}

Tensor sum_to(const Tensor& x, const Dims& shape) {
  if (x.shape() == shape) return x;
  if (!broadcasts_to(shape, x.shape())) {
    fail(Fault::Shape, "cannot sum shape ", x.shape(), " down to shape ", shape);
  }
  const int extra = x.ndim() - shape.size();
  AxisSet axes = all_axes(extra);
  for (int axis = extra; axis < x.ndim(); ++axis) {
    if (shape[axis - extra] != x.size(axis)) axes |= AxisSet{1} << axis;
  }
  return reshape_result(
      apply(Reduce{"sum", Reducer::Sum, axes, extra == 0, total_type(x, {})}, {x}), shape);
}

bool all_true(const Tensor& x) {
  struct Checking {
    Checking() { is_checking = true; }
    ~Checking() { is_checking = false; }
  } checking;
  return item("all", x.is_number() ? x : all(Tensor(unbatched(x.view())))).number() != 0;
}

Tensor cumsum(const Tensor& x, int64_t axis, std::optional<DType> dtype) {
  return scan("cumsum", Reducer::Sum, x, axis, dtype);
}

Tensor cumprod(const Tensor& x, int64_t axis, std::optional<DType> dtype) {
  return scan("cumprod", Reducer::Product, x, axis, dtype);
}

}  // namespace tg::ops
