#include "ops/counting.h"

#include <cmath>

#include "autograd/variable.h"
#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/order.h"
#include "ops/pieces.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

// Whether `test(a, b)` is true of every pair of elements.
template <class Test>
bool holds_for_all(const char* op, const Tensor& a, const Tensor& b, const Test& test) {
  // Broadcasting would give a 0-d tensor a say in the dtype.
  if (a.shape() != b.shape() && !b.is_number()) return item(op, all(test(a, b))).integer;
  const GradMode mode(false);
  const auto holds = [&](Inputs parts) { return all(test(parts[0], parts[1])); };
  return item(op, reduce_in_pieces({a, b}, all_axes(a.ndim()), logical_and, holds)).integer;
}

// Each piece gets counts of its own, which pays only while there are few bins.
Tensor count_in_pieces(Inputs operands, int64_t bins, const std::function<Tensor(Inputs)>& count) {
  if (bins > 1 << 16) return count(operands);
  return reduce_in_pieces(operands, all_axes(operands[0].ndim()), add, count);
}

}  // namespace

Unique unique(const Tensor& given, std::optional<int64_t> given_axis) {
  const Tensor x = given_axis ? given : flatten(given);
  const int axis = real_axis("unique", x, given_axis.value_or(0));
  const int64_t count = x.size(axis);
  const Tensor rows =
      reshape(movedim(alias(x), {axis}, {0}), {count, x.shape().without(axis).product()});
  // Stable sorts from the last column to the first put the rows in dictionary order.
  Tensor order = arange(count, x.backend());
  for (int64_t column = rows.size(1) - 1; column >= 0 && count > 1; --column) {
    order = index_select(order, 0,
                         sort(index_select(select(rows, 1, column), 0, order), 0, false).indices);
  }
  const Tensor sorted = index_select(rows, 0, order);
  const Tensor is_new = any(ne(sorted, roll(sorted, {1}, {0})), Dims{1});
  if (count > 0) fill_(select(is_new, 0, 0), true);
  const Tensor group = cumsum(is_new, 0) - 1;
  const Tensor inverse = index_copy_(group.new_empty({count}), 0, order, group);
  return {index_select(x, axis, masked_select(order, is_new)),
          given_axis ? inverse : reshape_result(inverse, given.shape()), bincount(group, {}, 0)};
}

Tensor distinct_values(const Tensor& x) {
  const Tensor sorted = sorted_values(x);
  const int64_t pairs = sorted.numel() - 1;
  if (pairs < 1) return sorted;
  const Tensor is_new = sorted.new_empty(sorted.shape(), DType::Bool);
  fill_(select(is_new, 0, 0), true);
  copy_(narrow(is_new, 0, 1, pairs), ne(narrow(sorted, 0, 1, pairs), narrow(sorted, 0, 0, pairs)));
  return masked_select(sorted, is_new);
}

Tensor count_nonzero(const Tensor& x, const Axes& axes) {
  if (x.dtype() == DType::Bool) return sum(x, axes);
  const AxisSet summed = reduced_axes("count_nonzero", x, axes);
  const auto count = [&](Inputs part) { return sum(ne(part[0], 0), axes, true); };
  return reshape_result(reduce_in_pieces({alias(x)}, summed, add, count),
                        reduced_shape(x.shape(), summed, false));
}

bool equal(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && holds_for_all("equal", a, b, eq);
}

bool allclose(const Tensor& a, const Operand& b, double rtol, double atol, bool equal_nan) {
  return holds_for_all("allclose", a, b, [&](const Tensor& x, const Tensor& y) {
    return isclose(x, y, rtol, atol, equal_nan);
  });
}

Tensor bincount(const Tensor& x, const OptionalTensor& weights, int64_t min_length) {
  const char* op = "bincount";
  if (!is_integer(x.dtype())) as_index(op, x);  // Raises.
  if (x.ndim() != 1 || (weights && weights.shape() != x.shape()) || min_length < 0) {
    fail(Fault::Shape, op, ": needs a 1-d input, weights of the same shape and minlength >= 0; ",
         "the input has shape ", x.shape());
  }
  if (x.numel() && item(op, amin(x)).integer < 0) fail(Fault::Shape, op, ": a value is negative");
  const int64_t length = x.numel() ? std::min(item(op, amax(x)).integer, INT64_MAX - 1) + 1 : 0;
  const DType dtype = !weights                            ? DType::Int64
                      : weights.dtype() == DType::Float32 ? DType::Float32
                                                          : DType::Float64;
  const int64_t bins = std::max(length, min_length);
  return to(count_in_pieces({x, weights}, bins,
                            [&](Inputs parts) {
                              const Tensor counts =
                                  zeros({bins}, weights ? DType::Float64 : dtype, x.backend());
                              return put_(counts, {op, {0}}, {parts[0]},
                                          weights ? Operand(parts[1]) : 1, true);
                            }),
            dtype);
}

Tensor histc(const Tensor& given, int64_t bins, double min, double max) {
  const char* op = "histc";
  const DType working = compute_type(common_float_type(op, {given}));
  const Tensor x = alias(given);
  if (min == max && x.numel() > 0) {
    min = item(op, amin(x)).real;
    max = item(op, amax(x)).real;
  }
  if (min == max) --min, ++max;
  if (bins < 1 || bins == INT64_MAX || !std::isfinite(max - min) || min > max) {
    fail(Fault::Shape, op, ": needs bins > 0 and a finite range, got ", bins, " bins from ", min,
         " to ", max);
  }
  const Tensor counts = count_in_pieces({x}, bins, [&](Inputs part) {
    const Tensor values = flatten(to(part[0], working));
    // Values outside the range go to one more bin, which is dropped.
    const Tensor bin = clamp_max(to((values - min) * bins / (max - min), DType::Int64), bins - 1);
    return bincount(where(logical_and(values >= min, values <= max), bin, bins), {}, bins + 1);
  });
  return to(narrow(counts, 0, 0, bins), given.dtype());
}

}  // namespace tg::ops
