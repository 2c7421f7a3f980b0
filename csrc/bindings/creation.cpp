// Functions that make tensors.
#include "bindings/bind.h"
#include "bindings/function.h"
#include "bindings/numpy.h"
#include "core/submit.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/fill_value.h"
#include "ops/map.h"

namespace tg::python {
namespace {

std::string with_options(const char* own) { return join(own, ", ", Options::kParameters); }

// So that a size that is too large raises now, and not at the first use.
Tensor with_memory(Tensor empty) {
  give_memory(*empty.view().storage);
  return empty;
}

Options beside(Self model, Options options) {
  options.backend = &options.place(model);
  return options;
}

// Null leaves the memory as it is.
Tensor filled(const Dims& shape, const Operand& value, DType dtype, const Options& options) {
  dtype = options.dtype.value_or(dtype);
  if (value) ops::check_fill_value("full", value, dtype);
  return options.finish(value ? ops::full(shape, value, dtype, options.place())
                              : with_memory(Tensor::empty(shape, dtype, options.place())));
}

Tensor filled_like(Self model, const Operand& value, const Options& options) {
  const Tensor result = ops::empty_like(model, options.dtype.value_or(model.dtype()));
  return options.finish(value ? ops::fill_(result, value) : with_memory(result));
}

// name(*size), name_like(input) and Tensor.new_name(*size).
template <int kValue>
void def_constant(const std::string& name, const std::string& what) {
  static const Operand& value = *new Operand(kValue < 0 ? Operand() : Operand(kValue));
  def(
      name.c_str(), with_options("*size"),
      [](const Dims& shape, Options options) {
        return filled(shape, value, default_float, options);
      },
      join("A tensor of ", what, ".").c_str(), kFunction);
  def(
      join(name, "_like").c_str(), with_options("input, *"),
      [](Self x, Options options) { return filled_like(x, value, options); },
      join("A tensor of ", what, " with the shape and dtype of input.").c_str(), kFunction);
  def(
      join("new_", name).c_str(), with_options("input, *size"),
      [](Self x, const Dims& shape, Options options) {
        return filled(shape, value, x.dtype(), beside(x, options));
      },
      join("A tensor of ", what, " with this tensor's dtype.").c_str(), kMethod);
}

Tensor arange(const Operand& first, std::optional<Operand> second, const Operand& step,
              Options options) {
  const View start = second ? ops::item("arange", first) : View::of_integer(0);
  const View end = ops::item("arange", second.value_or(first)), stride = ops::item("arange", step);
  const bool is_real = is_float(start.dtype) || is_float(end.dtype) || is_float(stride.dtype);
  const DType dtype = options.dtype.value_or(is_real ? default_float : DType::Int64);
  return options.finish(ops::arange(start, end, stride, dtype, options.place()));
}

Tensor as_tensor(py::handle data, std::optional<DType> dtype, std::optional<Device> device) {
  const Tensor shared = is_tensor(data) ? tensor_of(data) : share_array(data, false);
  const Tensor result = shared ? ops::to(shared, dtype) : copy_of_data(data, dtype);
  return device ? ops::to(result, backend_of(*device)) : result;
}

}  // namespace

void bind_creation() {
  def(
      "tensor", with_options("data, *"),
      [](py::handle data, Options options) {
        return options.finish(copy_of_data(data, options.dtype));
      },
      "A copy of a number, nested lists, an array or a tensor.", kFunction);
  def(
      "new_tensor", with_options("input, data, *"),
      [](Self x, py::handle data, Options options) {
        return beside(x, options).finish(copy_of_data(data, options.dtype.value_or(x.dtype())));
      },
      "A copy of data with this tensor's dtype.", kMethod);
  def("as_tensor", "data, dtype=None, device=None", as_tensor,
      "Like tensor(), but shares the memory where it can.", kFunction);
  def(
      "from_numpy", "ndarray", [](py::handle array) { return share_array(array, true); },
      "A tensor that shares the array's memory.", kFunction);

  def_constant<-1>("empty", "uninitialised values");
  def_constant<0>("zeros", "zeros");
  def_constant<1>("ones", "ones");
  def(
      "full", with_options("size, fill_value, *"),
      [](const Dims& shape, const Operand& value, Options options) {
        // A tensor counts as the Python number that it holds.
        const DType given = value.dtype();
        const DType dtype = is_float(given)     ? default_float
                            : is_integer(given) ? DType::Int64
                                                : given;
        return filled(shape, value, dtype, options);
      },
      "A tensor of one value.", kFunction);
  def("full_like", with_options("input, fill_value, *"), filled_like,
      "A tensor of one value with the shape and dtype of input.", kFunction);
  def(
      "new_full", with_options("input, size, fill_value, *"),
      [](Self x, const Dims& shape, const Operand& value, Options options) {
        return filled(shape, value, x.dtype(), beside(x, options));
      },
      "A tensor of one value with this tensor's dtype.", kMethod);

  def("arange", with_options("start=0, end=None, step=1, *"), arange,
      "Values from start up to, but without, end. With one argument, from 0 up to that.",
      kFunction);
  def(
      "linspace", with_options("start, end, steps, *"),
      [](double start, double end, int64_t steps, Options options) {
        return options.finish(ops::linspace(
            start, end, steps, options.dtype.value_or(default_float), options.place()));
      },
      "Evenly spaced values from start to end, both included.", kFunction);
  def(
      "logspace", with_options("start, end, steps, base=10.0, *"),
      [](double start, double end, int64_t steps, double base, Options options) {
        const Tensor exponents = ops::linspace(start, end, steps, DType::Float64, options.place());
        return options.finish(
            ops::to(ops::pow(base, exponents), options.dtype.value_or(default_float)));
      },
      "base ** linspace(start, end, steps).", kFunction);
  def(
      "eye", with_options("n, m=None, *"),
      [](int64_t n, std::optional<int64_t> m, Options options) {
        return options.finish(
            ops::eye(n, m.value_or(n), options.dtype.value_or(default_float), options.place()));
      },
      "A matrix with ones on its diagonal.", kFunction);
}

}  // namespace tg::python
