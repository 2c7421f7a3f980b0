// The interface through which optimizers state their update as a formula.
//
// The Python formula runs on every step, on symbolic values, and only the program is cached. So a
// changed option takes effect at once, also one that picks a branch.
#include "autograd/node.h"
#include "autograd/replaced_grads.h"
#include "bindings/bind.h"
#include "bindings/dict_edits.h"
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

// A parameter's state, read out once.
struct State {
  py::object dict;  // Null before the first step.
  SmallVector<std::pair<py::object, py::object>, 4> items;

  explicit State(PyObject* found) : dict(borrow(found)) {
    PyObject *key, *value;
    if (dict) as_dict(dict);
    for (Py_ssize_t position = 0; dict && PyDict_Next(dict.ptr(), &position, &key, &value);) {
      items.emplace_back(borrow(key), borrow(value));
    }
  }

  // Whether one run of the formula serves both: the same keys, and equal values other than tensors.
  bool is_like(const State& other) const {
    return std::ranges::equal(items, other.items, [](const auto& mine, const auto& theirs) {
      const py::object &a = mine.second, &b = theirs.second;
      if (!mine.first.is(theirs.first) && !mine.first.equal(theirs.first)) return false;
      if (a.is(b) || (is_tensor(a) && is_tensor(b))) return true;
      return (PyLong_CheckExact(a.ptr()) || PyFloat_CheckExact(a.ptr())) &&
             Py_TYPE(a.ptr()) == Py_TYPE(b.ptr()) && a.equal(b);
    });
  }
};

// One run of the formula, on the parameter, its gradient, the state's tensors and then numbers.
struct TracedUpdate {
  // An entry of the new state: a tensor that is written, or a plain value.
  struct Change {
    py::object key, value;
    int old_item;  // Where the old state has that key; -1 if it does not.
    bool is_tensor;
  };

  py::object group;
  size_t first_step;  // The one whose state it ran on.
  Ref<FormulaTrace> trace{new FormulaTrace};
  SmallVector<Change, 4> changes;
  SmallVector<int, 1> removed_items;
  std::shared_ptr<const Program> program;

  TracedUpdate(py::handle formula, py::object group, const State& state, size_t first_step)
      : group(group), first_step(first_step) {
    ops::Formula& terms = trace->formula;
    const py::object parameter = new_expr(trace, terms.input()),
                     gradient = new_expr(trace, terms.input());
    const py::dict new_state;
    SmallVector<int, 4> inputs;
    for (const auto& [key, value] : state.items) {
      inputs.push_back(is_tensor(value) ? terms.inputs() : -1);
      new_state[key] = is_tensor(value) ? new_expr(trace, terms.input()) : value;
    }
    PyObject* arguments[] = {parameter.ptr(), gradient.ptr(), new_state.ptr(), group.ptr()};
    const py::object updated = checked(PyObject_Vectorcall(formula.ptr(), arguments, 4, nullptr));
    if (!is_expr(updated))
      fail(Fault::Type, "an update formula must return the new parameter, got ",
           type_name(updated));

    SmallVector<ops::Formula::Result, 4> results{{to_expr(*trace, updated).term, 0}};
    size_t surviving = 0;
    for (const auto& [key, value] : new_state) {
      const auto old = std::ranges::find_if(
          state.items, [&key](const auto& item) { return item.first.is(key); });
      const int item = int(old - state.items.begin()),
                input = old == state.items.end() ? -1 : inputs[item];
      surviving += old != state.items.end();
      if (is_expr(value)) {
        const int term = to_expr(*trace, value).term;
        if (term == input) continue;
        results.push_back({term, input});
      }
      changes.push_back(
          {borrow(key), borrow(value), old == state.items.end() ? -1 : item, is_expr(value)});
    }
    for (size_t i = 0; surviving < state.items.size() && i < state.items.size(); ++i) {
      if (!new_state.contains(state.items[i].first)) removed_items.push_back(int(i));
    }
    trace->is_finished = true;
    program = ops::cached_program(terms, results);
  }
};

// What a step does to one parameter.
struct Step {
  Step(py::object parameter, PyObject* state) : parameter(std::move(parameter)), state(state) {}

  py::object parameter;
  State state;
  size_t update = 0;  // Which run of the formula serves it.
  Tensors outputs;
};

// The state's own tensor for this change, or null if it needs a new one. State is never kept in 16
// bits, where the square of an ordinary gradient is 0.
const Tensor* reusable_state(const Step& step, const TracedUpdate::Change& change) {
  if (change.old_item < 0) return nullptr;
  const py::object& old = step.state.items[change.old_item].second;
  return is_tensor(old) && !is_half(tensor_of(old).dtype()) ? &tensor_of(old) : nullptr;
}

