#include "ops/order.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

View with_axis_last(const Tensor& x, int axis) {
  return x.view().permuted(order_ending_in(axis, x.ndim()));
}

struct ArgExtreme {
  static constexpr const char* name = "argmax";
  std::optional<int> axis;  // None for a position among all the elements.
  bool largest, keepdim;

  Tensor forward(Inputs inputs) const {
    const Tensor& x = inputs[0];
    const Dims lines = axis ? x.shape().without(*axis) : Dims{};
    const Dims shape = !keepdim ? lines
                       : axis   ? x.shape().with(*axis, 1)
                                : Dims::filled(x.ndim(), 1);
    Tensor result = x.new_empty(shape, DType::Int64);
    submit(kernel::ArgReduce{largest}, {axis ? with_axis_last(x, *axis) : x.view()},
           {result.view().restrided(lines, contiguous_strides(lines))});
    return result;
  }
  void backward(Backward&) const {}
};

// `count` values in order after the first `skipped`, and their positions.
struct Sort {
  static constexpr const char* name = "sort";
  int axis;
  int64_t skipped, count;
  bool descending;

  Tensors forward(Inputs inputs) const {
    const Tensor& x = inputs[0];
    const Dims shape = x.shape().with(axis, count);
    const Tensor values = x.new_empty(shape), positions = x.new_empty(shape, DType::Int64);
    submit(kernel::Sort{descending}, {with_axis_last(x, axis), View::of_integer(skipped)},
           {with_axis_last(values, axis), with_axis_last(positions, axis)});
    return {values, positions};
  }
  Keep keeps(Bits) const { return {0, 0b10}; }
  void backward(Backward& pass) const {
    const int ndim = pass.grad().ndim();
    const Indexing along{.op = name, .axes = identity_order(ndim), .is_in_range = true};
    Tensors positions(ndim);
    positions[axis] = pass.output(1);
    pass.give(0, put_(pass.take_collected_or_zeros(0), along, positions, pass.grad(), true));
  }
};

int64_t length_along(const char* op, const Tensor& x, int64_t axis) {
  const int wrapped = wrap_axis(op, axis, x.ndim());
  return x.ndim() ? x.size(wrapped) : 1;
}

void require_elements(const char* op, const Tensor& x, int64_t axis) {
  if (length_along(op, x, axis) == 0) {
    fail(Fault::Index, op, ": there is nothing to choose from along an empty dim of shape ",
         x.shape());
  }
}

Tensor without_axis(const Tensor& x, int64_t axis, bool keepdim) {
  if (keepdim || x.ndim() == 0) return x;
  return reshape_result(x, x.shape().without(wrap_axis("", axis, x.ndim())));
}

Tensor arg_extreme(const char* op, const Tensor& x, std::optional<int64_t> axis, bool keepdim,
                   bool largest) {
  if (axis || x.numel() == 0) require_elements(op, axis ? x : flatten(x), axis.value_or(0));
  const auto along =
      axis && x.ndim() ? std::optional(wrap_axis(op, *axis, x.ndim())) : std::nullopt;
  return apply(ArgExtreme{along, largest, keepdim}, x);
}

Ranked in_order(const Tensor& x, int64_t axis, int64_t skipped, int64_t count, bool descending) {
  if (x.ndim() == 0) return {clone(x), zeros({}, DType::Int64, x.backend())};
  const Tensors results =
      apply(Sort{wrap_axis("sort", axis, x.ndim()), skipped, count, descending}, {x});
  return {results[0], results[1]};
}

// Keeps the axis, with size 1.
Ranked at_rank(const Tensor& x, int64_t axis, int64_t rank) {
  return in_order(x, axis, rank, 1, false);
}

Ranked pick(const Tensor& x, int64_t axis, const Tensor& positions, bool keepdim) {
  return {without_axis(gather(x, axis, positions), axis, keepdim),
          without_axis(positions, axis, keepdim)};
}

const Elementwise unless_nan{
    {"median", "input, largest", Typing::Float, "", Exposure::Internal},
    [](Expr x, Expr largest) { return where(isnan(largest), largest, x); }};

}  // namespace

Tensor argmax(const Tensor& x, std::optional<int64_t> axis, bool keepdim) {
  return arg_extreme("argmax", x, axis, keepdim, true);
}

Tensor argmin(const Tensor& x, std::optional<int64_t> axis, bool keepdim) {
  return arg_extreme("argmin", x, axis, keepdim, false);
}

Ranked extreme_along(const Tensor& x, int64_t axis, bool keepdim, bool largest) {
  return pick(x, axis, arg_extreme(largest ? "max" : "min", x, axis, true, largest), keepdim);
}

Ranked sort(const Tensor& x, int64_t axis, bool descending) {
  return in_order(x, axis, 0, length_along("sort", x, axis), descending);
}

