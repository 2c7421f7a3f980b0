// The base of context managers that switch a setting, such as no_grad and autocast.
//
// Python raises KeyboardInterrupt as a Python function starts, at the end of a loop and after a
// call. An `__enter__` or `__exit__` written in Python can therefore stop halfway. Around native
// ones, a `with` statement has no such point outside the block that it protects.
#include <vector>

#include "bindings/bind.h"
#include "bindings/errors.h"
#include "bindings/function.h"

namespace tg::python {
namespace {

// A switch that is in force, and the call that undoes it.
struct Entry {
  PyObject* mode;  // Not owned. A mode removes its entries when it goes.
  unsigned long thread;
  bool awaits_enter;  // It was made by ImmediateMode's constructor.
  py::object exchange, arguments;

  void undo() const { checked(PyObject_Call(exchange.ptr(), arguments.ptr(), nullptr)); }
};

// Oldest first. They are outside the modes, which so stay plain objects to copy and pickle.
std::vector<Entry>& entries = *new std::vector<Entry>;

// The mode's newest entry, of this thread if it has any; `rend` if there is none.
auto newest_of(PyObject* mode) {
  const auto own = std::find_if(entries.rbegin(), entries.rend(), [&](const Entry& entry) {
    return entry.mode == mode && entry.thread == PyThread_get_thread_ident();
  });
  if (own != entries.rend()) return own;
  return std::ranges::find(entries.rbegin(), entries.rend(), mode, &Entry::mode);
}

std::optional<Entry> take_newest(PyObject* mode) {
  const auto found = newest_of(mode);
  if (found == entries.rend()) return {};
  Entry entry = std::move(*found);
  entries.erase(std::next(found).base());
  return entry;
}

void switch_on(PyObject* mode, bool awaits_enter) {
  static const py::handle exchange_name = PyUnicode_InternFromString("_exchange"),
                          arguments_name = PyUnicode_InternFromString("_arguments");
  const py::object exchange = py::getattr(mode, exchange_name);
  const py::tuple arguments = py::getattr(mode, arguments_name);
  if (arguments.empty()) fail(Fault::Type, type_name(mode), ": _arguments lacks the setting");
  // All that may fail comes before the switch.
  py::tuple back(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) back[i] = arguments[i];
  entries.reserve(entries.size() + 1);

  py::object before = checked(PyObject_Call(exchange.ptr(), arguments.ptr(), nullptr));
  const unsigned long thread = PyThread_get_thread_ident();
  const auto early = newest_of(mode);
  if (early != entries.rend() && early->thread == thread && early->awaits_enter) {
    early->awaits_enter = awaits_enter;
  } else {
    back[arguments.size() - 1] = std::move(before);
    entries.push_back({mode, thread, awaits_enter, exchange, std::move(back)});
  }
}

PyObject* enter(PyObject* self, PyObject*) {
  return guarded([&] { return switch_on(self, false), Py_NewRef(self); });
}

int switch_at_once(PyObject* self, PyObject*, PyObject*) {
  return guarded([&] { return switch_on(self, true), 0; }, -1);
}

PyObject* leave(PyObject* self, PyObject*) {
  return guarded([&] {
    const std::optional<Entry> entry = take_newest(self);
    if (!entry) fail(Fault::Runtime, type_name(self), ": __exit__ was called without __enter__");
    entry->undo();
    return Py_NewRef(Py_None);
  });
}

// Ctrl-C may come between `set_grad_enabled(False)` and the `with` that was to take it. The
// exception then drops the mode, which is the last chance to undo the switch.
void deallocate(PyObject* self) {
  while (const std::optional<Entry> entry = take_newest(self)) {
    if (!PyErr_Occurred() || entry->thread != PyThread_get_thread_ident()) continue;
    const py::error_scope raised;  // It takes the place of any error from the undoing.
    guarded([&] { return entry->undo(), 0; }, -1);
  }
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

py::object make_type(const char* name, PyType_Slot* slots, py::handle base) {
  PyType_Spec spec{name, 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  return checked(PyType_FromSpecWithBases(&spec, base.ptr()));
}

}  // namespace

void bind_mode(py::module_& module) {
  static PyMethodDef methods[] = {{"__enter__", enter, METH_NOARGS, "Switches the setting."},
                                  {"__exit__", leave, METH_VARARGS, "Switches it back."},
                                  {}};
  PyType_Slot slots[] = {
      {Py_tp_dealloc, (void*)deallocate},
      {Py_tp_methods, methods},
      {Py_tp_doc, (void*)"Calls `_exchange(*_arguments)` for a `with` block. That is a native "
                         "function, which sets its last argument and returns the setting before. "
                         "One object may be entered again, and by several threads."},
      {}};
  module.attr("Mode") = make_type("tinygrad_like._C.Mode", slots, nullptr);
  PyType_Slot immediate[] = {
      {Py_tp_dealloc, (void*)deallocate},
      {Py_tp_init, (void*)switch_at_once},
      {Py_tp_doc, (void*)"A Mode that switches as it is made. `__new__` sets its `_arguments`."},
      {}};
  module.attr("ImmediateMode") =
      make_type("tinygrad_like._C.ImmediateMode", immediate, module.attr("Mode"));
  def_internal(
      module, "exchange_item", "record, key, value",
      [](py::handle record, py::handle key, py::handle value) {
        py::object before = record[key];
        record[key] = value;
        return before;
      },
      "Sets record[key], and returns its value before. It suits a Mode's `_exchange`.");
}

}  // namespace tg::python
