// `x[...]`, len(), iteration, and the functions that take indices.
#include "bindings/bind.h"
#include "bindings/function.h"
#include "bindings/numpy.h"
#include "core/batch.h"
#include "ops/copy.h"
#include "ops/index.h"
#include "ops/subscript.h"
#include "ops/views.h"

namespace tg::python {
namespace {

using ops::Subscript;
using Subscripts = SmallVector<Subscript, 4>;

int64_t to_position(PyObject* item) {
  const Py_ssize_t index = PyNumber_AsSsize_t(item, PyExc_IndexError);
  if (index == -1 && PyErr_Occurred()) throw py::error_already_set();
  return index;
}

Subscript to_subscript(PyObject* item) {
  if (PyLong_CheckExact(item)) return {Subscript::Integer, to_position(item)};
  if (PySlice_Check(item)) {
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(item, &start, &stop, &step) < 0) throw py::error_already_set();
    return {Subscript::Slice, start, stop, step};
  }
  if (item == Py_None) return {Subscript::NewAxis};
  if (item == Py_Ellipsis) return {Subscript::Ellipsis};
  Tensor array;
  if (is_tensor(item)) {
    array = tensor_of(item);
  } else if (PyIndex_Check(item)
                 ? PyBool_Check(item) || PySequence_Check(item)
                 : is_numpy_scalar(item) || (PySequence_Check(item) && !PyUnicode_Check(item))) {
    array = copy_of_data(item, {});
    if (array.numel() == 0 && !is_numpy_array(item)) array = ops::to(array, DType::Int64);
  } else if (!PyIndex_Check(item)) {
    fail(Fault::Index,
         "index: expected integers, slices, ..., None, or tensors of integers or bools, got ",
         type_name(item));
  }
  if (array && (array.ndim() > 0 || !is_integer(array.dtype()) || is_batched(array.view())))
    return {Subscript::Array, 0, 0, 1, array};
  return {Subscript::Integer, to_position(item)};
}

// PyTorch reads a shorter sequence as a tuple unless it holds only numbers; NumPy never does.
constexpr Py_ssize_t kAlwaysOneIndex = 32;

// Whether a key that is no tuple has an entry for each dim. Raises if it could mean either.
bool stands_for_tuple(const Tensor& x, py::handle key) {
  if (is_tensor(key) || !PySequence_Check(key.ptr()) || PyUnicode_Check(key.ptr()) ||
      is_numpy_array(key) || is_frame(key))
    return false;
  const Py_ssize_t count = py::len(key);
  if (count >= kAlwaysOneIndex) return false;
  bool is_ambiguous = false;
  for (py::handle item : key) {
    if (PySlice_Check(item.ptr()) || item.is_none() || item.ptr() == Py_Ellipsis) return true;
    if (!is_tensor(item)) {
      is_ambiguous |= PySequence_Check(item.ptr()) && !PyUnicode_Check(item.ptr());
    } else if (tensor_of(item).ndim() > 0) {
      return true;
    } else {  // More integers than dims can only be one index.
      is_ambiguous |= count <= x.ndim() || tensor_of(item).dtype() == DType::Bool;
    }
  }
  if (is_ambiguous) {
    fail(Fault::Index, "index: a list that holds lists, arrays or 0-d tensors means one thing in ",
         "PyTorch and another in NumPy. For an index into each dim, as in PyTorch, write ",
         "x[tuple(index)]; for one index into the first dim, write x[tg.tensor(index)]");
  }
  return false;
}

Subscripts to_subscripts(const Tensor& x, py::handle key) {
  if (!PyTuple_Check(key.ptr()) && stands_for_tuple(x, key))
    return to_subscripts(x, checked(PySequence_Tuple(key.ptr())));
  Subscripts subscripts;
  if (PyTuple_Check(key.ptr())) {
    for (py::handle item : py::reinterpret_borrow<py::tuple>(key))
      subscripts.emplace_back(to_subscript(item.ptr()));
  } else {
    subscripts.push_back(to_subscript(key.ptr()));
  }
  return subscripts;
}

// `x[i]` is what Python loops ask for, and it needs no general selection.
bool is_row(const Tensor& x, PyObject* key) { return PyLong_CheckExact(key) && x.ndim() > 0; }

Tensor row_of(const Tensor& x, PyObject* key) {
  const int64_t row = ops::wrap_index("index", to_position(key), 0, x.size(0));
  return ops::slice(x, 0, {ops::Cut::Point, row});
}

PyObject* get_item(PyObject* self, PyObject* key) {
  return guarded([&] {
    const Tensor& x = tensor_of(self);
    return wrap(is_row(x, key) ? row_of(x, key) : ops::get_item(x, to_subscripts(x, key)));
  });
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  return guarded<int>(
      [&] {
        if (!value) fail(Fault::Type, "the elements of a tensor cannot be deleted");
        const Tensor& x = tensor_of(self);
        const Operand operand = to_operand(value);
        ops::set_item(x, to_subscripts(x, key),
                      operand ? operand : Operand(converted_data(value, x.dtype())));
        return 0;
      },
      -1);
}

Py_ssize_t length(PyObject* self) {
  return guarded<Py_ssize_t>(
      [&] {
        if (tensor_of(self).ndim() == 0)
          fail(Fault::Type, "a 0-d tensor has no len() and no items; use .item()");
        return tensor_of(self).size(0);
      },
      -1);
}

PyObject* item_at(PyObject* self, Py_ssize_t index) {
  return guarded([&] { return wrap(ops::select(tensor_of(self), 0, index)); });
}

PyObject* iterate(PyObject* self) { return length(self) < 0 ? nullptr : PySeqIter_New(self); }

// Binds an op in place as a method, and the same on a copy.
template <class... Parameters>
void def_writing(const std::string& name, const std::string& parameters,
                 Tensor (*write)(const Tensor&, Parameters...), const std::string& doc) {
  def_pointer({name + "_", parameters, doc + " In place.", kMethod}, write);
  define({name, parameters, doc + " On a copy."}, annotations_of(write),
         [write](Arguments& arguments) {
           const py::object copy = to_object(hide_layout(ops::clone(to_tensor(arguments.next()))));
           arguments.taken = 0;
           arguments.values[0] = copy.ptr();
           return wrap(call_with(write, arguments));
         });
}

Tensor scatter(const Tensor& x, int64_t axis, const Tensor& index, std::optional<Operand> source,
               std::optional<Operand> value) {
  if (source.has_value() == value.has_value())
    fail(Fault::Type, "scatter: give either src or value");
  return ops::scatter_(x, axis, index, source ? *source : *value);
}

Tensor index_put(const Tensor& x, Inputs indices, const Tensor& values, bool accumulate) {
  Subscripts subscripts;
  for (const Tensor& index : indices) subscripts.push_back({Subscript::Array, 0, 0, 1, index});
  ops::set_item(x, subscripts, values, accumulate);
  return x;
}

}  // namespace

