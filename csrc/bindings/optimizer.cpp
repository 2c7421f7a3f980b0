// The door through which optimizers state their update as a formula.
//
// The Python formula runs on every step, on symbolic values, and only the program is cached. So a
// changed option takes effect at once, also one that picks a branch.
#include "autograd/node.h"
#include "bindings/bind.h"
#include "bindings/formulas.h"
#include "bindings/function.h"
#include "core/submit.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/map.h"
#include "ops/statistics.h"
#include "ops/update.h"

namespace tg::python {
namespace {

py::object borrow(py::handle object) { return py::reinterpret_borrow<py::object>(object); }

py::dict as_dict(py::handle object) {
  if (!PyDict_Check(object.ptr()))
    fail(Fault::Type, "optimizer: groups and state must be dicts, got ", type_name(object));
  return py::reinterpret_borrow<py::dict>(object);
}

// Calls `visit(group, parameter)` for every parameter that has a gradient.
template <class Visit>
void for_parameters_with_gradients(py::handle groups, const Visit& visit) {
  static PyObject* const key = PyUnicode_InternFromString("params");
  const auto for_items = [](py::handle list, const auto& body) {
    if (!PyList_Check(list.ptr()))
      fail(Fault::Type, "optimizer: groups and parameters must be in lists, got ", type_name(list));
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list.ptr()); ++i)
      body(borrow(PyList_GET_ITEM(list.ptr(), i)));
  };
  for_items(groups, [&](const py::object& group) {
    for_items(checked(PyObject_GetItem(group.ptr(), key)), [&](const py::object& parameter) {
      if (!is_tensor(parameter))
        fail(Fault::Type, "optimizer: a parameter must be a tensor, got ", type_name(parameter));
      if (tensor_of(parameter)->grad) visit(group, parameter);
    });
  });
}

// Whether one run of the formula serves both: the same keys, and equal values other than tensors.
bool are_alike(py::handle a, py::handle b) {
  const auto size = [](py::handle state) { return state ? PyDict_GET_SIZE(state.ptr()) : 0; };
  if (size(a) != size(b)) return false;
  PyObject *key, *value;
  for (Py_ssize_t position = 0; a && b && PyDict_Next(a.ptr(), &position, &key, &value);) {
    PyObject* other = PyDict_GetItem(b.ptr(), key);
    if (other == value) continue;
    if (!other || is_tensor(value) != is_tensor(other)) return false;
    const bool is_number = PyLong_CheckExact(value) || PyFloat_CheckExact(value);
    if (!is_tensor(value) && !(is_number && Py_TYPE(other) == Py_TYPE(value) &&
                               py::handle(value).equal(py::handle(other))))
      return false;
  }
  return true;
}

// One run of the formula. Its inputs are the parameter, the gradient, the state's tensors, then
// numbers.
struct TracedUpdate {
  py::object group, old_state;
  py::dict new_state;
  Ref<Trace> trace{new Trace};
  SmallVector<py::object, 4> read_keys, written_keys;
  std::shared_ptr<const Program> program;

  TracedUpdate(py::handle formula, py::object group, py::object state)
      : group(group), old_state(state) {
    ops::Formula& terms = trace->formula;
    const py::object parameter = new_expr(trace, terms.input()),
                     gradient = new_expr(trace, terms.input());
    if (state) {
      for (const auto& [key, value] : as_dict(state)) {
        if (is_tensor(value)) read_keys.push_back(borrow(key));
        new_state[key] = is_tensor(value) ? new_expr(trace, terms.input()) : borrow(value);
      }
    }
    PyObject* arguments[] = {parameter.ptr(), gradient.ptr(), new_state.ptr(), group.ptr()};
    const py::object updated = checked(PyObject_Vectorcall(formula.ptr(), arguments, 4, nullptr));
    if (!is_expr(updated))
      fail(Fault::Type, "an update formula must return the new parameter, got ",
           type_name(updated));

    SmallVector<ops::Formula::Result, 4> results{{to_expr(*trace, updated).term, 0}};
    for (const auto& [key, value] : new_state) {
      if (!is_expr(value)) continue;
      const auto old =
          std::ranges::find_if(read_keys, [&key](py::handle read) { return read.equal(key); });
      const int input = old == read_keys.end() ? -1 : 2 + int(old - read_keys.begin()),
                term = to_expr(*trace, value).term;
      if (term == input) continue;  // Left as it was.
      results.push_back({term, input});
      written_keys.push_back(borrow(key));
    }
    program = ops::cached_program(terms, results);
  }
};

struct Step {
  py::object parameter, state;
  size_t traced;
  Tensors outputs;
};

