// Python's operators on tensors.
#include "bindings/autocast.h"
#include "bindings/bind.h"
#include "bindings/formulas.h"
#include "bindings/tensor_object.h"
#include "ops/elementwise.h"

namespace tg::python {
namespace {

using ops::Call;
using ops::Elementwise;

// Calls `body` with both sides as operands, or leaves the operator to the other side's type.
template <class Body>
PyObject* with_operands(PyObject* left, PyObject* right, const Body& body) {
  return guarded([&] {
    const Tensor operands[] = {to_operand(left), to_operand(right)};
    if (!operands[0] || !operands[1]) return Py_NewRef(Py_NotImplemented);
    return wrap(body(Inputs(operands, 2)));
  });
}

template <const Elementwise& kOp, bool kInPlace>
PyObject* simple(PyObject* left, PyObject* right) {
  return with_operands(
      left, right, [](Inputs both) { return kInPlace ? kOp.run_in_place(both) : kOp.run(both); });
}

template <Call (*kChoose)(const Operand&, const Operand&), bool kInPlace>
PyObject* chosen(PyObject* left, PyObject* right) {
  return with_operands(left, right, [](Inputs both) {
    const Call call = kChoose(both[0], both[1]);
    return kInPlace ? call.op.run_in_place(call.arguments) : call.run();
  });
}

template <bool kInPlace>
PyObject* power(PyObject* base, PyObject* exponent, PyObject* modulus) {
  return modulus == Py_None ? chosen<ops::pow_call, kInPlace>(base, exponent)
                            : Py_NewRef(Py_NotImplemented);
}

PyObject* matmul(PyObject* left, PyObject* right) {
  return with_operands(left, right, [](Inputs both) { return autocast_matmul(both[0], both[1]); });
}

template <const Elementwise& kOp>
PyObject* unary(PyObject* self) {
  return guarded([&] { return wrap(kOp.run({tensor_of(self)})); });
}

PyObject* invert(PyObject* self) {
  return guarded([&] { return wrap(ops::bitwise_not_call(tensor_of(self)).run()); });
}

PyObject* positive(PyObject* self) { return Py_NewRef(self); }

PyObject* compare(PyObject* left, PyObject* right, int relation) {
  return with_operands(left, right,
                       [&](Inputs both) { return comparison_for(relation).run(both); });
}

}  // namespace

void add_operator_slots(std::vector<PyType_Slot>& slots) {
#define BINARY(slot, kind, op)                             \
  slots.push_back({Py_nb_##slot, (void*)kind<op, false>}); \
  slots.push_back({Py_nb_inplace_##slot, (void*)kind<op, true>})
  BINARY(add, simple, ops::add);
  BINARY(subtract, simple, ops::sub);
  BINARY(multiply, simple, ops::mul);
  BINARY(true_divide, simple, ops::div);
  BINARY(floor_divide, chosen, ops::floor_divide_call);
  BINARY(remainder, chosen, ops::remainder_call);
  BINARY(and, simple, ops::bitwise_and);
  BINARY(or, simple, ops::bitwise_or);
  BINARY(xor, simple, ops::bitwise_xor);
  BINARY(lshift, simple, ops::shift_left);
  BINARY(rshift, simple, ops::shift_right);
#undef BINARY
  slots.insert(slots.end(), {{Py_nb_power, (void*)power<false>},
                             {Py_nb_inplace_power, (void*)power<true>},
                             {Py_nb_matrix_multiply, (void*)matmul},
                             {Py_nb_negative, (void*)unary<ops::neg>},
                             {Py_nb_absolute, (void*)unary<ops::abs>},
                             {Py_nb_invert, (void*)invert},
                             {Py_nb_positive, (void*)positive},
                             {Py_tp_richcompare, (void*)compare}});
}

}  // namespace tg::python
