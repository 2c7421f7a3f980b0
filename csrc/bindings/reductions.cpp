// Reductions, statistics and ordering.
#include "bindings/bind.h"
#include "bindings/function.h"
#include "ops/copy.h"
#include "ops/counting.h"
#include "ops/distances.h"
#include "ops/elementwise.h"
#include "ops/order.h"
#include "ops/softmax.h"
#include "ops/statistics.h"
#include "ops/views.h"

namespace tg::python {
namespace {

using ops::Axes;
using MaybeAxis = std::optional<int64_t>;

// max(x), max(x, dim) and max(x, other) are three different things.
template <bool kLargest>
py::object extreme(Self x, py::handle axis, bool keepdim) {
  if (is_tensor(axis) && !keepdim)
    return to_object((kLargest ? ops::maximum : ops::minimum)(x, tensor_of(axis)));
  if (axis.is_none()) return to_object((kLargest ? ops::amax : ops::amin)(x, {}, keepdim));
  if (!PyIndex_Check(axis.ptr()))
    fail(Fault::Type, "max and min take one dim or a tensor; amax() and amin() take several dims");
  return to_object(ops::extreme_along(x, to_integer(axis), keepdim, kLargest));
}

template <bool kRoot, bool kWithMean>
auto spread(Self x, py::handle dim, std::optional<bool> unbiased, bool keepdim,
            std::optional<double> correction) {
  Axes axes;
  if (PyBool_Check(dim.ptr())) {  // var(x, False)
    unbiased = to_bool(dim);
  } else if (!dim.is_none()) {
    axes = to_dims(dim);
  }
  if (unbiased && correction) fail(Fault::Type, "give either unbiased or correction");
  const Tensor result = (kRoot ? ops::standard_deviation : ops::variance)(
      x, axes, correction.value_or(unbiased.value_or(true)), keepdim);
  if constexpr (kWithMean) {
    return Tensors{result, ops::mean(x, axes, keepdim)};
  } else {
    return result;
  }
}

template <bool kRoot>
void def_spread(const std::string& name, const std::string& what) {
  const char* parameters = "input, dim=None, unbiased=None, keepdim=False, *, correction=None";
  def(name.c_str(), parameters, spread<kRoot, false>,
      join("The ", what, ", dividing by the count minus correction (1 by default).").c_str());
  def(join(name, "_mean").c_str(), parameters, spread<kRoot, true>,
      join("The ", what, " and the mean.").c_str(), kFunction);
}

Tensor norm(Self x, py::handle order, const Axes& axes, bool keepdim, std::optional<DType> dtype) {
  const bool is_text = PyUnicode_Check(order.ptr());
  if (is_text && to_string(order) != "fro")
    fail(Fault::Shape, "norm: p must be a number or 'fro', got '", to_string(order), "'");
  return ops::norm(ops::to(x, dtype), is_text || order.is_none() ? 2 : to_real(order), axes,
                   keepdim);
}

py::object unique(Self x, bool /*sorted*/, bool with_inverse, bool with_counts, MaybeAxis axis) {
  if (!with_inverse && !with_counts && !axis) return to_object(ops::distinct_values(x));
  const ops::Unique found = ops::unique(x, axis);
  Tensors results{found.values};
  if (with_inverse) results.push_back(found.inverse);
  if (with_counts) results.push_back(found.counts);
  return results.size() == 1 ? to_object(results[0]) : to_object(results);
}

}  // namespace

void bind_reductions() {
  using namespace ops;
  const char* typed = "input, dim=None, keepdim=False, *, dtype=None";
  const char* plain = "input, dim=None, keepdim=False";
  def("sum", typed, sum, "The sum over these dims, or over all.");
  def("mean", typed, mean, "The mean over these dims, or over all.");
  def("prod", typed, prod, "The product over these dims, or over all.");
  def("amax", plain, amax, "The largest value over these dims. Ties share the gradient.");
  def("amin", plain, amin, "The smallest value over these dims. Ties share the gradient.");
  def("any", plain, any, "Whether any element is non-zero.");
  def("all", plain, all, "Whether all elements are non-zero.");
  def("count_nonzero", "input, dim=None", count_nonzero, "How many elements are non-zero.");
  def("logsumexp", plain, logsumexp, "log(sum(exp(input))), without overflow.");
  def("cumsum", "input, dim, *, dtype=None", cumsum, "The running sum along a dim.");
  def("cumprod", "input, dim, *, dtype=None", cumprod, "The running product along a dim.");
  def("softmax", "input, dim, dtype=None", softmax, "exp(input), scaled to sum to 1 along a dim.");
  def("log_softmax", "input, dim, dtype=None", log_softmax,
      "log(softmax(input)), without overflow.");
  def(
      "trace", "input",
      [](Self x) {
        if (x.ndim() != 2) fail(Fault::Shape, "trace: needs a matrix, got shape ", x.shape());
        return sum(diagonal(x, 0, 0, 1));
      },
      "The sum of a matrix's diagonal.");

  def_spread<false>("var", "variance");
  def_spread<true>("std", "standard deviation");
  def("norm", "input, p='fro', dim=None, keepdim=False, *, dtype=None", python::norm,
      "The vector p-norm over these dims.");
  def("cdist", "x1, x2, p=2.0", cdist,
      "The p-norm distance between each row of x1 and each row of x2.", kFunction);
  def("bincount", "input, weights=None, minlength=0", bincount,
      "How often each non-negative integer occurs.");
  def("histc", "input, bins=100, min=0, max=0", histc,
      "Counts in equal bins from min to max; by default, of the whole range.");

  def("max", plain, extreme<true>,
      "The largest value; with a dim, values and indices; with a tensor, maximum().");
  def("min", plain, extreme<false>,
      "The smallest value; with a dim, values and indices; with a tensor, minimum().");
  def("argmax", plain, argmax, "The position of the first largest value.");
  def("argmin", plain, argmin, "The position of the first smallest value.");
  // Results are always stable and sorted, which satisfies either value of those two arguments.
  def(
      "sort", "input, dim=-1, descending=False, *, stable=False",
      [](Self x, int64_t axis, bool descending, bool) { return sort(x, axis, descending); },
      "The values in order, and their indices. Always stable.");
  def(
      "argsort", "input, dim=-1, descending=False, *, stable=False",
      [](Self x, int64_t axis, bool descending, bool) { return sort(x, axis, descending).indices; },
      "The indices that put the values in order. Always stable.");
  def(
      "topk", "input, k, dim=-1, largest=True, sorted=True",
      [](Self x, int64_t k, int64_t axis, bool largest, bool) { return topk(x, k, axis, largest); },
      "The k largest or smallest values, and their indices. Always sorted.");
  def("unique", "input, sorted=True, return_inverse=False, return_counts=False, dim=None",
      python::unique, "The distinct values, or slices along a dim. Always sorted.");
  def("kthvalue", "input, k, dim=-1, keepdim=False", kthvalue,
      "The k-th smallest value, and its index.");
  def(
      "median", plain,
      [](Self x, MaybeAxis axis, bool keepdim) {
        if (axis) return to_object(median(x, *axis, keepdim));
        return to_object(reshape_result(median(x), Dims::filled(keepdim ? x.ndim() : 0, 1)));
      },
      "The lower middle value; with a dim, values and indices.");
  def("quantile", "input, q, dim=None, keepdim=False, *, interpolation='linear'", quantile,
      "The value below which a share q of the elements lies.");
}

}  // namespace tg::python