// Adds the parameter's update to the batch. New state is only allocated here, and not yet stored.
void prepare(Step& step, const TracedUpdate& update, ops::UpdateBatch& batch) {
  const Tensor& parameter = tensor_of(step.parameter);
  const auto stored = [&](py::handle key) {
    PyObject* value = step.state ? PyDict_GetItem(step.state.ptr(), key.ptr()) : nullptr;
    return value && is_tensor(value) ? tensor_of(value) : Tensor();
  };
  ops::common_float_type("optimizer step", {parameter});
  SmallVector<Tensor, 20> inputs{parameter, parameter->grad};
  for (const py::object& key : update.read_keys) inputs.push_back(stored(key));
  if (!std::ranges::all_of(inputs, &Tensor::get))
    fail(Fault::Runtime, "optimizer: a gradient or state went missing during the step");
  inputs.append(update.trace->numbers);
  step.outputs.push_back(parameter);
  for (const py::object& key : update.written_keys) {
    Tensor& output = step.outputs.emplace_back(stored(key));
    if (!output)
      give_memory(*(output = ops::empty_like(parameter, parameter.dtype())).view().storage);
  }
  batch.add(*update.program, inputs, step.outputs);
}

void store_state(const Step& step, const TracedUpdate& update, py::handle all_state) {
  if (!step.state && update.new_state.empty()) return;
  const py::dict state = step.state ? as_dict(step.state) : py::dict();
  size_t written = 0;
  for (const auto& [key, value] : update.new_state) {
    if (written < update.written_keys.size() && update.written_keys[written].is(key)) {
      state[key] = step.outputs[++written];
    } else if (!is_expr(value)) {
      state[key] = value;
    }
  }
  if (state.size() != update.new_state.size()) {
    for (py::handle key : py::list(state)) {
      if (!update.new_state.contains(key)) PyDict_DelItem(state.ptr(), key.ptr());
    }
  }
  if (!step.state) all_state[step.parameter] = state;
}

void update_parameters(py::handle formula, py::handle groups, py::handle all_state) {
  static uint64_t calls = 0;
  const uint64_t call = ++calls;
  as_dict(all_state);
  SmallVector<TracedUpdate, 2> updates;
  SmallVector<Step, 8> steps;
  for_parameters_with_gradients(groups, [&](const py::object& group, const py::object& parameter) {
    if (std::exchange(reinterpret_cast<TensorObject*>(parameter.ptr())->last_update, call) == call)
      return;
    py::object state = borrow(PyDict_GetItem(all_state.ptr(), parameter.ptr()));
    if (state) as_dict(state);
    size_t traced = updates.size();
    while (traced > 0 && updates[traced - 1].group.is(group) &&
           !are_alike(updates[traced - 1].old_state, state))
      --traced;
    if (traced == 0 || !updates[traced - 1].group.is(group)) {
      updates.emplace_back(formula, group, state);
      traced = updates.size();
    }
    steps.push_back({parameter, std::move(state), traced - 1, {}});
  });
  // No Python code runs from here on, so Ctrl-C cannot leave the step half done.
  ops::UpdateBatch batch;
  for (Step& step : steps) prepare(step, updates[step.traced], batch);
  batch.run();
  for (const Step& step : steps) store_state(step, updates[step.traced], all_state);
}

void zero_grad(py::handle groups, bool set_to_none) {
  for_parameters_with_gradients(groups, [&](py::handle, py::handle parameter) {
    Tensor& gradient = tensor_of(parameter)->grad;
    if (set_to_none) {
      gradient = {};
    } else {
      if (gradient->node) gradient = tg::alias(gradient);
      ops::fill_(Tensor(gradient), 0);
    }
  });
}

}  // namespace

void bind_optimizer(py::module_& module) {
  module.attr("update_parameters") =
      def("update_parameters", "formula, param_groups, state", update_parameters,
          "Steps every parameter that has a gradient by formula(param, grad, state, group).", 0);
  module.attr("zero_grad") = def("zero_grad", "param_groups, set_to_none", zero_grad,
                                 "Clears the gradients of all groups.", 0);
  module.attr("total_norm") = def(
      "total_norm", "tensors, norm_type",
      [](Inputs tensors, double p) {
        const GradMode mode(false);
        return ops::total_norm(tensors, p);
      },
      "The norm of all the elements of several tensors.", 0);
  module.attr("scale_") = def(
      "scale_", "tensors, factor",
      [](Inputs tensors, const Tensor& factor) {
        const GradMode mode(false);
        for (const Tensor& tensor : tensors) ops::mul.run_in_place({tensor, factor});
      },
      "Multiplies several tensors in place.", 0);
}

}  // namespace tg::python