Tensor sorted_values(const Tensor& x) {
  const Tensor line = flatten(x);
  if (needed_gradients({x})) return sort(line, 0, false).values;
  Tensor values = line.new_empty(line.shape());
  submit(kernel::Sort{false}, {line, View::of_integer(0)}, {values, Tensor()});
  return values;
}

Ranked topk(const Tensor& x, int64_t k, int64_t axis, bool largest) {
  if (k < 0 || k > length_along("topk", x, axis)) {
    fail(Fault::Shape, "topk: k = ", k, " is out of range for dim ", axis, " of shape ", x.shape());
  }
  return in_order(x, axis, 0, k, largest);
}

Ranked kthvalue(const Tensor& x, int64_t k, int64_t axis, bool keepdim) {
  if (k < 1 || k > length_along("kthvalue", x, axis)) {
    fail(Fault::Shape, "kthvalue: k = ", k, " is out of range for dim ", axis, " of shape ",
         x.shape());
  }
  return pick(x, axis, at_rank(alias(x), axis, k - 1).indices, keepdim);
}

Ranked median(const Tensor& x, int64_t given_axis, bool keepdim) {
  require_elements("median", x, given_axis);
  if (x.ndim() == 0) return sort(x, given_axis, false);
  const int axis = wrap_axis("median", given_axis, x.ndim());
  const int64_t size = x.size(axis);
  const Tensor plain = alias(x), middle = at_rank(plain, axis, (size - 1) / 2).indices;
  if (!is_float(x.dtype())) return pick(x, axis, middle, keepdim);
  // A line that holds a NaN gives the one that sorts last.
  const Tensor backwards = slice(plain, axis, {Cut::Range, size - 1, size, -1});
  const Tensor last = (size - 1) - argmax(backwards, axis, true);
  return pick(x, axis, where(isnan(gather(plain, axis, last)), last, middle), keepdim);
}

Tensor median(const Tensor& x) {
  if (x.numel() == 0 && is_float(x.dtype())) return mean(x);
  const Tensor line = flatten(alias(x));
  require_elements("median", line, 0);
  Tensor middle = reshape_result(at_rank(line, 0, (x.numel() - 1) / 2).values, {});
  if (is_float(x.dtype())) middle = unless_nan(middle, amax(line));
  if (!requires_grad(x)) return middle;
  // Equal values share the gradient, as in `amax`.
  return amax(where(logical_or(eq(x, middle), isnan(x)), x, -kInfinity));
}

Tensor quantile(const Tensor& x, const Operand& q, std::optional<int64_t> axis, bool keepdim,
                std::string_view interpolation) {
  const char* op = "quantile";
  const DType dtype = common_float_type(op, {x});
  if (x.numel() == 0 || q.ndim() > 1 || !all_true(logical_and(q >= 0, q <= 1))) {
    fail(Fault::Shape, op,
         ": needs a non-empty input, and q between 0 and 1 as a number or 1-d tensor");
  }
  if (axis) wrap_axis(op, *axis, x.ndim());
  const bool whole = !axis || x.ndim() == 0;
  const Tensor sorted = sort(whole ? flatten(x) : movedim(x, {*axis}, {-1}), -1, false).values;
  const Tensor shares =
      q.is_number() ? full({1}, q, DType::Float64, x.backend()) : to(flatten(q), DType::Float64);
  // A line that holds a NaN gives it, from the last rank.
  const int64_t last = sorted.size(-1) - 1;
  const Tensor rank = where(isnan(narrow(sorted, -1, -1, 1)), last, shares * last);
  const auto at = [&](const Tensor& place) { return gather(sorted, -1, to(place, DType::Int64)); };
  Tensor result;
  if (interpolation == "linear" || interpolation == "midpoint") {
    const Operand weight = interpolation == "linear" ? Operand(to(rank - floor(rank), dtype)) : 0.5;
    result = lerp(at(floor(rank)), at(ceil(rank)), weight);
  } else if (interpolation == "lower" || interpolation == "higher") {
    result = at((interpolation == "lower" ? floor : ceil)(rank));
  } else if (interpolation == "nearest") {
    result = at(round_call(rank, 0).run());
  } else {
    fail(Fault::Shape, op,
         ": interpolation must be linear, lower, higher, midpoint or nearest, got '", interpolation,
         "'");
  }
  Dims shape = whole ? Dims::filled(keepdim ? x.ndim() : 0, 1) : sorted.shape().first(x.ndim() - 1);
  if (keepdim && !whole) shape = shape.inserting(wrap_axis(op, *axis, x.ndim()), 1);
  return reshape_result(contiguous(movedim(result, {-1}, {0})), q.shape() + shape);
}

}  // namespace tg::ops
