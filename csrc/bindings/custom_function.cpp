// autograd.Function: derivatives written in Python.
#include "autograd/backward.h"
#include "autograd/variable.h"
#include "bindings/bind.h"
#include "bindings/function.h"
#include "ops/write.h"

namespace tg::python {
namespace {

// The node of an autograd.Function. `derivative(saved, gradients)` gives one value for each input.
struct PythonNode final : PythonDerivative {
  std::string op;
  SmallVector<std::pair<int, bool>, 4> saved_keys;

  const char* name() const override { return op.c_str(); }

  void release() override {
    Node::release();
    derivative = py::object();
  }

  void backward(Backward& pass) override {
    Tensors saved, gradients;
    for (const auto& [index, is_output] : saved_keys) saved.push_back(unpack(index, is_output));
    for (size_t i = 0; i < outputs.size(); ++i)
      gradients.push_back(for_python(pass.grad_or_zeros(int(i))));
    const py::tuple results = derivative(to_object(saved), to_object(gradients));
    for (int i = 0; i < pass.input_count(); ++i) {
      if (results[i].is_none() || !pass.needs(i)) continue;
      if (!is_tensor(results[i]))
        fail(Fault::Type, op, ".backward must return tensors or None, got ", type_name(results[i]));
      const Tensor& gradient = tensor_of(results[i]);
      if (!broadcasts_to(pass.input_shape(i), gradient.shape())) {
        fail(Fault::Shape, op, ".backward returned shape ", gradient.shape(), " for input ", i,
             " of shape ", pass.input_shape(i));
      }
      pass.give(i, gradient);
    }
  }
};

// Puts the float results of a Function's forward into the graph. `dirty` are inputs that it
// changed.
py::object record_function(std::string_view name, py::handle derivative, py::handle given_inputs,
                           Inputs results, py::handle given_saved, Inputs dirty) {
  const Tensors inputs = optional_tensors(given_inputs);
  const auto position = [](Inputs list, const Tensor& tensor) {
    return size_t(std::ranges::find(list, tensor.get(), &Tensor::get) - list.begin());
  };
  for (const Tensor& tensor : dirty) ops::check_writable("mark_dirty", tensor, true);
  auto* node = new PythonNode;
  const Ref<GraphNode> owner(node);
  node->op = name;
  node->derivative = borrow(derivative);
  node->connect(inputs);
  Tensors outputs;
  for (const Tensor& result : results) node->add_output(outputs.emplace_back(detach(result)));
  for (const Tensor& tensor : optional_tensors(given_saved)) {
    const size_t output = position(results, tensor);
    const bool is_output = output < results.size() && (position(inputs, tensor) == inputs.size() ||
                                                       position(dirty, tensor) < dirty.size());
    node->saved_keys.emplace_back(int(is_output ? output : node->saved_keys.size()), is_output);
    node->save(tensor, node->saved_keys.back().first, is_output);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (position(dirty, results[i]) < dirty.size()) {
      ops::record_write(results[i], std::exchange(outputs[i], results[i]));
      continue;
    }
    // A write to an output that shares memory could not be recorded rightly, so forbid it.
    Tensors others;
    others.append(std::span(outputs.data(), i));
    others.append(inputs);
    for (const Tensor& input : others) {
      if (!input || input.view().storage.get() != results[i].view().storage.get()) continue;
      track_view(outputs[i], input);
      outputs[i]->follows_base = false;
    }
  }
  const py::tuple objects = to_object(outputs);
  for (py::handle object : objects) track(object);
  return objects;
}

}  // namespace

void bind_custom_functions(py::module_& module) {
  def_internal(module, "record_function", "name, derivative, inputs, results, saved, dirty",
               record_function, "Puts the results of an autograd.Function into the graph.");
}

}  // namespace tg::python
