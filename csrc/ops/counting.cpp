#include "ops/counting.h"

#include <cmath>

#include "autograd/variable.h"
#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/order.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::ops {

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

Tensor bincount(const Tensor& x, const OptionalTensor& weights, int64_t min_length) {
  const char* op = "bincount";
  const Tensor values = as_index(op, x);
  if (x.ndim() != 1 || (weights && weights.shape() != x.shape()) || min_length < 0) {
    fail(Fault::Shape, op, ": needs a 1-d input, weights of the same shape and minlength >= 0; ",
         "the input has shape ", x.shape());
  }
  if (x.numel() && item(op, amin(values)).integer < 0)
    fail(Fault::Shape, op, ": a value is negative");
  const int64_t length =
      x.numel() ? std::min(item(op, amax(values)).integer, INT64_MAX - 1) + 1 : 0;
  const DType dtype = !weights                            ? DType::Int64
                      : weights.dtype() == DType::Float32 ? DType::Float32
                                                          : DType::Float64;
  const Tensor counts =
      zeros({std::max(length, min_length)}, weights ? DType::Float64 : dtype, x.backend());
  return to(put_(counts, {op, {0}}, {values}, weights ? Operand(weights) : 1, true), dtype);
}

Tensor histc(const Tensor& given, int64_t bins, double min, double max) {
  const char* op = "histc";
  const Tensor x = flatten(alias(to(given, compute_type(common_float_type(op, {given})))));
  if (min == max && x.numel() > 0) {
    min = item(op, amin(x)).real;
    max = item(op, amax(x)).real;
  }
  if (min == max) --min, ++max;
  if (bins < 1 || bins == INT64_MAX || !std::isfinite(max - min) || min > max) {
    fail(Fault::Shape, op, ": needs bins > 0 and a finite range, got ", bins, " bins from ", min,
         " to ", max);
  }
  // Values outside the range go to one more bin, which is dropped.
  const Tensor bin = clamp_max(to((x - min) * bins / (max - min), DType::Int64), bins - 1);
  const Tensor counts = bincount(where(logical_and(x >= min, x <= max), bin, bins), {}, bins + 1);
  return to(narrow(counts, 0, 0, bins), given.dtype());
}

}  // namespace tg::ops