void add_subscript_slots(std::vector<PyType_Slot>& slots) {
  slots.insert(slots.end(), {{Py_mp_subscript, (void*)get_item},
                             {Py_mp_ass_subscript, (void*)set_item},
                             {Py_sq_length, (void*)length},
                             {Py_sq_item, (void*)item_at},
                             {Py_tp_iter, (void*)iterate}});
}

void bind_indexing() {
  using namespace ops;
  def("index_select", "input, dim, index", index_select, "The slices along dim that index lists.");
  def("gather", "input, dim, index", gather, "For dim 0: result[i][j] = input[index[i][j]][j].");
  def("take_along_dim", "input, indices, dim=None", take_along_dim, "gather, with broadcasting.");
  def(
      "take", "input, index",
      [](const Tensor& x, const Tensor& index) {
        return take(flatten(x), {"take", {0}, true}, {index});
      },
      "The elements of the flattened input at these positions.");
  def("masked_select", "input, mask", masked_select,
      "The elements where mask is true, as a vector.");
  def(
      "nonzero", "input, *, as_tuple=False",
      [](const Tensor& x, bool as_tuple) {
        return as_tuple
                   ? to_object(unbind(contiguous(transpose(nonzero(x.ndim() ? x : flatten(x)))), 0))
                   : to_object(nonzero(x));
      },
      "The coordinates of the non-zero elements: one row each, or one vector for each dim.");
  def("argwhere", "input", nonzero, "The coordinates of the non-zero elements, one row each.");

  def_writing("scatter", "input, dim, index, src=None, *, value=None", python::scatter,
              "For dim 0: input[index[i][j]][j] = src[i][j].");
  def_writing("scatter_add", "input, dim, index, src", scatter_add_,
              "For dim 0: input[index[i][j]][j] += src[i][j].");
  def_writing("index_add", "input, dim, index, source, *, alpha=None", index_add_,
              "Adds the slices of source at index.");
  def_writing("index_copy", "input, dim, index, source", index_copy_,
              "Puts the slices of source at index.");
  def_writing("index_fill", "input, dim, index, value", index_fill_, "Fills the slices at index.");
  def_writing("index_put", "input, indices, values, accumulate=False", index_put,
              "input[indices] = values, or += with accumulate.");
}

}  // namespace tg::python
