#include "bindings/formulas.h"

#include "bindings/bind.h"
#include "bindings/function.h"
#include "ops/copy.h"
#include "ops/elementwise.h"

namespace tg::python {
namespace {

using ops::Elementwise;

struct ExprObject {
  PyObject ob_base;
  Ref<FormulaTrace> trace;
  int term;
};

ExprObject& expr_of(py::handle object) { return *reinterpret_cast<ExprObject*>(object.ptr()); }

void deallocate(PyObject* self) {
  expr_of(self).trace.~Ref();
  PyObject_Free(self);
  Py_DECREF(expr_type);
}

template <const Elementwise& kOp, class... Objects>
PyObject* slot(Objects... arguments) {
  return guarded([&] { return trace_call(kOp, {arguments...}).release().ptr(); });
}

template <const Elementwise& kOp>
constexpr auto unary = slot<kOp, PyObject*>;
template <const Elementwise& kOp>
constexpr auto binary = slot<kOp, PyObject*, PyObject*>;

py::object power(py::handle base, py::handle exponent) {
  const bool is_number = PyFloat_Check(exponent.ptr()) || PyLong_Check(exponent.ptr());
  const Elementwise* shortcut = is_number ? ops::op_for_power(to_real(exponent)) : nullptr;
  return shortcut ? trace_call(*shortcut, {base.ptr()})
                  : trace_call(ops::pow, {base.ptr(), exponent.ptr()});
}

PyObject* power_slot(PyObject* base, PyObject* exponent, PyObject* modulus) {
  if (modulus != Py_None) return Py_NewRef(Py_NotImplemented);
  return guarded([&] { return power(base, exponent).release().ptr(); });
}

PyObject* compare(PyObject* left, PyObject* right, int relation) {
  return guarded(
      [&] { return trace_call(comparison_for(relation), {left, right}).release().ptr(); });
}

int is_true(PyObject*) {
  PyErr_SetString(PyExc_TypeError,
                  "a value in an update formula cannot pick a branch; use a.where(condition, b)");
  return -1;
}

py::object clamp(py::handle x, py::handle min, py::handle max) {
  py::object result = borrow(x);
  if (!min.is_none()) result = trace_call(ops::clamp_min, {result.ptr(), min.ptr()});
  return max.is_none() ? result : trace_call(ops::clamp_max, {result.ptr(), max.ptr()});
}

}  // namespace

py::object new_expr(const Ref<FormulaTrace>& trace, ops::Expr value) {
  py::object object = checked(reinterpret_cast<PyObject*>(PyObject_New(ExprObject, expr_type)));
  new (&expr_of(object).trace) Ref<FormulaTrace>(trace);
  expr_of(object).term = value.term;
  return object;
}

ops::Expr to_expr(FormulaTrace& trace, py::handle object) {
  if (is_expr(object)) {
    if (expr_of(object).trace.get() != &trace || trace.is_finished)
      fail(Fault::Value, "an update formula used a value from another call");
    return {&trace.formula, expr_of(object).term};
  }
  Operand number = to_operand(object);
  if (!number || number.numel() != 1) {
    fail(Fault::Type, "an update formula takes its own arguments and numbers, not ",
         type_name(object), "; keep tensors in the state");
  }
  trace.numbers.push_back(number.is_number() ? std::move(number)
                                             : Operand(ops::item("update", number).number()));
  return trace.formula.input();
}

py::object trace_call(const Elementwise& op, List<PyObject*> arguments) {
  const auto anchor = std::ranges::find_if(arguments, is_expr);
  if (anchor == arguments.end())
    fail(Fault::Type, op.declared.name, ": needs a value of an update formula");
  const Ref<FormulaTrace>& trace = expr_of(*anchor).trace;
  ops::Exprs values;
  for (PyObject* argument : arguments) values.push_back(to_expr(*trace, argument));
  return new_expr(trace, trace->formula.call(op, values));
}

void bind_formulas(py::module_& module) {
  PyType_Slot slots[] = {
      {Py_tp_dealloc, (void*)deallocate},
      {Py_tp_doc, (void*)"A symbolic tensor inside an optimizer's update formula."},
      {Py_tp_richcompare, (void*)compare},
      {Py_nb_bool, (void*)is_true},
      {Py_nb_add, (void*)binary<ops::add>},
      {Py_nb_subtract, (void*)binary<ops::sub>},
      {Py_nb_multiply, (void*)binary<ops::mul>},
      {Py_nb_true_divide, (void*)binary<ops::div>},
      {Py_nb_and, (void*)binary<ops::logical_and>},
      {Py_nb_or, (void*)binary<ops::logical_or>},
      {Py_nb_power, (void*)power_slot},
      {Py_nb_negative, (void*)unary<ops::neg>},
      {Py_nb_absolute, (void*)unary<ops::abs>},
      {Py_nb_invert, (void*)unary<ops::logical_not>},
      {}};
  PyType_Spec spec{"tinygrad_like._C.Expr", sizeof(ExprObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  const py::handle type = checked(PyType_FromSpec(&spec)).release();
  expr_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  module.attr("Expr") = type;

  // The declared ops become methods in bind_elementwise. These have hand-written bindings there.
  type.attr("add") = type.attr("__add__");
  type.attr("sub") = type.attr("__sub__");
  type.attr("div") = type.attr("__truediv__");
  type.attr("pow") = def("pow", "input, exponent", power, "input ** exponent.", 0);
  type.attr("clamp") = def("clamp", "input, min=None, max=None", clamp, "Limits the values.", 0);
  type.attr("where") = def(
      "where", "input, condition, other",
      [](py::handle x, py::handle condition, py::handle other) {
        return trace_call(ops::where, {condition.ptr(), x.ptr(), other.ptr()});
      },
      "input where the condition holds, else other.", 0);
}

}  // namespace tg::python
