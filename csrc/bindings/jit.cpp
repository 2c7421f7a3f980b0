// The callable behind tg.jit.
#include <pybind11/stl.h>
#include <structmember.h>

#include "bindings/bind.h"
#include "bindings/errors.h"
#include "jit/passes.h"
#include "jit/plan_cache.h"
#include "jit/queue.h"

namespace tg::python {
namespace {

struct JitObject {
  PyObject ob_base;
  PyObject *function, *attributes, *weak_references;
  jit::PlanCache* cache;
};

JitObject& jit_of(PyObject* self) { return *reinterpret_cast<JitObject*>(self); }

PyObject* create(PyTypeObject* type, PyObject*, PyObject*) {
  return guarded([&] {
    py::object self = checked(type->tp_alloc(type, 0));
    jit_of(self.ptr()).cache = new jit::PlanCache;
    return self.release().ptr();
  });
}

int initialise(PyObject* self, PyObject* arguments, PyObject* keywords) {
  const char* names[] = {"function", nullptr};
  PyObject* function = nullptr;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:Jit", const_cast<char**>(names),
                                   &function))
    return -1;
  if (!PyCallable_Check(function)) {
    PyErr_Format(PyExc_TypeError, "jit: needs a function, a method or a Module, got %s",
                 type_name(function));
    return -1;
  }
  Py_XSETREF(jit_of(self).function, Py_NewRef(function));
  return 0;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(jit_of(self).function);
  Py_VISIT(jit_of(self).attributes);
  return 0;
}

int clear(PyObject* self) {
  Py_CLEAR(jit_of(self).function);
  Py_CLEAR(jit_of(self).attributes);
  return 0;
}

void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  if (jit_of(self).weak_references) PyObject_ClearWeakRefs(self);
  clear(self);
  delete jit_of(self).cache;
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* call(PyObject* self, PyObject* arguments, PyObject* keywords) {
  return guarded([&] {
    const auto function = borrow(jit_of(self).function);
    if (!function) fail(Fault::Type, "jit: this object wraps no function");
    jit::PlanCache& cache = *jit_of(self).cache;
    if (jit::is_queueing() || !cache.begin_call())
      return PyObject_Call(function.ptr(), arguments, keywords);
    jit::start_queueing(cache);
    auto result =
        py::reinterpret_steal<py::object>(PyObject_Call(function.ptr(), arguments, keywords));
    // Also after an exception: without the jit, the ops before it would have run.
    jit::finish_queueing();
    cache.end_call();
    return result.release().ptr();
  });
}

PyObject* bind(PyObject* self, PyObject* instance, PyObject*) {
  return instance ? PyMethod_New(self, instance) : Py_NewRef(self);
}

// Serves as a getter and as a method, whose second parameters differ.
template <auto kGet, class Unused>
PyObject* from_cache(PyObject* self, Unused) {
  return guarded([&] { return py::cast(kGet(*jit_of(self).cache)).release().ptr(); });
}

int64_t hits(jit::PlanCache& cache) { return cache.hits; }
int64_t misses(jit::PlanCache& cache) { return cache.misses; }
std::optional<std::string> last_miss(jit::PlanCache& cache) {
  return cache.last_miss.empty() ? std::nullopt : std::optional(cache.last_miss);
}
std::string plan(jit::PlanCache& cache) { return cache.describe(); }
std::nullopt_t forget(jit::PlanCache& cache) {
  cache = {};
  return std::nullopt;
}

}  // namespace

void bind_jit(py::module_& module) {
  static PyMemberDef members[] = {
      {"__wrapped__", T_OBJECT, offsetof(JitObject, function), 0, "The function that is called."},
      {"__dictoffset__", T_PYSSIZET, offsetof(JitObject, attributes), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(JitObject, weak_references), READONLY, nullptr},
      {}};
  static PyGetSetDef properties[] = {
      {"hits", from_cache<hits>, nullptr, "How many queues found their plan.", nullptr},
      {"misses", from_cache<misses>, nullptr, "How many did not.", nullptr},
      {"last_miss", from_cache<last_miss>, nullptr, "What was new at the last miss.", nullptr},
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, nullptr, nullptr},
      {}};
  static PyMethodDef methods[] = {
      {"plan", from_cache<plan>, METH_NOARGS, "The plans of the latest call, as text."},
      {"clear", from_cache<forget>, METH_NOARGS, "Forgets all plans and counts."},
      {}};
  PyType_Slot slots[] = {
      {Py_tp_new, (void*)create},
      {Py_tp_init, (void*)initialise},
      {Py_tp_dealloc, (void*)deallocate},
      {Py_tp_traverse, (void*)traverse},
      {Py_tp_clear, (void*)clear},
      {Py_tp_call, (void*)call},
      {Py_tp_descr_get, (void*)bind},
      {Py_tp_members, members},
      {Py_tp_getset, properties},
      {Py_tp_methods, methods},
      {Py_tp_doc, (void*)"Calls a function with its ops queued, and runs them as one plan."},
      {}};
  PyType_Spec spec{"tinygrad_like._C.Jit", sizeof(JitObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};
  module.attr("Jit") = checked(PyType_FromSpec(&spec));

  module.def("run_jit_queue", jit::run_own_queue,
             "Runs the ops that this thread has queued inside tg.jit, if any.");
  module.def("jit_passes", jit::pass_names, "The names of the jit's passes.");
  module.def("set_jit_passes", jit::choose_passes, py::arg("names"),
             "Limits new plans to these passes, for tests. None restores all.");
}

}  // namespace tg::python
