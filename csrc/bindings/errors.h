// The border between C++ exceptions and Python's.
#pragma once

#include <pybind11/pybind11.h>

#include "core/error.h"

namespace tg::python {

namespace py = pybind11;

// Thrown for the argument that was taken last.
struct WrongType {
  std::string found;
};

// Sets Python's error from the exception being handled.
void raise_current_exception();

// Runs the body of a type slot, and returns `failure` with Python's error set if it throws.
template <class Result = PyObject*, class Body>
Result guarded(const Body& body, Result failure = nullptr) noexcept {
  try {
    return body();
  } catch (...) {
    raise_current_exception();
    return failure;
  }
}

// Owns the result of a call into Python's C API, or throws the error that it set.
inline py::object checked(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

inline py::object borrow(py::handle object) { return py::reinterpret_borrow<py::object>(object); }

inline const char* type_name(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

inline bool inherits_from(py::handle object, std::string_view name) {
  for (PyTypeObject* type = Py_TYPE(object.ptr()); type; type = type->tp_base) {
    if (type->tp_name == name) return true;
  }
  return false;
}

inline bool is_list(py::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

// A class from tinygrad_like._types. The reference lasts for the life of the process.
py::handle python_class(const char* name);

}  // namespace tg::python
