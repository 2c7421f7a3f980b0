// Assembles the native module.
#include "bindings/bind.h"
#include "bindings/function.h"

namespace {

namespace py = pybind11;

// Python's default, which pickle's protocols 0 and 1 use, aborts for a class of pybind11's.
py::tuple reduce(const py::object& self) {
  if (!py::hasattr(self, "__setstate__"))
    tg::fail(tg::Fault::Type, "cannot pickle a ", tg::python::type_name(self));
  return py::make_tuple(py::module_::import("copyreg").attr("__newobj__"),
                        py::make_tuple(py::type::of(self)), self.attr("__getstate__")());
}

void give_classes_a_reduce(const py::module_& module) {
  const py::type metaclass = py::type::of(module.attr("Generator"));
  for (const auto& [name, cls] : py::dict(module.attr("__dict__"))) {
    if (!py::isinstance(cls, metaclass)) continue;
    if (!cls.attr("__dict__").contains("__reduce__"))
      cls.attr("__reduce__") = py::cpp_function(reduce, py::is_method(cls));
    // Called directly, the default raises only for a class that has a __new__ of its own.
    const py::object inherited = cls.attr("__new__");
    cls.attr("__new__") = tg::python::checked(
        PyCFunction_New(reinterpret_cast<PyCFunctionObject*>(inherited.ptr())->m_ml, cls.ptr()));
  }
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  using namespace tg::python;
  module.doc() = "Tensors, their ops and backpropagation.";
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const tg::Error&) {
      raise_current_exception();
    }
  });
  start_functions(module);
  bind_runtime(module);
  bind_dtypes_and_devices(module);
  bind_size(module);
  bind_tensor_type(module);
  bind_formulas(module);
  bind_tensor_methods();
  bind_creation();
  bind_random(module);
  bind_elementwise();
  bind_views();
  bind_indexing();
  bind_reductions();
  bind_products();
  bind_nn(module);
  bind_autograd(module);
  bind_custom_functions(module);
  bind_transforms(module);
  bind_exchange(module);
  bind_optimizer(module);
  bind_autocast(module);
  bind_mode(module);
  bind_jit(module);
  bind_export(module);
  bind_cuda(module);
  give_classes_a_reduce(module);
  for (const char* name : {"ShapeError", "DTypeError"}) module.attr(name) = python_class(name);
}
