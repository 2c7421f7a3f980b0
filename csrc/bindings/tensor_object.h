// The Python object of a tensor. It has a type of its own: going through py::class_ would triple
// the time of a small op.
#pragma once

#include "autograd/node.h"
#include "bindings/errors.h"
#include "core/tensor.h"

namespace tg::python {

struct TensorObject {
  PyObject ob_base;
  Tensor tensor;
  PyObject* attributes;
  PyObject* weak_references;
  uint64_t last_update;  // The optimizer step that last saw it.
};

// A gradient hook written in Python.
struct PythonHook {
  py::object function;
  Tensor operator()(const Tensor& gradient) const;
};

// A node whose derivative is written in Python.
struct PythonDerivative : Node {
  py::object derivative;
};

inline PyTypeObject* tensor_type = nullptr;

inline bool is_tensor(py::handle object) { return PyObject_TypeCheck(object.ptr(), tensor_type); }
inline const Tensor& tensor_of(py::handle object) {
  return reinterpret_cast<TensorObject*>(object.ptr())->tensor;
}

// For a tensor that now refers to Python objects, which may refer back to it.
inline void track(py::handle tensor) {
  if (!PyObject_GC_IsTracked(tensor.ptr())) PyObject_GC_Track(tensor.ptr());
}

// A new reference. A tensor has one object at a time; null gives None.
PyObject* wrap(Tensor tensor);
inline py::object to_object(Tensor tensor) { return checked(wrap(std::move(tensor))); }

// A tensor, a Python or NumPy number, or a copy of an array. Null for anything else.
Operand to_operand(py::handle object);

}  // namespace tg::python

template <>
struct pybind11::detail::type_caster<tg::Tensor> {
  PYBIND11_TYPE_CASTER(tg::Tensor, const_name("Tensor"));

  bool load(handle source, bool) {
    if (!tg::python::is_tensor(source)) return false;
    value = tg::python::tensor_of(source);
    return true;
  }
  static handle cast(const tg::Tensor& tensor, return_value_policy, handle) {
    return tg::python::wrap(tensor);
  }
};
