// Symbolic values, with which Python states an optimizer's update as one formula.
#pragma once

#include "bindings/errors.h"
#include "ops/elementwise.h"

namespace tg::python {

// A formula being written, and the numbers that are among its inputs.
struct FormulaTrace : Counted {
  ops::Formula formula;
  SmallVector<Tensor, 16> numbers;  // Its last inputs.
  bool is_finished = false;         // It has been compiled, so it must gain no more inputs.
};
inline void destroy(FormulaTrace* trace) { delete trace; }

inline PyTypeObject* expr_type = nullptr;
inline bool is_expr(py::handle object) { return Py_IS_TYPE(object.ptr(), expr_type); }

py::object new_expr(const Ref<FormulaTrace>& trace, ops::Expr value);
// An Expr of this trace as it is; a number as a new input.
ops::Expr to_expr(FormulaTrace& trace, py::handle object);
// `op` on Python values, of which at least one is an Expr.
py::object trace_call(const ops::Elementwise& op, List<PyObject*> arguments);

// For Py_LT, Py_LE and so on.
inline const ops::Elementwise& comparison_for(int relation) {
  const ops::Elementwise* relations[] = {&ops::lt, &ops::le, &ops::eq,
                                         &ops::ne, &ops::gt, &ops::ge};
  return *relations[relation];
}

}  // namespace tg::python
