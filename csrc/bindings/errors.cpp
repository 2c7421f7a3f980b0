#include "bindings/errors.h"

namespace tg::python {
namespace {

PyObject* exception_for(Fault fault) {
  switch (fault) {
    case Fault::Shape:
      return python_class("ShapeError").ptr();
    case Fault::DType:
      return python_class("DTypeError").ptr();
    case Fault::Index:
      return PyExc_IndexError;
    case Fault::Value:
      return PyExc_ValueError;
    case Fault::Type:
      return PyExc_TypeError;
    case Fault::Memory:
      return PyExc_MemoryError;
    case Fault::ZeroDivision:
      return python_class("DivisionError").ptr();
    default:
      return PyExc_RuntimeError;
  }
}

}  // namespace

py::handle python_class(const char* name) {
  return py::object(py::module_::import("tinygrad_like._types").attr(name)).release();
}

void raise_current_exception() {
  try {
    throw;
  } catch (const Error& error) {
    // A message may quote text that was cut in the middle of a character.
    PyErr_Format(exception_for(error.fault), "%s", error.what());
  } catch (const WrongType& wrong) {
    PyErr_Format(PyExc_TypeError, "unexpected %s", wrong.found.c_str());
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::bad_alloc&) {
    PyErr_SetString(PyExc_MemoryError, "not enough memory for an op's working space");
  } catch (const std::length_error&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    // pybind11 throws a runtime_error when Python has no memory for an object.
    if (!PyErr_ExceptionMatches(PyExc_MemoryError))
      PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace tg::python
