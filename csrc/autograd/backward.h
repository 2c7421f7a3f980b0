// Backpropagation.
#pragma once

#include "autograd/anomaly.h"
#include "autograd/node.h"

namespace tg {

class Walk;

// What a derivative rule sees of the backward pass.
class Backward {
 public:
  Backward(Walk& walk, Node& node, SmallVector<Tensor, 1>& gradients)
      : walk_(walk), node_(node), gradients_(gradients) {}

  // The gradient of an output. Null only for an unused output of an op that has several.
  const Tensor& grad(int output = 0) const { return gradients_[output]; }
  Inputs grads() const { return Inputs(gradients_.data(), gradients_.size()); }
  Tensor take_grad() { return std::move(gradients_[0]); }
  Tensor grad_or_zeros(int output) const;

  // Saved values; null if the op did not ask to keep them.
  Tensor input(int index) const { return node_.unpack(index, false); }
  Tensor output(int index = 0) const { return node_.unpack(index, true); }

  int input_count() const { return int(node_.edges.size()); }
  bool needs(int input) const;
  // Only for an input that needs a gradient.
  const Dims& input_shape(int input) const;

  // The gradient may still have the output's broadcast shape and promoted dtype.
  void give(int input, Tensor gradient);
  // The input's shape, with 1 along the axes that an expand() made, unless the expanded tensor's
  // own gradient is asked for. A rule can use it to avoid making a large gradient for each repeat.
  Dims unexpanded_shape(int input) const;
  // Like `give`, for a gradient that may already be summed towards that shape.
  void give_unexpanded(int input, Tensor gradient);
  // What an input has collected so far, if that may be added to in place; else null. Give it back.
  Tensor take_collected(int input);
  // The same, or else zeros. It lets a slice's gradient cost only the slice.
  Tensor take_collected_or_zeros(int input);

  // Whether backward() was called inside this vmap. If not, an input that its samples share gets
  // the sum of their gradients.
  bool is_inside(const Level& level) const;
  // A level of the gradient that `give` would sum over for this input. A rule can use it to avoid
  // making a large gradient for each sample.
  std::optional<Level> level_to_sum(int input, const Tensor& gradient) const;

  std::optional<anomaly::Health> health;  // Of what the rule reads, if anomalies are watched for.

 private:
  Walk& walk_;
  Node& node_;
  SmallVector<Tensor, 1>& gradients_;
};

struct BackwardOptions {
  bool retain_graph = false, create_graph = false;
};

// Adds to `.grad` of the leaves, or of `only` if given. A null seed is 1. If it raises, no `.grad`
// has changed.
void backward(Inputs roots, Inputs seeds, BackwardOptions options, Inputs only = {});

// Calls this once this thread's outermost backward pass has filled `.grad`, if it ever does.
void after_backward(std::function<void()> callback);

// Whether the roots depend on anything that requires a gradient and is older than the targets.
bool depends_on_older(Inputs roots, Inputs targets);

// The gradients of `targets`; null for one that the roots do not depend on.
Tensors gradients_of(Inputs roots, Inputs seeds, Inputs targets, BackwardOptions options);

}  // namespace tg
