#include "bindings/numpy.h"

#include <pybind11/numpy.h>

#include "autograd/variable.h"
#include "bindings/lists.h"
#include "core/submit.h"
#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::python {
namespace {

std::optional<DType> dtype_from_numpy(const py::dtype& dtype) {
  constexpr char kLetterOfKind[] = "buifc";
  const char letter = dtype.kind();
  const ssize_t size = dtype.itemsize();
  for (const DTypeTraits& row : kDTypes) {
    if (kLetterOfKind[int(row.kind)] == letter && row.size == size && row.dtype != DType::BFloat16)
      return row.dtype;
  }
  return std::nullopt;
}

// An array that a tensor can share, with the values of `data`.
py::array shareable_array(py::handle data) {
  const py::module_ numpy = py::module_::import("numpy");
  if (inherits_from(data, "MaskedArray") && numpy.attr("ma").attr("is_masked")(data).cast<bool>()) {
    fail(Fault::Value,
         "tensor: the array has masked values; choose what they become with .filled()");
  }
  const py::array array =
      py::module_::import("tinygrad_like._tensor._tables").attr("as_array")(data);
  const py::dtype given = array.dtype();
  std::optional<DType> dtype = dtype_from_numpy(given);
  if (!dtype && given.kind() == 'u') {
    dtype = given.itemsize() < 4 ? DType::Int32 : DType::Int64;
    if (given.itemsize() == 8 && array.attr("max")(py::arg("initial") = 0).cast<uint64_t>() >> 63) {
      fail(Fault::Value, "tensor: a value is too large for int64; convert the data to float64");
    }
  }
  if (!dtype) {
    fail(Fault::DType, "tensor: cannot make a tensor from ", type_name(data),
         " data of NumPy dtype ", std::string(py::str(given)),
         "; it must hold only real numbers or bools");
  }
  return numpy.attr("require")(array, name_of(*dtype), "A");
}

// A range, a deque and their like, whose items are Python objects as a list's are.
bool is_other_sequence(py::handle data) {
  if (is_list(data) || !PySequence_Check(data.ptr()) || PyUnicode_Check(data.ptr()) ||
      PyObject_CheckBuffer(data.ptr()) || is_tensor(data))
    return false;
  return py::isinstance(data, py::module_::import("collections.abc").attr("Sequence"));
}

// The widest float in nested lists, or Bool if they hold none. NumPy would make float64 of any
// Python float, and of a float32 beside an integer.
DType widest_float(py::handle data) {
  if (PyFloat_CheckExact(data.ptr())) return default_float;
  if (PyLong_Check(data.ptr())) return DType::Bool;
  if (is_numpy_array(data) || is_numpy_scalar(data)) {
    const py::dtype dtype(data.attr("dtype"));
    return dtype.kind() == 'f' ? dtype_from_numpy(dtype).value_or(DType::Float64) : DType::Bool;
  }
  if (!is_list(data) && !is_other_sequence(data)) return DType::Float64;
  DType widest = DType::Bool;
  for (py::handle item : data) {
    widest = promote(widest, widest_float(item));
    if (widest == DType::Float64) break;
  }
  return widest;
}

}  // namespace

bool is_numpy_array(py::handle object) { return inherits_from(object, "numpy.ndarray"); }
bool is_numpy_scalar(py::handle object) { return inherits_from(object, "numpy.generic"); }
bool is_frame(py::handle object) {
  return inherits_from(object, "Series") || inherits_from(object, "DataFrame");
}

Tensor copy_of_data(py::handle data, std::optional<DType> dtype) {
  const GradMode mode(false);
  return converted_data(data, dtype);
}

