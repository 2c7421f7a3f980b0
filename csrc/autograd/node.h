// The graph that backpropagation walks.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "autograd/checkpoint.h"
#include "autograd/layout.h"
#include "core/batch.h"
#include "core/tensor.h"

namespace tg {

inline thread_local bool grad_enabled = true;

// Sets the grad mode of this thread for a scope.
class GradMode {
 public:
  explicit GradMode(bool enabled) : before_(std::exchange(grad_enabled, enabled)) {}
  ~GradMode() { grad_enabled = before_; }

 private:
  bool before_;
};

class Backward;
class Node;

// Where the gradient of an input goes: to one output of a node, or nowhere.
struct Edge {
  Ref<GraphNode> target;
  int output = 0;

  Node* node() const;
};

// May return a replacement for the gradient. An empty function is a removed hook.
using Hook = std::function<Tensor(const Tensor& gradient)>;

class Node : public GraphNode {
 public:
  struct Output {
    Output(const Tensor& tensor)
        : shape(tensor.shape()), dtype(tensor.dtype()), backend(tensor.view().storage->backend) {
      if (is_batched(tensor.view())) levels = std::make_unique<Levels>(levels_of(tensor.view()));
    }
    bool suits(const Tensor& x) const {
      return x.dtype() == dtype && x.shape() == shape && x.view().storage->backend == backend;
    }
    bool is_batched_at(const Level& level) const {
      return levels && std::ranges::count(*levels, level);
    }

    Dims shape;
    DType dtype;
    Backend* backend;
    std::unique_ptr<Levels> levels;
    TensorImpl* keeper = nullptr;  // The tensor whose `.grad` collects this gradient, if any.
  };

  // A value that the derivative needs, and the evidence that it has not changed since.
  struct Saved {
    Tensor tensor;
    uint64_t version;
    uint32_t rebinds;
    int index;
    bool is_output;
    Ref<Dropped> dropped = {};  // If set, `tensor` has the history and the shape, but no values.
  };

  virtual const char* name() const = 0;
  virtual void backward(Backward& pass) = 0;
  // If the op only expands, converts or permutes: the order of axes that takes a gradient back.
  virtual std::optional<Dims> order_back() const { return {}; }
  // Drops all that only the backward pass needs.
  virtual void release();
  void forget(const TensorImpl& tensor) final;

  void connect(Inputs inputs);
  // Makes this node the history of `tensor`, as its next output.
  void add_output(const Tensor& tensor);
  void save(const Tensor& tensor, int index, bool is_output);
  Tensor unpack(int index, bool is_output);
  Tensors saved_values();

  // Nodes are numbered as they are made, so every node has a higher number than its inputs.
  const uint64_t sequence = ++count_;
  bool is_leaf = false, released = false;
  int visitors = 0;
  size_t slot = 0;  // A hint for the backward walk.
  SmallVector<Edge, 3> edges;
  SmallVector<Output, 1> outputs;
  std::vector<std::pair<int, std::shared_ptr<Hook>>> hooks;

  std::unique_ptr<std::string> line;  // The user's, if anomalies were being watched for.

 private:
  Tensor checked(const Saved& saved) const;

  static inline uint64_t count_ = 0;
  SmallVector<Saved, 3> saved_;
};

inline Node* Edge::node() const { return static_cast<Node*>(target.get()); }

// Gives a view a node that follows its base's present one. Defined with the view ops.
void rebuild_view_node(const Tensor& view);

// What made `tensor`; null if it requires no gradient.
inline Node* node_of(const Tensor& tensor) {
  if (tensor->base && tensor->history != tensor->base->history) rebuild_view_node(tensor);
  return static_cast<Node*>(tensor->node.get());
}

inline bool requires_grad(const Tensor& tensor) { return tensor && node_of(tensor); }

inline Edge edge_of(const Tensor& tensor) {
  if (!tensor) return {};
  Node* node = node_of(tensor);
  return {Ref<GraphNode>(node), tensor->output_index};
}

// The same memory, outside any graph.
inline Tensor alias(const Tensor& tensor) {
  Tensor result(tensor.view());
  inherit_layout(result, tensor);
  return result;
}

}  // namespace tg
