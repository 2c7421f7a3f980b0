// The Tensor type: its life cycle, its properties and Python's conversion protocols.
#include "bindings/tensor_object.h"

#include <structmember.h>

#include <cmath>

#include "autograd/variable.h"
#include "bindings/bind.h"
#include "bindings/function.h"
#include "bindings/lists.h"
#include "bindings/numpy.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/views.h"
#include "system/sanitizer.h"

namespace tg::python {
namespace {

// Plain tensors reuse their objects. The collector tracks one only once it has attributes.
constexpr size_t kSpareObjects = 256;
TensorObject* spare[kSpareObjects];
size_t spare_count = 0;

PyObject* attach(TensorObject* object, Tensor tensor) {
  if (!object) return nullptr;
  tensor->python_object = object;
  new (&object->tensor) Tensor(std::move(tensor));
  object->attributes = object->weak_references = nullptr;
  object->last_update = 0;
  return reinterpret_cast<PyObject*>(object);
}

// `tensor` has no Python object yet.
py::object new_instance(py::handle cls, Tensor tensor, bool requires_grad = false) {
  auto* type = reinterpret_cast<PyTypeObject*>(cls.ptr());
  if (!PyType_Check(cls.ptr()) || !PyType_IsSubtype(type, tensor_type))
    fail(Fault::Type, "expected a subclass of Tensor");
  if (requires_grad) set_requires_grad(tensor, true);
  return checked(
      attach(reinterpret_cast<TensorObject*>(type->tp_alloc(type, 0)), std::move(tensor)));
}

void deallocate(PyObject* self) {
  auto* object = reinterpret_cast<TensorObject*>(self);
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  object->tensor->python_object = nullptr;
  if (object->weak_references) PyObject_ClearWeakRefs(self);
  Py_CLEAR(object->attributes);
  object->tensor.~Tensor();
  if (!kSanitized && type == tensor_type && spare_count < kSpareObjects) {
    spare[spare_count++] = object;
  } else {
    type->tp_free(self);
  }
  Py_DECREF(type);
}

// The tensor's node, if nothing but this object keeps it alive.
Node* owned_node(PyObject* self) {
  const Tensor& tensor = tensor_of(self);
  return tensor && tensor.unique() && tensor->node && tensor->node.unique()
             ? static_cast<Node*>(tensor->node.get())
             : nullptr;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(reinterpret_cast<TensorObject*>(self)->attributes);
  if (const Node* node = owned_node(self)) {
    if (const auto* custom = dynamic_cast<const PythonDerivative*>(node))
      Py_VISIT(custom->derivative.ptr());
    for (const auto& [output, hook] : node->hooks) {
      if (const auto* in_python = hook->target<PythonHook>()) Py_VISIT(in_python->function.ptr());
    }
  }
  return 0;
}

int clear(PyObject* self) {
  if (Node* node = owned_node(self)) std::exchange(node->hooks, {});
  return 0;
}

int set_attribute(PyObject* self, PyObject* name, PyObject* value) {
  const int result = PyObject_GenericSetAttr(self, name, value);
  if (reinterpret_cast<TensorObject*>(self)->attributes) track(self);
  return result;
}

bool is_size(py::handle object) {
  return type_name(object) == std::string_view("tinygrad_like.Size");
}

[[noreturn]] void refuse_mixture() {
  fail(Fault::Type, "Tensor: takes either integer sizes, or data and a bool for requires_grad; ",
       "for sizes with requires_grad, use tg.empty() or tg.zeros()");
}

py::object from_data(py::handle cls, py::handle data, py::handle flag, std::optional<DType> dtype,
                     std::optional<Device> device) {
  if (!(flag.is_none() || PyBool_Check(flag.ptr())) || is_size(data)) refuse_mixture();
  Tensor result;
  if (!is_tensor(data)) {
    result = copy_of_data(data, dtype.value_or(default_float));
  } else if (flag.is_none()) {
    result = ops::to(ops::view(tensor_of(data), tensor_of(data).shape()), dtype);
  } else {
    result = copy_of_data(data, dtype);
  }
  if (device) result = ops::to(result, backend_of(*device));
  return new_instance(cls, result, flag.ptr() == Py_True);
}

// NaN shows a forgotten initialisation, and a number that was meant as data.
py::object from_sizes(py::handle cls, const Dims& shape, std::optional<DType> dtype,
                      std::optional<Device> device) {
  if (dtype && !is_float(*dtype)) {
    fail(Fault::Type, "Tensor: integers are sizes, and ", *dtype, " has no NaN to fill them with; ",
         "use tg.zeros() for sizes, or tg.tensor() for data");
  }
  return new_instance(cls, ops::full(shape, NAN, dtype.value_or(default_float),
                                     device ? backend_of(*device) : cpu_backend()));
}

bool are_sizes(const py::tuple& arguments, py::handle keywords) {
  const bool says_data =
      keywords && (keywords.contains("data") || keywords.contains("requires_grad"));
  if (arguments.size() > 1 && !PyBool_Check(arguments[1].ptr())) {
    if (says_data || !PyIndex_Check(arguments[0].ptr())) refuse_mixture();
    return true;
  }
  if (says_data || arguments.size() > 1) return false;
  if (arguments.empty()) return true;
  const py::handle only = arguments[0];
  return (PyLong_Check(only.ptr()) && !PyBool_Check(only.ptr())) || is_size(only) ||
         inherits_from(only, "numpy.integer");
}

py::handle data_constructor, size_constructor;

PyObject* create(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  return guarded([&] {
    auto given = py::reinterpret_borrow<py::tuple>(arguments);
    const py::handle constructor = are_sizes(given, keywords) ? size_constructor : data_constructor;
    if (given.empty() && constructor.is(size_constructor)) given = py::make_tuple(0);
    const py::object bound =
        checked(PyMethod_New(constructor.ptr(), reinterpret_cast<PyObject*>(type)));
    return PyObject_Call(bound.ptr(), given.ptr(), keywords);
  });
}

template <auto kGet>
PyObject* get(PyObject* self, void*) {
  return guarded(
      [&] { return Returned<decltype(kGet(tensor_of(self)))>::give(kGet(tensor_of(self))); });
}

template <auto kSet>
int set(PyObject* self, PyObject* value, void* name) {
  return guarded<int>(
      [&] {
        try {
          kSet(tensor_of(self), value ? value : Py_None);
        } catch (const WrongType& wrong) {
          fail(Fault::Type, "cannot assign ", wrong.found, " to .", static_cast<const char*>(name));
        }
        return 0;
      },
      -1);
}

template <class Get>
PyGetSetDef property(const char* name, Get, const char* doc) {
  return {name, get<Get{}>, nullptr, doc, nullptr};
}

template <class Get, class Set>
PyGetSetDef property(const char* name, Get, Set, const char* doc) {
  return {name, get<Get{}>, set<Set{}>, doc, const_cast<char*>(name)};
}

PyGetSetDef properties[] = {
    property(
        "shape", [](Self x) { return to_size(x.shape()); }, "The size of each dim."),
    property(
        "ndim", [](Self x) { return int64_t(x.ndim()); }, "The number of dims."),
    property(
        "dtype", [](Self x) { return x.dtype(); }, "The type of the elements."),
    property(
        "device", [](Self x) { return py::cast(x.backend().device()); }, "Where the tensor lives."),
    property(
        "is_cuda", [](Self x) { return x.backend().device().type == Device::Type::Cuda; },
        "Whether it is on a GPU."),
    property(
        "itemsize", [](Self x) { return size_of(x.dtype()); }, "The bytes of one element."),
    property(
        "nbytes", [](Self x) { return x.numel() * size_of(x.dtype()); },
        "The bytes of all elements."),
    property(
        "T", [](Self x) { return ops::reverse_axes(x); }, "A view with the dims reversed."),
    property(
        "mT", [](Self x) { return ops::transpose(x); }, "A view with the last two dims swapped."),
    property(
        "is_leaf", [](Self x) { return is_leaf(x); }, "Whether no recorded op made it."),
    property(
        "retains_grad", [](Self x) { return retains_grad(x); },
        "Whether retain_grad() was called."),
    property(
        "grad_fn", [](Self x) { return is_leaf(x) ? py::none() : py::cast(edge_of(x)); },
        "The op that made it, or None for a leaf."),
    property(
        "requires_grad", [](Self x) { return requires_grad(x); },
        [](Self x, py::handle value) { set_requires_grad(x, to_bool(value)); },
        "Whether ops on it are recorded for backward()."),
    property(
        "grad", [](Self x) { return x->grad; },
        [](Self x, py::handle value) { set_grad(x, to_optional_tensor(value)); },
        "The gradient that backward() has collected, or None."),
    property(
        "data", [](Self x) { return detach(x); },
        [](Self x, py::handle value) { set_data(x, to_tensor(value)); },
        "The same memory, outside the graph."),
    {"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr},
    {}};

template <PyObject* (*kConvert)(PyObject*)>
PyObject* convert_item(PyObject* self) {
  return guarded([&] { return kConvert(to_number(ops::item("number", tensor_of(self))).ptr()); });
}

PyObject* as_index(PyObject* self) {
  return guarded([&] {
    const Tensor& x = tensor_of(self);
    if (is_float(x.dtype()) || x.numel() != 1) {
      fail(Fault::Type, "only an integer tensor with one element can be an index, got ", x.dtype(),
           " of shape ", x.shape());
    }
    return to_number(ops::item("index", x)).release().ptr();
  });
}

int is_true(PyObject* self) {
  return guarded<int>([&] { return ops::item("bool", tensor_of(self)).number() != 0; }, -1);
}

}  // namespace

PyObject* wrap(Tensor tensor) {
  if (!tensor) return Py_NewRef(Py_None);
  if (tensor->python_object) return Py_NewRef(static_cast<PyObject*>(tensor->python_object));
  if (spare_count == 0)
    return attach(PyObject_GC_New(TensorObject, tensor_type), std::move(tensor));
  TensorObject* object = spare[--spare_count];
  PyObject_Init(reinterpret_cast<PyObject*>(object), tensor_type);
  return attach(object, std::move(tensor));
}

void bind_tensor_type(py::module_& module) {
  static PyMemberDef members[] = {
      {"__dictoffset__", T_PYSSIZET, offsetof(TensorObject, attributes), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(TensorObject, weak_references), READONLY,
       nullptr},
      {}};
  const char* doc =
      "Tensor(*data_or_sizes, requires_grad=None, dtype=None, device=None)\n--\n\n"
      "An n-dimensional array that can record its history for backpropagation.\n\n"
      "Integers and a Size are sizes, and the result holds NaN until it is filled. Floats, lists "
      "and arrays are copied as the default float dtype. A tensor gives a view that stays in its "
      "graph. With requires_grad, the argument is always data, and is copied into a new leaf.";
  std::vector<PyType_Slot> slots = {{Py_tp_new, (void*)create},
                                    {Py_tp_dealloc, (void*)deallocate},
                                    {Py_tp_traverse, (void*)traverse},
                                    {Py_tp_clear, (void*)clear},
                                    {Py_tp_setattro, (void*)set_attribute},
                                    {Py_tp_hash, (void*)PyBaseObject_Type.tp_hash},
                                    {Py_tp_getset, properties},
                                    {Py_tp_members, members},
                                    {Py_tp_doc, (void*)doc},
                                    {Py_nb_bool, (void*)is_true},
                                    {Py_nb_index, (void*)as_index},
                                    {Py_nb_int, (void*)convert_item<PyNumber_Long>},
                                    {Py_nb_float, (void*)convert_item<PyNumber_Float>}};
  add_operator_slots(slots);
  add_subscript_slots(slots);
  slots.push_back({});
  PyType_Spec spec{"tinygrad_like.Tensor", sizeof(TensorObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots.data()};
  const py::handle type = checked(PyType_FromSpec(&spec)).release();
  tensor_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  module.attr("Tensor") = type;

  data_constructor =
      def("Tensor", "cls, data, requires_grad=None, *, dtype=None, device=None", from_data, "", 0);
  size_constructor = def("Tensor", "cls, *sizes, dtype=None, device=None", from_sizes, "", 0);
  type.attr("_wrap") = py::staticmethod(def(
      "_wrap", "cls, tensor, requires_grad",
      [](py::handle cls, const Tensor& x, bool requires_grad) {
        return new_instance(cls, detach(x), requires_grad);
      },
      "A new leaf of class cls that shares the tensor's memory.", 0));
  type.attr("__array_priority__") = 1000;
}

}  // namespace tg::python
