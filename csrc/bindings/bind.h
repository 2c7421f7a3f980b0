// The parts of the native module, one for each source file.
#pragma once

#include <pybind11/pybind11.h>

namespace tg::python {

void bind_dtypes_and_devices(pybind11::module_& module);
void bind_size(pybind11::module_& module);
void bind_tensor_type(pybind11::module_& module);
void bind_tensor_methods();
void bind_creation();
void bind_random(pybind11::module_& module);
void bind_formulas(pybind11::module_& module);
void bind_elementwise();
void bind_views();
void bind_indexing();
void bind_reductions();
void bind_products();
void bind_nn(pybind11::module_& module);
void bind_autograd(pybind11::module_& module);
void bind_custom_functions(pybind11::module_& module);
void bind_transforms(pybind11::module_& module);
void bind_exchange(pybind11::module_& module);
void bind_optimizer(pybind11::module_& module);
void bind_autocast(pybind11::module_& module);
void bind_mode(pybind11::module_& module);
void bind_jit(pybind11::module_& module);
void bind_export(pybind11::module_& module);
void bind_cuda(pybind11::module_& module);
void bind_runtime(pybind11::module_& module);

// Slots that other files fill in.
void add_operator_slots(std::vector<PyType_Slot>& slots);
void add_subscript_slots(std::vector<PyType_Slot>& slots);

}  // namespace tg::python
