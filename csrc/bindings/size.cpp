// tg.Size: a tuple whose slices, sums and repeats are Sizes too.
// Native, so that `x.shape[0]` stays fast.
#include "bindings/bind.h"
#include "bindings/function.h"

namespace tg::python {
namespace {

py::handle size_type;

PyObject* get_item(PyObject* self, PyObject* key) {
  return guarded([&] {
    py::object item = checked(PyTuple_Type.tp_as_mapping->mp_subscript(self, key));
    return (PySlice_Check(key) ? new_subclass_tuple(size_type, item) : item).release().ptr();
  });
}

// `Tensor(x.shape + (2,))` takes a Size as sizes, and would take a plain tuple as data.
PyObject* concatenate(PyObject* left, PyObject* right) {
  if (!PyTuple_Check(left) || !PyTuple_Check(right)) return Py_NewRef(Py_NotImplemented);
  return guarded([&] {
    py::tuple both = checked(PyTuple_Type.tp_as_sequence->sq_concat(left, right));
    const bool are_sizes = std::all_of(both.begin(), both.end(),
                                       [](py::handle item) { return PyIndex_Check(item.ptr()); });
    return (are_sizes ? new_subclass_tuple(size_type, both) : both).release().ptr();
  });
}

PyObject* repeat(PyObject* self, Py_ssize_t count) {
  return guarded([&] {
    const py::object repeated = checked(PyTuple_Type.tp_as_sequence->sq_repeat(self, count));
    return new_subclass_tuple(size_type, repeated).release().ptr();
  });
}

PyObject* create(PyTypeObject*, PyObject* arguments, PyObject* keywords) {
  return guarded([&] {
    py::list sizes;
    for (py::handle size :
         checked(PyObject_Call(reinterpret_cast<PyObject*>(&PyTuple_Type), arguments, keywords))) {
      sizes.append(checked(PyNumber_Index(size.ptr())));
    }
    return new_subclass_tuple(size_type, sizes).release().ptr();
  });
}

PyObject* repr(PyObject* self) {
  return guarded([&] {
    return PyUnicode_FromFormat("tinygrad_like.Size(%R)", checked(PySequence_List(self)).ptr());
  });
}

}  // namespace

py::object to_size(const Dims& dims) { return new_subclass_tuple(size_type, to_tuple(dims)); }

void bind_size(py::module_& module) {
  PyType_Slot slots[] = {{Py_mp_subscript, (void*)get_item},
                         {Py_nb_add, (void*)concatenate},
                         {Py_sq_repeat, (void*)repeat},
                         {Py_tp_new, (void*)create},
                         {Py_tp_repr, (void*)repr},
                         {Py_tp_doc, (void*)"The shape of a tensor."},
                         {}};
  PyType_Spec spec{"tinygrad_like.Size", 0, 0, Py_TPFLAGS_DEFAULT, slots};
  size_type = checked(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(&PyTuple_Type)))
                  .release();
  module.attr("Size") = size_type;
  size_type.attr("numel") = def(
      "numel", "size", [](const Dims& shape) { return checked_numel(shape); },
      "The number of elements of a tensor with this shape.", 0);
}

}  // namespace tg::python
