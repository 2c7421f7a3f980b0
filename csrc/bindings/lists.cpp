#include "bindings/lists.h"

#include "core/submit.h"
#include "ops/copy.h"

namespace tg::python {
namespace {

// Nested lists of Python numbers, read without running any Python code.
struct NestedList {
  Dims shape;
  DType widest = DType::Bool;
  bool is_plain = true, holds_tensors = false;

  explicit NestedList(py::handle data) {
    for (PyObject* level = data.ptr(); is_list(level); level = PySequence_Fast_GET_ITEM(level, 0)) {
      shape.push_back(PySequence_Fast_GET_SIZE(level));
      if (shape.back() == 0) break;
    }
    if (checked_numel(shape) == 0) widest = DType::Float64;
  }

  template <class Visit>
  void for_each(PyObject* level, int depth, const Visit& visit) {
    if (!is_list(level)) {
      const bool is_number = PyFloat_CheckExact(level) || PyLong_Check(level);
      is_plain &= is_number;
      holds_tensors |= !is_number && is_tensor(level);
      if (!is_number) return;
      if (depth == shape.size()) return visit(level);
    }
    if (!is_list(level) || depth == shape.size() ||
        PySequence_Fast_GET_SIZE(level) != shape[depth]) {
      if (!is_plain) return;
      fail(Fault::Shape, "tensor: the nested lists are ragged at depth ", depth,
           "; the first ones give shape ", shape);
    }
    for (int64_t i = 0; i < shape[depth]; ++i)
      for_each(PySequence_Fast_GET_ITEM(level, i), depth + 1, visit);
  }

  void scan(py::handle data) {
    for_each(data.ptr(), 0, [&](PyObject* number) {
      if (!PyBool_Check(number))
        widest = promote(widest, PyLong_Check(number) ? DType::Int64 : DType::Float64);
    });
  }

  template <class T>
  void fill(py::handle data, T* out, T (*read)(PyObject*)) {
    for_each(data.ptr(), 0, [&](PyObject* number) {
      if ((*out++ = read(number)) == -1 && PyErr_Occurred()) throw py::error_already_set();
    });
  }
};

Tensor copy_of_lists(py::handle data, NestedList& lists, DType dtype) {
  // Beside floats, too, an int64 keeps all its digits.
  const bool as_reals =
      is_float(dtype) || (lists.widest == DType::Float64 && dtype != DType::Int64);
  const Tensor wide = Tensor::empty(lists.shape, as_reals ? DType::Float64 : DType::Int64);
  char* memory = host_data(wide.view());
  const auto check_range = [&](const auto* values) {
    if (!is_integer(dtype) || dtype == wide.dtype()) return;
    for (int64_t i = 0; i < wide.numel(); ++i) ops::as_element("tensor", values[i], dtype);
  };
  if (as_reals) {
    lists.fill(
        data, reinterpret_cast<double*>(memory), +[](PyObject* number) {
          return PyLong_Check(number) ? PyLong_AsDouble(number) : PyFloat_AS_DOUBLE(number);
        });
    check_range(reinterpret_cast<double*>(memory));
  } else {
    lists.fill(
        data, reinterpret_cast<long long*>(memory), +[](PyObject* number) -> long long {
          if (PyLong_Check(number)) return PyLong_AsLongLong(number);
          return ops::as_element("tensor", PyFloat_AS_DOUBLE(number), DType::Int64).view().integer;
        });
    check_range(reinterpret_cast<long long*>(memory));
  }
  return ops::to(wide, dtype);
}

template <class T>
py::object number_from(T value, DType dtype) {
  if constexpr (std::is_floating_point_v<T>) return checked(PyFloat_FromDouble(value));
  return checked(dtype == DType::Bool ? PyBool_FromLong(value != 0) : PyLong_FromLongLong(value));
}

template <class T>
py::object lists_from(const T*& values, const Tensor& tensor, int depth) {
  if (depth == tensor.ndim()) return number_from(*values++, tensor.dtype());
  const int64_t length = tensor.size(depth);
  const bool holds_numbers = depth + 1 == tensor.ndim();
  py::object list = checked(PyList_New(length));
  for (int64_t i = 0; i < length; ++i) {
    py::object item = holds_numbers ? number_from(*values++, tensor.dtype())
                                    : lists_from(values, tensor, depth + 1);
    PyList_SET_ITEM(list.ptr(), i, item.release().ptr());
  }
  return list;
}

// New lists of numbers hold no cycles, and Python 3.11 would search them again and again.
struct CollectorPause {
  const bool was_running = PyGC_Disable();
  ~CollectorPause() {
    if (was_running) PyGC_Enable();
  }
};

}  // namespace

ListContents read_lists(py::handle data, std::optional<DType> dtype) {
  NestedList lists(data);
  lists.scan(data);
  if (!lists.is_plain) return {{}, lists.holds_tensors};
  const DType natural = is_float(lists.widest) ? default_float : lists.widest;
  return {copy_of_lists(data, lists, dtype.value_or(natural)), false};
}

py::object to_lists(const Tensor& tensor) {
  const GradMode mode(false);
  const Tensor flat = ops::packed(ops::to(tensor, cpu_backend()),
                                  is_half(tensor.dtype()) ? DType::Float32 : tensor.dtype());
  return with_compute_type(flat.dtype(), [&]<class T> {
    const T* values = reinterpret_cast<const T*>(host_data(flat.view()));
    const CollectorPause pause;
    return lists_from(values, flat, 0);
  });
}

py::object to_number(const View& number) {
  return is_float(number.dtype) ? py::object(py::float_(number.real)) : py::int_(number.integer);
}

}  // namespace tg::python