// Adds the parameter's update to the batch. New state is only allocated here, and not yet stored.
void prepare(Step& step, const TracedUpdate& update, ops::UpdateBatch& batch) {
  const Tensor& parameter = tensor_of(step.parameter);
  ops::common_float_type("optimizer step", {parameter});  // Raises for integers.
  if (!parameter->grad) fail(Fault::Runtime, "optimizer: a gradient went missing during the step");
  SmallVector<Tensor, 8> inputs{parameter, parameter->grad};
  for (const auto& [key, value] : step.state.items) {
    if (is_tensor(value)) inputs.push_back(tensor_of(value));
  }
  step.outputs.push_back(parameter);
  for (const TracedUpdate::Change& change : update.changes) {
    if (!change.is_tensor) continue;
    const Tensor* old = reusable_state(step, change);
    step.outputs.push_back(old ? *old
                               : ops::empty_like(parameter, compute_type(parameter.dtype())));
    if (!old) give_memory(*step.outputs.back().view().storage);
  }
  batch.add(*update.program, inputs, update.trace->numbers, step.outputs);
}

void store_state(const Step& step, const TracedUpdate& update, py::handle all_state,
                 DictEdits& edits) {
  if (update.changes.empty() && update.removed_items.empty()) return;
  const py::object state = step.state.dict ? step.state.dict : checked(PyDict_New());
  if (!step.state.dict) edits.set(all_state, step.parameter, {}, state);
  size_t written = 0;
  for (const TracedUpdate::Change& change : update.changes) {
    written += change.is_tensor;
    if (change.is_tensor && reusable_state(step, change)) continue;
    edits.set(state, change.key,
              change.old_item < 0 ? nullptr : step.state.items[change.old_item].second.ptr(),
              change.is_tensor ? to_object(step.outputs[written]) : change.value);
  }
  for (const int item : update.removed_items)
    edits.set(state, step.state.items[item].first, step.state.items[item].second, {});
}

void update_parameters(py::handle formula, py::handle groups, py::handle all_state) {
  static uint64_t calls = 0;
  const uint64_t call = ++calls;
  as_dict(all_state);
  SmallVector<TracedUpdate, 2> updates;
  SmallVector<Step, 8> steps;
  for_parameters_with_gradients(groups, [&](const py::object& group, const py::object& parameter) {
    uint64_t& last_update = reinterpret_cast<TensorObject*>(parameter.ptr())->last_update;
    if (std::exchange(last_update, call) == call) return;  // It is listed twice.
    Step& step = steps.emplace_back(parameter, PyDict_GetItem(all_state.ptr(), parameter.ptr()));
    // Parameters of one group whose states are alike share a run of the formula.
    for (step.update = updates.size(); step.update-- > 0 && updates[step.update].group.is(group);) {
      if (steps[updates[step.update].first_step].state.is_like(step.state)) return;
    }
    step.update = updates.size();
    updates.emplace_back(formula, group, step.state, steps.size() - 1);
  });
  // No Python code runs from here on, so Ctrl-C cannot leave the step half done.
  ops::UpdateBatch batch;
  for (Step& step : steps) prepare(step, updates[step.update], batch);
  // Storing can fail too, and unlike the arithmetic it can be taken back.
  auto edits = std::make_unique<DictEdits>();
  try {
    for (const Step& step : steps) store_state(step, updates[step.update], all_state, *edits);
    batch.run();
  } catch (...) {
    edits->run();
    throw;
  }
  if (!edits->empty()) jit::on_failure(std::move(edits));
}

void zero_grad(py::handle groups, bool set_to_none) {
  // If a pending step fails, its retry needs what earlier calls have accumulated.
  if (set_to_none && jit::has_pending_transaction()) {
    auto dropped = std::make_unique<ReplacedGrads>();
    for_parameters_with_gradients(
        groups, [&](py::handle, py::handle parameter) { dropped->note(tensor_of(parameter)); });
    jit::on_failure(std::move(dropped));
  }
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

void restore_if_jit_fails(py::handle dicts, bool only_with_step) {
  if (!(only_with_step ? jit::has_pending_transaction() : jit::has_pending_work())) return;
  for (py::handle given : dicts) {
    const py::dict dict = as_dict(given);
    jit::undo_on_failure([dict, entries = checked(PyDict_Copy(dict.ptr()))] {
      const py::error_scope being_raised;
      PyDict_Clear(dict.ptr());
      PyDict_Update(dict.ptr(), entries.ptr());
    });
  }
}

}  // namespace

void bind_optimizer(py::module_& module) {
  def_internal(module, "update_parameters", "formula, param_groups, state", update_parameters,
               "Steps every parameter that has a gradient by formula(param, grad, state, group).");
  def_internal(module, "restore_if_jit_fails", "dicts, only_with_step=False", restore_if_jit_fails,
               "Puts the present entries back if the ops that are now queued fail; if asked, only "
               "if an optimizer's step is among them.");
  def_internal(module, "zero_grad", "param_groups, set_to_none", zero_grad,
               "Clears the gradients of all groups.");
  def_internal(
      module, "total_norm", "tensors, norm_type",
      [](Inputs tensors, double p) {
        const GradMode mode(false);
        return ops::total_norm(tensors, p);
      },
      "The norm of all the elements of several tensors.");
  def_internal(
      module, "scale_", "tensors, factor",
      [](Inputs tensors, const Tensor& factor) {
        const GradMode mode(false);
        for (const Tensor& tensor : tensors) ops::mul.run_in_place({tensor, factor});
      },
      "Multiplies several tensors in place.");
}

}  // namespace tg::python
