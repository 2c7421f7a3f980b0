#include "autograd/variable.h"

#include "jit/undo.h"

namespace tg {
namespace {

struct Leaf final : Node {
  Leaf() { is_leaf = true; }
  const char* name() const override { return "leaf"; }
  void backward(Backward&) override {}
};

Node& required_node(const char* op, const Tensor& tensor) {
  if (!requires_grad(tensor)) {
    fail(Fault::Runtime, op, ": the tensor does not require grad; call requires_grad_() on it");
  }
  return *node_of(tensor);
}

bool lies_within(const View& part, const View& whole) {
  const auto [low, high] = part.reach();
  const auto [whole_low, whole_high] = whole.reach();
  return part.dtype == whole.dtype && whole.numel() > 0 &&
         part.offset + low >= whole.offset + whole_low &&
         part.offset + high <= whole.offset + whole_high;
}

void make_leaf(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) {
    fail(Fault::DType, "only floating-point tensors can require grad, got ", tensor.dtype(),
         "; convert it with .float()");
  }
  if (tensor->node) tensor->node->forget(*tensor);
  if (tensor->base) tensor->history = 0;
  tensor->base = {};
  // Graphs and hooks from before requires_grad was turned off go on working.
  const Ref<GraphNode> frozen = std::move(tensor->frozen_leaf);
  Node* leaf = static_cast<Node*>(frozen.get());
  if (!leaf || !leaf->outputs[0].suits(tensor)) leaf = new Leaf;
  leaf->outputs.clear();
  leaf->add_output(tensor);
  leaf->outputs[0].keeper = tensor.get();
}

}  // namespace

bool is_leaf(const Tensor& tensor) { return !node_of(tensor) || node_of(tensor)->is_leaf; }

void set_requires_grad(const Tensor& tensor, bool required) {
  if (required == requires_grad(tensor)) return;
  if (required) return make_leaf(tensor);
  if (!is_leaf(tensor)) {
    fail(Fault::Runtime, "requires_grad can be turned off only on a leaf tensor; use detach()");
  }
  tensor->frozen_leaf = tensor->node;
  detach_in_place(tensor);
}

void retain_grad(const Tensor& tensor) {
  required_node("retain_grad", tensor).outputs[tensor->output_index].keeper = tensor.get();
}

bool retains_grad(const Tensor& tensor) {
  return !is_leaf(tensor) && node_of(tensor)->outputs[tensor->output_index].keeper == tensor.get();
}

void set_grad(const Tensor& tensor, Tensor gradient) {
  if (gradient) {
    if (gradient.is(tensor)) fail(Fault::Runtime, "grad: a tensor cannot be its own gradient");
    if (gradient.shape() != tensor.shape()) {
      fail(Fault::Shape, "grad: a tensor of shape ", tensor.shape(),
           " cannot have a gradient of shape ", gradient.shape());
    }
    if (gradient.dtype() != tensor.dtype()) {
      fail(Fault::DType, "grad: a ", tensor.dtype(), " tensor cannot have a ", gradient.dtype(),
           " gradient; convert it with .to()");
    }
    if (&gradient.backend() != &tensor.backend()) {
      fail(Fault::Runtime, "grad: a tensor on ", tensor.backend().device(),
           " cannot have a gradient on ", gradient.backend().device(), "; move it with .to()");
    }
    require_can_hold("grad", tensor, gradient);
  }
  tensor->grad = std::move(gradient);
}

std::shared_ptr<Hook> add_hook(const Tensor& tensor, Hook hook) {
  auto& hooks = required_node("register_hook", tensor).hooks;
  std::erase_if(hooks, [](const auto& entry) { return !*entry.second; });
  return hooks.emplace_back(tensor->output_index, std::make_shared<Hook>(std::move(hook))).second;
}

