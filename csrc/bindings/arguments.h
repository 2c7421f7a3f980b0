// Conversions of arguments and results, each with its annotation for the stubs.
#pragma once

#include <optional>
#include <vector>

#include "bindings/tensor_object.h"
#include "core/device.h"
#include "ops/order.h"
#include "ops/random.h"

namespace tg::python {

// The values of one call, in the order of the parameters.
struct Arguments {
  PyObject** values;
  size_t taken = 0;

  py::handle next() { return values[taken++]; }
  py::handle peek() const { return values[taken]; }
};

[[noreturn]] void reject(py::handle object);

int64_t to_integer(py::handle object);
double to_real(py::handle object);
bool to_bool(py::handle object);
std::string_view to_string(py::handle object);
Dims to_dims(py::handle object);
std::vector<int64_t> to_integers(py::handle object);
const Tensor& to_tensor(py::handle object);
OptionalTensor to_optional_tensor(py::handle object);
Operand require_operand(py::handle object);
Tensors to_tensors(py::handle object);
Tensors optional_tensors(py::handle sequence);  // None gives null.
Tensors one_or_many(py::handle tensors);        // One tensor, or a sequence of them.
ops::Generator& to_generator(py::handle object);

// dtype.cpp
bool is_dtype(py::handle object);
DType to_dtype(py::handle object);
py::handle dtype_object(DType dtype);
Device to_device(py::handle object);

// What every creation function takes after its own arguments.
struct Options {
  std::optional<DType> dtype;
  Backend* backend;  // Null if no device was named.
  bool requires_grad;

  Backend& place() const { return backend ? *backend : cpu_backend(); }
  Backend& place(const Tensor& model) const { return backend ? *backend : model.backend(); }

  static constexpr const char* kParameters =
      "dtype=None, device=None, requires_grad=False, pin_memory=False";
  Tensor finish(Tensor created) const;
};

template <class T>
struct Argument;

#define TG_ARGUMENT(Type, annotation, convert)                                             \
  template <>                                                                              \
  struct Argument<Type> {                                                                  \
    static void annotate(std::vector<std::string>& types) { types.push_back(annotation); } \
    static decltype(auto) take(Arguments& arguments) { return convert(arguments.next()); } \
  }
TG_ARGUMENT(int64_t, "int", to_integer);
TG_ARGUMENT(double, "float", to_real);
TG_ARGUMENT(bool, "bool", to_bool);
TG_ARGUMENT(std::string_view, "str", to_string);
TG_ARGUMENT(Dims, "int | Sequence[int]", to_dims);
TG_ARGUMENT(DType, "dtype", to_dtype);
TG_ARGUMENT(Device, "device | str | int", to_device);
TG_ARGUMENT(Tensor, "Tensor", to_tensor);
TG_ARGUMENT(OptionalTensor, "Tensor | None", to_optional_tensor);
TG_ARGUMENT(Operand, "Tensor | float", require_operand);
TG_ARGUMENT(Inputs, "Sequence[Tensor]", to_tensors);
TG_ARGUMENT(ops::Generator, "Generator | None", to_generator);
TG_ARGUMENT(py::handle, "Any", py::handle);
#undef TG_ARGUMENT

template <class T>
struct Argument<std::optional<T>> {
  static void annotate(std::vector<std::string>& types) {
    Argument<T>::annotate(types);
    types.back() += " | None";
  }
  static std::optional<T> take(Arguments& arguments) {
    if (!arguments.peek().is_none()) return Argument<T>::take(arguments);
    arguments.next();
    return std::nullopt;
  }
};

template <>
struct Argument<Options> {
  static void annotate(std::vector<std::string>& types);
  static Options take(Arguments& arguments);
};

template <class T>
struct Returned;

// The gradient of a mean is one value, expanded. Python may want to write to it, or to view it.
Tensor for_python(const Tensor& gradient);
py::object to_object(const Tensors& tensors);
py::object to_object(const ops::Ranked& ranked);
// An instance of a subclass of tuple, made without running Python code.
py::object new_subclass_tuple(py::handle type, const py::object& items);
py::object to_tuple(const Dims& dims);
py::object to_size(const Dims& dims);

#define TG_RETURNED(Type, annotation, converted)            \
  template <>                                               \
  struct Returned<Type> {                                   \
    static constexpr const char* kType = annotation;        \
    static PyObject* give(Type value) { return converted; } \
  }
TG_RETURNED(Tensor, "Tensor", wrap(std::move(value)));
TG_RETURNED(Tensors, "tuple[Tensor, ...]", to_object(value).release().ptr());
TG_RETURNED(ops::Ranked, "ValuesAndIndices", to_object(value).release().ptr());
TG_RETURNED(bool, "bool", PyBool_FromLong(value));
TG_RETURNED(int64_t, "int", PyLong_FromLongLong(value));
TG_RETURNED(DType, "dtype", dtype_object(value).inc_ref().ptr());
TG_RETURNED(py::object, "Any", value.release().ptr());
#undef TG_RETURNED

template <>
struct Returned<void> {
  static constexpr const char* kType = "None";
};

}  // namespace tg::python