Tensor converted_data(py::handle data, std::optional<DType> dtype, int depth) {
  if (depth > kMaxDims)
    fail(Fault::Shape, "tensor: the lists are nested more than ", kMaxDims,
         " deep, or hold themselves");
  if (is_other_sequence(data))
    return converted_data(checked(PySequence_List(data.ptr())), dtype, depth);
  Tensor source = is_tensor(data) ? tensor_of(data) : share_array(data, false);
  if (!source) {
    const auto [numbers, holds_tensors] = read_lists(data, dtype);
    if (numbers) return numbers;
    if (holds_tensors) {
      Tensors parts;
      for (py::handle item : checked(PySequence_Tuple(data.ptr()))) {
        const Tensor part = converted_data(item, dtype, depth + 1);
        // As in PyTorch, a tensor of one element counts as a number.
        parts.push_back(is_tensor(item) && part.numel() == 1 ? ops::view(part, {}) : part);
      }
      const Tensor stacked = ops::stack(parts, 0);
      // Python floats among float64 tensors must not pass through float32.
      const bool is_rounded =
          stacked.dtype() == DType::Float64 && std::ranges::any_of(parts, [](const Tensor& part) {
            return part.dtype() != DType::Float64;
          });
      return is_rounded ? converted_data(data, DType::Float64, depth) : stacked;
    }
    source = share_array(shareable_array(data), true);
    if (!dtype && is_list(data) && source.dtype() == DType::Float64) {
      if (const DType widest = widest_float(data); is_float(widest)) dtype = widest;
    }
    if (is_frame(data) && dtype && !is_float(*dtype) && !ops::all_true(ops::eq(source, source))) {
      fail(Fault::Value, "tensor: ", *dtype,
           " cannot hold missing values; fill or drop them first");
    }
  }
  // As for lists: NaN, or a value that is too large, must not become some integer.
  if (dtype && is_integer(*dtype) && (is_float(source.dtype()) || is_list(data)) &&
      !is_tensor(data) && source.numel()) {
    for (const Tensor& extreme : {ops::amin(source), ops::amax(source)})
      ops::as_element("tensor", Tensor(ops::item("tensor", extreme)), *dtype);
  }
  return ops::contiguous_copy(source, dtype.value_or(source.dtype()));
}

Tensor share_array(py::handle object, bool must_share) {
  const auto refuse = [&](const std::string& reason) {
    if (must_share)
      fail(Fault::DType, "from_numpy: ", reason, "; tg.tensor() makes a copy instead");
    return Tensor();
  };
  if (!is_numpy_array(object) || inherits_from(object, "MaskedArray")) {
    return refuse(join("needs a NumPy array, got ", type_name(object)));
  }
  const auto array = py::reinterpret_borrow<py::array>(object);
  const std::optional<DType> dtype = dtype_from_numpy(array.dtype());
  if (!dtype || array.dtype().byteorder() == '>') {
    return refuse("cannot share memory of NumPy dtype " + std::string(py::str(array.dtype())));
  }
  View view{{}, {}, *dtype, {}, {}};
  const int64_t size = size_of(*dtype);
  bool is_aligned = reinterpret_cast<uintptr_t>(array.data()) % size == 0;
  for (ssize_t axis = 0; axis < array.ndim(); ++axis) {
    view.shape.push_back(array.shape(axis));
    view.strides.push_back(array.strides(axis) / size);
    is_aligned &= array.strides(axis) % size == 0 || array.shape(axis) <= 1;
  }
  if (array.size() == 0) return Tensor::empty(view.shape, *dtype);
  if (!is_aligned) return refuse("the array's memory is not aligned");
  return on_foreign_memory(view, const_cast<char*>(static_cast<const char*>(array.data())),
                           !array.writeable(), object.inc_ref().ptr(),
                           [](void* owner) { Py_DECREF(owner); });
}

Tensor on_foreign_memory(View view, char* first, bool read_only, void* owner,
                         void (*release)(void*)) {
  const auto [lowest, highest] = view.reach();
  const int64_t size = size_of(view.dtype);
  view.offset = -lowest;
  view.storage = Ref(new Storage(cpu_backend(), (highest - lowest + 1) * size));
  Storage& storage = *view.storage;
  storage.data = first + lowest * size;
  storage.read_only = read_only;
  storage.exported = true;
  storage.owner = owner;
  storage.release_owner = release;
  return Tensor(view);
}

py::object to_array(const Tensor& tensor) {
  if (tensor.dtype() == DType::BFloat16) {
    fail(Fault::DType, "numpy: NumPy has no bfloat16; convert with .float() first");
  }
  const Tensor owner = detach(tensor);
  const View& view = owner.view();
  const char* data = host_data(view, true);
  view.storage->exported = true;
  std::vector<ssize_t> strides;
  for (int64_t stride : view.strides) strides.push_back(stride * size_of(view.dtype));
  // A capsule, because Python could assign the `.data` of a tensor and free the memory.
  const py::capsule keeper(new Tensor(owner),
                           [](void* kept) { delete static_cast<Tensor*>(kept); });
  py::array array(py::dtype(name_of(view.dtype)),
                  std::vector<ssize_t>(view.shape.begin(), view.shape.end()), strides, data,
                  keeper);
  if (view.storage->read_only) array.attr("setflags")(false);
  return array;
}

}  // namespace tg::python
