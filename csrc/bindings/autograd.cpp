// Backpropagation from Python, and gradient hooks.
#include "autograd/anomaly.h"
#include "autograd/backward.h"
#include "autograd/variable.h"
#include "bindings/bind.h"
#include "bindings/function.h"

namespace tg::python {
namespace {

struct HookHandle {
  std::weak_ptr<Hook> hook;
};

py::object register_hook(Self x, py::handle function) {
  if (!PyCallable_Check(function.ptr())) reject(function);
  track(static_cast<PyObject*>(x->python_object));
  return py::cast(HookHandle{add_hook(x, PythonHook{borrow(function)})});
}

BackwardOptions options_for(std::optional<bool> retain_graph, bool create_graph) {
  return {retain_graph.value_or(create_graph), create_graph};
}

Tensors chosen_inputs(py::handle inputs) {
  if (inputs.is_none()) return {};
  const Tensors tensors = one_or_many(inputs);
  if (tensors.empty()) fail(Fault::Shape, "backward: inputs cannot be empty");
  return tensors;
}

}  // namespace

Tensor PythonHook::operator()(const Tensor& gradient) const {
  const Tensor shown = for_python(gradient);
  const py::object result = function(shown);
  if (result.is_none()) return shown;
  if (!is_tensor(result))
    fail(Fault::Type, "a gradient hook must return a tensor or None, got ", type_name(result));
  return tensor_of(result);
}

void bind_autograd(py::module_& module) {
  py::class_<Edge>(module, "Node", "An op in the graph.")
      .def("name", [](const Edge& self) { return self.node()->name(); })
      .def("__repr__", [](const Edge& self) { return join("<", self.node()->name(), ">"); })
      .def(
          "__eq__", [](const Edge& self, const Edge& other) { return self.node() == other.node(); },
          py::is_operator())
      .def("__hash__", [](const Edge& self) { return self.node()->sequence; })
      .def_property_readonly(
          "_outputs",
          [](const Edge& self) {
            py::list outputs;
            for (const Node::Output& output : self.node()->outputs)
              outputs.append(py::make_tuple(to_tuple(output.shape), dtype_object(output.dtype)));
            return outputs;
          })
      .def_property_readonly("_is_released", [](const Edge& self) { return self.node()->released; })
      .def_property_readonly("next_functions", [](const Edge& self) {
        py::list inputs;
        for (const Edge& edge : self.node()->edges)
          inputs.append(py::make_tuple(edge.target ? py::cast(edge) : py::none(), edge.output));
        return py::tuple(inputs);
      });
  py::class_<HookHandle>(module, "HookHandle", "Removes a gradient hook.")
      .def("remove", [](HookHandle& self) {
        if (const auto hook = self.hook.lock()) *hook = nullptr;
      });

  def_internal(
      module, "is_grad_enabled", "", [] { return grad_enabled; },
      "Whether this thread records ops for backward().");
  def_internal(
      module, "set_grad_enabled", "mode",
      [](bool mode) { return std::exchange(grad_enabled, mode); },
      "Sets the grad mode of this thread, and returns the one before.");
  static thread_local int64_t pauses = 0;
  def_internal(
      module, "switch_grad_mode", "mode",
      [](bool mode) {
        pauses += grad_enabled && !mode;
        return std::exchange(grad_enabled, mode);
      },
      "set_grad_enabled for no_grad and its kin, which count_grad_pauses counts.");
  def_internal(
      module, "count_grad_pauses", "", [] { return pauses; },
      "How often switch_grad_mode has stopped this thread's recording.");
  def_internal(
      module, "run_backward", "tensors, gradients, retain_graph, create_graph, inputs",
      [](Inputs roots, py::handle seeds, std::optional<bool> retain, bool create,
         py::handle inputs) {
        backward(roots, optional_tensors(seeds), options_for(retain, create),
                 chosen_inputs(inputs));
      },
      "Adds gradients to .grad.");
  def_internal(
      module, "run_grad", "outputs, gradients, retain_graph, create_graph, inputs",
      [](Inputs roots, py::handle seeds, std::optional<bool> retain, bool create, Inputs inputs) {
        Tensors gradients =
            gradients_of(roots, optional_tensors(seeds), inputs, options_for(retain, create));
        const GradMode mode(create);
        for (Tensor& gradient : gradients) gradient = for_python(gradient);
        return gradients;
      },
      "Returns gradients; None for an unused input.");
  def_internal(
      module, "edge_of", "input",
      [](Self x) {
        return requires_grad(x) ? py::object(py::make_tuple(edge_of(x), x->output_index))
                                : py::none();
      },
      "The node that made a tensor, a leaf's included, and which of its outputs the tensor is.");
  def_internal(
      module, "after_backward", "callback",
      [](py::handle callback) { after_backward([call = borrow(callback)] { call(); }); },
      "Calls this once the running backward pass has filled every .grad.");
  def_internal(module, "set_anomaly_enabled", "mode", anomaly::set_enabled,
               "Sets whether this thread watches for anomalies, and returns the setting before.");
  def_internal(module, "is_anomaly_enabled", "", anomaly::is_watching,
               "Whether this thread watches for anomalies.");
  anomaly::current_line = [] {
    return py::module_::import("tinygrad_like.autograd.anomaly")
        .attr("users_line")()
        .cast<std::string>();
  };

  def(
      "backward", "input, gradient=None, retain_graph=None, create_graph=False, inputs=None",
      [](Self x, const OptionalTensor& seed, std::optional<bool> retain, bool create,
         py::handle inputs) {
        backward({x}, {seed}, options_for(retain, create), chosen_inputs(inputs));
      },
      "Adds the gradient of this tensor to the .grad of every leaf that it was computed from.",
      kMethod);
  def("detach", "input", detach, "The same memory, outside the graph.");
  def(
      "detach_", "input",
      [](Self x) {
        detach_in_place(x);
        return x;
      },
      "Takes this tensor out of the graph.", kMethod);
  def(
      "requires_grad_", "input, requires_grad=True",
      [](Self x, bool required) {
        set_requires_grad(x, required);
        return x;
      },
      "Sets whether ops on this tensor are recorded.", kMethod);
  def("retain_grad", "input", retain_grad,
      "Makes backward() fill .grad of this tensor although it is not a leaf.", kMethod);
  def("register_hook", "input, hook", register_hook,
      "Calls hook(gradient) during backward(); a tensor that it returns replaces the gradient.",
      kMethod);
}

}  // namespace tg::python
