// Elementwise functions and methods. Declared ops bind themselves.
#include "ops/elementwise.h"

#include "bindings/bind.h"
#include "bindings/formulas.h"
#include "bindings/function.h"
#include "ops/counting.h"
#include "ops/map.h"

namespace tg::python {

template <>
struct Returned<ops::Call> {
  static constexpr const char* kType = "Tensor";
};

namespace {

using ops::Call;
using ops::Elementwise;

Tensor run_in_place(const Elementwise& op, Inputs arguments) {
  if (arguments[0].is_number())
    fail(Fault::Type, op.declared.name, "_: cannot write into a number");
  return op.run_in_place(arguments);
}

void def_declared(const Elementwise& op) {
  const auto& [name, parameters, typing, doc, exposure] = op.declared;
  const bool is_public = exposure == ops::Exposure::Public;
  std::vector<std::string> types(op.arity + 1, "Tensor | float");
  types.front() = op.arity == 1 ? "Tensor" : types.front();
  types.back() = "Tensor";
  const auto operands = [&op](Arguments& arguments) {
    Tensors tensors;
    for (int i = 0; i < op.arity; ++i) tensors.push_back(require_operand(arguments.next()));
    return tensors;
  };
  const py::object function = define({name, parameters, doc, is_public ? kBoth : kPrivate}, types,
                                     [&op, operands](Arguments& arguments) {
                                       const List<PyObject*> values(arguments.values, op.arity);
                                       if (std::ranges::any_of(values, is_expr))
                                         return trace_call(op, values).release().ptr();
                                       return wrap(op.run(operands(arguments)));
                                     });
  if (!is_public) return;
  py::setattr(reinterpret_cast<PyObject*>(expr_type), name, function);
  define({join(name, "_"), parameters, join(name, ", in place."), kMethod | kPrivate}, types,
         [&op, operands](Arguments& arguments) {
           return wrap(run_in_place(op, operands(arguments)));
         });
}

// For an op that first picks its formula.
template <class... Parameters>
void def_chosen(const char* name, const char* parameters, Call (*choose)(Parameters...),
                const char* doc) {
  define({name, parameters, doc}, annotations_of(choose),
         [choose](Arguments& arguments) { return wrap(call_with(choose, arguments).run()); });
  define({join(name, "_"), parameters, join(name, ", in place."), kMethod}, annotations_of(choose),
         [choose](Arguments& arguments) {
           const Call call = call_with(choose, arguments);
           return wrap(run_in_place(call.op, call.arguments));
         });
}

py::object where(py::handle condition, py::handle a, py::handle b) {
  if (is_expr(condition)) return trace_call(ops::where, {condition.ptr(), a.ptr(), b.ptr()});
  if (!is_tensor(condition))
    fail(Fault::Type, "where(): the condition must be a Tensor, not ", type_name(condition));
  if (a.is_none() && b.is_none()) return condition.attr("nonzero")(py::arg("as_tuple") = true);
  const Operand first = to_operand(a), second = to_operand(b);
  if (!first || !second)
    fail(Fault::Type, "where(): input and other must both be tensors or numbers");
  return to_object(ops::where_call(tensor_of(condition), first, second).run());
}

}  // namespace

void bind_elementwise() {
  using namespace ops;
  for (const Elementwise* op : Elementwise::all()) {
    if (op->declared.exposure != Exposure::Internal) def_declared(*op);
  }
  def_chosen("add", "input, other, *, alpha=None", add_call, "input + alpha * other.");
  def_chosen("sub", "input, other, *, alpha=None", sub_call, "input - alpha * other.");
  def_chosen("div", "input, other, *, rounding_mode=None", div_call,
             "input / other; rounded by 'floor' or 'trunc' if asked.");
  def_chosen("floor_divide", "input, other", floor_divide_call, "input // other.");
  def_chosen("remainder", "input, other", remainder_call, "input % other, with the sign of other.");
  def_chosen("fmod", "input, other", fmod_call, "The remainder, with the sign of input.");
  def_chosen("pow", "input, exponent", pow_call, "input ** exponent.");
  def_chosen("round", "input, *, decimals=0", round_call,
             "Rounds to the nearest, and halves to even.");
  def_chosen("clamp", "input, min=None, max=None", clamp_call, "Limits the values to [min, max].");
  def_chosen("bitwise_not", "input", bitwise_not_call, "~input.");
  def_chosen("masked_fill", "input, mask, value", masked_fill_call,
             "value where mask is true, else input.");
  def_chosen(
      "nan_to_num", "input, nan=0.0, posinf=None, neginf=None", nan_to_num_call,
      "Replaces NaN and the infinities, the latter by default with the largest finite values.");

  def("where", "condition, input=None, other=None", python::where,
      "input where the condition holds, else other. With only a condition, where it holds.",
      kFunction);
  def(
      "where", "input, condition, other",
      [](const Tensor& x, const Tensor& condition, const Operand& other) {
        return where_call(condition, x, other).run();
      },
      "This tensor where the condition holds, else other.", kMethod);
  def("isclose", "input, other, rtol=1e-05, atol=1e-08, equal_nan=False", isclose,
      "Whether abs(input - other) <= atol + rtol * abs(other).");
  def("allclose", "input, other, rtol=1e-05, atol=1e-08, equal_nan=False", allclose,
      "Whether isclose holds everywhere.");
  def("equal", "input, other", ops::equal, "Whether the shapes and all elements are the same.");
  def(
      "result_type", "tensor, other",
      [](const Operand& a, const Operand& b) { return promoted_type({a, b}); },
      "The dtype of tensor + other.", kFunction);

  const std::pair<const char*, const char*> kAliases[] = {
      {"absolute", "abs"},     {"arccos", "acos"},  {"arcsin", "asin"},   {"arctan", "atan"},
      {"arctan2", "atan2"},    {"clip", "clamp"},   {"divide", "div"},    {"true_divide", "div"},
      {"multiply", "mul"},     {"negative", "neg"}, {"subtract", "sub"},  {"greater", "gt"},
      {"greater_equal", "ge"}, {"less", "lt"},      {"less_equal", "le"}, {"not_equal", "ne"}};
  for (const auto& [name, original] : kAliases) alias(name, original);
}

}  // namespace tg::python
