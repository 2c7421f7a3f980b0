#include "bindings/arguments.h"

#include "autograd/variable.h"
#include "bindings/numpy.h"
#include "ops/copy.h"

namespace tg::python {
namespace {

// A tuple, so that nothing can change it while its items are converted.
py::tuple items_of(py::handle sequence) { return py::tuple(borrow(sequence)); }

}  // namespace

py::object new_subclass_tuple(py::handle type, const py::object& items) {
  const py::tuple arguments = py::make_tuple(items);
  return checked(
      PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(type.ptr()), arguments.ptr(), nullptr));
}

void reject(py::handle object) { throw WrongType{type_name(object)}; }

int64_t to_integer(py::handle object) {
  if (!PyLong_Check(object.ptr()) && !PyIndex_Check(object.ptr())) reject(object);
  const int64_t value = PyLong_AsLongLong(object.ptr());
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

double to_real(py::handle object) {
  if (!PyNumber_Check(object.ptr())) reject(object);
  if (is_tensor(object) && grad_enabled && requires_grad(tensor_of(object))) {
    throw WrongType{"a tensor that requires grad, whose gradient would be lost"};
  }
  const double value = PyFloat_AsDouble(object.ptr());
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

bool to_bool(py::handle object) {
  if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
  if (!PyLong_Check(object.ptr()) && !is_numpy_scalar(object)) reject(object);
  return py::bool_(borrow(object));
}

std::string_view to_string(py::handle object) {
  if (!PyUnicode_Check(object.ptr())) reject(object);
  Py_ssize_t length = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &length);
  if (!text) throw py::error_already_set();
  return {text, size_t(length)};
}

Dims to_dims(py::handle object) {
  if (!is_list(object) && !PyRange_Check(object.ptr())) return {to_integer(object)};
  Dims dims;
  if (PyTuple_Check(object.ptr())) {
    for (py::handle item : py::reinterpret_borrow<py::tuple>(object))
      dims.push_back(to_integer(item));
  } else {
    for (py::handle item : object) dims.push_back(to_integer(item));
  }
  return dims;
}

std::vector<int64_t> to_integers(py::handle object) {
  if (!is_list(object)) reject(object);
  std::vector<int64_t> integers;
  for (py::handle item : items_of(object)) integers.push_back(to_integer(item));
  return integers;
}

const Tensor& to_tensor(py::handle object) {
  if (!is_tensor(object)) reject(object);
  return tensor_of(object);
}

OptionalTensor to_optional_tensor(py::handle object) {
  return object.is_none() ? Tensor() : to_tensor(object);
}

Operand to_operand(py::handle object) {
  PyObject* value = object.ptr();
  if (Py_IS_TYPE(value, tensor_type)) return tensor_of(object);
  if (PyFloat_Check(value)) return PyFloat_AS_DOUBLE(value);
  if (PyBool_Check(value)) return value == Py_True;
  if (PyLong_Check(value)) {
    int overflow = 0;
    const int64_t integer = PyLong_AsLongLongAndOverflow(value, &overflow);
    return overflow ? Operand(to_real(object)) : Operand(integer);
  }
  if (is_tensor(object)) return tensor_of(object);
  if (is_numpy_scalar(object)) {
    const py::object number = object.attr("item")();
    if (!is_numpy_scalar(number)) return to_operand(number);
    // A long double has no Python type to become.
    return inherits_from(number, "numpy.floating") ? Operand(to_real(number)) : Operand();
  }
  return is_numpy_array(object) || is_frame(object) ? copy_of_data(object, {}) : Tensor();
}

Operand require_operand(py::handle object) {
  Operand operand = to_operand(object);
  if (!operand) reject(object);
  return operand;
}

Tensors to_tensors(py::handle object) {
  if (!is_list(object)) reject(object);
  Tensors tensors;
  for (py::handle item : items_of(object)) {
    if (!is_tensor(item)) throw WrongType{join("a sequence that holds ", type_name(item))};
    tensors.push_back(tensor_of(item));
  }
  return tensors;
}

Tensors optional_tensors(py::handle sequence) {
  Tensors tensors;
  for (py::handle item : sequence) tensors.push_back(to_optional_tensor(item));
  return tensors;
}

Tensors one_or_many(py::handle tensors) {
  return is_tensor(tensors) ? Tensors{tensor_of(tensors)} : to_tensors(tensors);
}

ops::Generator& to_generator(py::handle object) {
  if (object.is_none()) return ops::default_generator();
  if (!py::isinstance<ops::Generator>(object)) reject(object);
  return object.cast<ops::Generator&>();
}

Tensor Options::finish(Tensor created) const {
  if (backend) created = ops::to(created, *backend);
  if (requires_grad) set_requires_grad(created, true);
  return created;
}

void Argument<Options>::annotate(std::vector<std::string>& types) {
  types.insert(types.end(), {"dtype | None", "device | str | int | None", "bool", "bool"});
}

Options Argument<Options>::take(Arguments& arguments) {
  const auto dtype = Argument<std::optional<DType>>::take(arguments);
  const auto device = Argument<std::optional<Device>>::take(arguments);
  const Options options{dtype, device ? &backend_of(*device) : nullptr, to_bool(arguments.next())};
  to_bool(arguments.next());  // pin_memory is a hint that cannot change a result.
  return options;
}

Tensor for_python(const Tensor& gradient) {
  if (!gradient || !gradient.view().may_repeat_elements()) return gradient;
  return requires_grad(gradient) ? ops::contiguous(gradient) : ops::compact_copy(gradient);
}

py::object to_object(const Tensors& tensors) {
  py::tuple result(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i)
    PyTuple_SET_ITEM(result.ptr(), i, to_object(tensors[i]).release().ptr());
  return result;
}

py::object to_object(const ops::Ranked& ranked) {
  static const py::handle type = python_class("ValuesAndIndices");
  return new_subclass_tuple(type, to_object(Tensors{ranked.values, ranked.indices}));
}

py::object to_tuple(const Dims& dims) {
  py::tuple result(dims.size());
  for (int i = 0; i < dims.size(); ++i)
    PyTuple_SET_ITEM(result.ptr(), i, py::int_(dims[i]).release().ptr());
  return result;
}

}  // namespace tg::python