void require_can_hold(const char* op, const Tensor& tensor, const Tensor& value) {
  for (const Level& level : levels_of(value.view())) {
    if (tensor.view().storage->born >= level.id ||
        std::ranges::count(levels_of(tensor.view()), level))
      continue;
    fail(Fault::Runtime, op, ": inside vmap, a tensor from outside cannot take each sample's ",
         "values; for per-sample gradients use vmap(tg.func.grad(f))");
  }
}

Tensor detach(const Tensor& tensor) {
  reveal_layout(tensor);
  Tensor result = alias(tensor);
  tensor->is_shared = result->is_shared = true;
  return result;
}

void detach_in_place(const Tensor& tensor) {
  if (requires_grad(base_of(tensor)))
    fail(Fault::Runtime, "detach_: cannot detach a view in place; use detach()");
  if (tensor->node) tensor->node->forget(*tensor);
  tensor->node = {};
  tensor->base = {};
  tensor->output_index = 0;
}

// So that `p.data = p.data - step` inside tg.jit cannot lose the parameter.
static void restore_data_on_failure(const Tensor& tensor) {
  if (!tensor.view().storage->data) return;
  jit::undo_on_failure([tensor, old = alias(tensor)] {
    try {
      set_data(tensor, old);
    } catch (const std::exception&) {
      // It stays lost, and says so when it is read.
    }
  });
}

void set_data(const Tensor& tensor, const Tensor& source) {
  reveal_layout(source);
  const View& view = source.view();
  if (overlap_of(tensor.view(), view) == Overlap::Same) return;  // As in `p.data -= step`.
  require_can_hold("data", tensor, source);
  Node* node = node_of(tensor);
  const Node::Output* recorded = node ? &node->outputs[tensor->output_index] : nullptr;
  const bool same_kind = recorded && recorded->suits(source);
  if (node && !same_kind && (!node->is_leaf || !is_float(view.dtype))) {
    fail(Fault::Runtime, "data: cannot give ", view.dtype, " data of shape ", view.shape, " to a ",
         tensor.dtype(), " tensor of shape ", tensor.shape(), " that is part of a graph");
  }
  if (view.storage && !view.storage->data && jit::has_pending_work())
    restore_data_on_failure(tensor);
  tensor->view = view;
  tensor->is_shared = source->is_shared = true;
  tensor->base = {};
  show_layout(tensor);
  ++tensor->rebinds;
  if (node && !same_kind) {
    auto hooks = std::exchange(node->hooks, {});
    add_hook(tensor, [](const Tensor&) -> Tensor {
      fail(Fault::Runtime,
           "backward: a leaf's device, dtype or shape has changed since the forward pass; run that "
           "again");
    });
    make_leaf(tensor);
    node_of(tensor)->hooks = std::move(hooks);
  }
}

void set_history(const Tensor& tensor, Edge edge) {
  if (Node* old = static_cast<Node*>(tensor->node.get())) {
    if (old->outputs[tensor->output_index].keeper == tensor.get() && edge.target) {
      edge.node()->outputs[edge.output].keeper = tensor.get();
    }
    old->forget(*tensor);
  }
  tensor->node = std::move(edge.target);
  tensor->output_index = edge.output;
  tensor->history = tensor->base ? tensor->base->history : tensor->history + 1;
}

const Tensor& base_of(const Tensor& tensor) {
  // Assigning the base's `.data` leaves its views behind.
  if (tensor->base &&
      (tensor->base.view().storage.get() != tensor.view().storage.get() ||
       (tensor->base->rebinds > 0 && !lies_within(tensor.view(), tensor->base.view())))) {
    tensor->base = {};
  }
  return tensor->base;
}

void track_view(const Tensor& view, const Tensor& source) {
  const Tensor& base = base_of(source);
  view->base = base ? base : source;
  view->is_shared = source->is_shared = true;
  view->history = view->base->history;
  view->follows_base = (!base || source->follows_base) && (view->node || !requires_grad(source));
}

}  // namespace tg
