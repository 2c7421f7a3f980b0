#include "autograd/backward.h"

#include <unordered_map>
#include <unordered_set>

#include "autograd/autocast.h"
#include "autograd/gradient_math.h"
#include "autograd/replaced_grads.h"
#include "autograd/variable.h"
#include "core/submit.h"
#include "jit/undo.h"
#include "system/os.h"

namespace tg {

using TensorPairs = SmallVector<std::pair<Tensor, Tensor>, 8>;

// Visits nodes from the newest to the oldest. By a node's turn every user of its outputs has had
// its own, so its gradients are complete, and there is nothing to count beforehand.
class Walk {
 public:
  Walk(const char* op, Inputs targets, BackwardOptions options)
      : op_(op), options_(options), mode_(options.create_graph) {
    for (const Tensor& target : targets) {
      if (!requires_grad(target)) {
        fail(Fault::Runtime, op,
             ": one of the inputs does not require grad; call requires_grad_() ",
             "on it before the forward pass");
      }
      targets_.push_back(edge_of(target));
    }
    found.resize(targets.size());
  }

  void run(Inputs roots, Inputs seeds) {
    if (seeds.size() != roots.size()) {
      fail(Fault::Value, op_, ": got ", roots.size(), " tensors but ", seeds.size(), " gradients");
    }
    for (size_t i = 0; i < roots.size(); ++i) start(roots[i], seeds[i]);
    if (!targets_.empty()) find_paths();
    while (!queue_.empty()) {
      Slot slot = pop();
      visit(*static_cast<Node*>(slot.node.get()), slot.gradients);
    }
  }

  bool needs(const Edge& edge) const {
    if (!edge.target) return false;
    if (targets_.empty()) return true;
    const auto entry = leads_to_target_.find(edge.node());
    return entry != leads_to_target_.end() && entry->second;
  }

  // Valid until the next call.
  Tensor& collected(const Edge& edge) {
    Node& node = *edge.node();
    if (node.slot >= slots_.size() || slots_[node.slot].node.get() != &node) {
      if (free_slots_.empty()) {
        free_slots_.push_back(slots_.size());
        slots_.emplace_back();
      }
      node.slot = free_slots_.back();
      free_slots_.pop_back();
      slots_[node.slot].node = edge.target;
      slots_[node.slot].gradients.resize(node.outputs.size());
      queue_.push_back({node.sequence, node.slot});
      std::push_heap(queue_.begin(), queue_.end());
    }
    return slots_[node.slot].gradients[edge.output];
  }

  void give(const Edge& edge, Tensor gradient) {
    const Node::Output& expected = edge.node()->outputs[edge.output];
    if (!expected.suits(gradient)) {
      gradient =
          gradient_math::reduce_to(gradient, expected.shape, expected.dtype, *expected.backend);
    }
    while (const std::optional<Level> level = level_to_sum(edge, gradient))
      gradient = gradient_math::sum_samples(gradient, *level);
    accumulate(collected(edge), std::move(gradient));
  }

  // Where a gradient can go instead of along an edge, and the order that its axes need there.
  struct Shortcut {
    const Edge* edge;
    Dims order;

    const Dims& shape() const { return edge->node()->outputs[edge->output].shape; }
  };

  // Leads past the expands whose own gradients no hook, `.grad` or caller would see.
  Shortcut shortcut(const Edge& edge) const {
    Shortcut best{&edge, {}};
    best.order = identity_order(best.shape().size());
    for (Shortcut next = best;;) {
      const Node& node = *next.edge->node();
      const std::optional<Dims> back = node.order_back();
      if (!back || node.released || !node.hooks.empty() || node.outputs[0].keeper ||
          target_positions_.contains(&node)) {
        return best;
      }
      const int extra = next.order.size() - back->size();
      next = {&node.edges[0], next.order.first(extra) + permuted(next.order.from(extra), *back)};
      if (next.shape().product() < best.shape().product()) best = next;
    }
  }

  bool is_inside(const Level& level) const {
    return std::ranges::count(outer_levels_ ? *outer_levels_ : active_levels, level);
  }

  std::optional<Level> level_to_sum(const Edge& edge, const Tensor& gradient) const {
    for (const Batch* batch = gradient.view().storage->batch; batch;
         batch = batch->samples->batch) {
      if (!edge.node()->outputs[edge.output].is_batched_at(batch->level) &&
          !is_inside(batch->level))
        return batch->level;
    }
    return {};
  }

  // Whether the rule that is running got a gradient from a vmap that has ended.
  bool has_left_a_level = false;
  Tensors found;     // The gradient of each target.
  TensorPairs kept;  // For `.grad`; with targets, only of non-leaves.

 private:
  struct Slot {
    Ref<GraphNode> node;
    SmallVector<Tensor, 1> gradients;
  };

  void start(const Tensor& root, const Tensor& seed) {
    if (!requires_grad(root)) {
      fail(Fault::Runtime, op_, ": the tensor does not require grad: nothing that it was computed ",
           "from has requires_grad=True, or it was computed under no_grad()");
    }
    if (!seed && root.numel() != 1) {
      fail(
          Fault::Shape, op_, ": the tensor has shape ", root.shape(),
          " and not one element; reduce it to a scalar with .sum() or .mean(), or pass a gradient");
    }
    if (seed && seed.shape() != root.shape()) {
      fail(Fault::Shape, op_, ": the gradient has shape ", seed.shape(), " but the tensor has ",
           root.shape());
    }
    give(edge_of(root),
         seed ? seed : gradient_math::filled(root.shape(), root.dtype(), root.backend(), 1));
  }

  static void accumulate(Tensor& total, Tensor more) {
    if (!more) return;
    if (!total) {
      total = std::move(more);
      return;
    }
    if (!grad_enabled && !is_exclusive(total)) std::swap(total, more);
    if (!grad_enabled && is_exclusive(total)) return gradient_math::add_in_place(total, more);
    total = gradient_math::add(total, more);
  }

  Slot pop() {
    const auto pop_one = [&]() -> Slot&& {
      if (queue_.size() > 1) std::pop_heap(queue_.begin(), queue_.end());
      free_slots_.push_back(queue_.back().second);
      queue_.pop_back();
      return std::move(slots_[free_slots_.back()]);
    };
    const uint64_t sequence = queue_[0].first;
    Slot slot = pop_one();
    // A node gets a second slot when another walk, nested or on another thread, moves its hint.
    while (!queue_.empty() && queue_[0].first == sequence) {
      Slot twin = pop_one();
      for (size_t i = 0; i < twin.gradients.size(); ++i) {
        accumulate(slot.gradients[i], std::move(twin.gradients[i]));
      }
    }
    return slot;
  }

  void run_hooks(const Node& node, SmallVector<Tensor, 1>& gradients) const {
    const auto hooks = node.hooks;  // Copied, because a hook may add another or remove itself.
    for (const auto& [output, shared_hook] : hooks) {
      const Hook hook = *shared_hook;
      const Tensor replacement = hook && gradients[output] ? hook(gradients[output]) : Tensor();
      if (replacement) gradients[output] = replacement;
    }
  }

  void visit(Node& node, SmallVector<Tensor, 1>& gradients) {
    if (!node.hooks.empty()) run_hooks(node, gradients);
    bool goes_on = !node.is_leaf, any = false;
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i]) continue;
      any = true;
      const Node::Output& expected = node.outputs[i];
      if (!expected.suits(gradients[i])) {
        fail(Fault::Runtime, op_, ": a hook changed a ", expected.dtype, " gradient of shape ",
             expected.shape, " on ", expected.backend->device(), " into ", gradients[i].dtype(),
             " of shape ", gradients[i].shape(), " on ", gradients[i].backend().device());
      }
      if (node.outputs[i].keeper && (targets_.empty() || !node.is_leaf)) {
        kept.emplace_back(Tensor(node.outputs[i].keeper), gradients[i]);
      }
    }
    if (!targets_.empty()) {
      const auto [first, last] = target_positions_.equal_range(&node);
      for (auto it = first; it != last; ++it)
        found[it->second] = gradients[targets_[it->second].output];
      goes_on = std::ranges::any_of(node.edges, [&](const Edge& edge) { return needs(edge); });
    }
    if (!goes_on || !any) return;
    require_intact(node);
    Backward pass(*this, node, gradients);
    struct Visit {  // Another walk must not release the node while its rule runs.
      int& visitors;
      ~Visit() { --visitors; }
    } visit{++node.visitors};
    const auto is_a_sample = [](const Tensor& g) { return g && is_batched(g.view()); };
    if (anomaly::is_watching() || std::ranges::any_of(gradients, is_a_sample)) {
      run_rule_with_care(node, pass);
    } else {
      node.backward(pass);
    }
    if (!options_.retain_graph && node.visitors == 1) node.release();
  }

  // A rule may run a walk of its own or draw random numbers again, so it runs inside the vmaps of
  // its gradients, as its op did.
  TG_NOINLINE void run_rule_with_care(Node& node, Backward& pass) {
    Levels levels = active_levels;
    for (const Tensor& gradient : pass.grads()) {
      for (const Level& level : gradient ? levels_of(gradient.view()) : Levels()) {
        if (!std::ranges::count(levels, level)) levels.push_back(level);
      }
    }
    for (Level& level : levels) {
      if (!node.outputs[0].is_batched_at(level) && level.randomness == Level::Randomness::Error)
        level.randomness = Level::Randomness::Same;
    }
    std::ranges::sort(levels, {}, &Level::id);
    struct Scope {
      Walk& walk;
      ~Scope() {
        active_levels = *std::exchange(walk.outer_levels_, {});
        walk.has_left_a_level = false;
      }
    } scope{*this};
    has_left_a_level = levels.size() > active_levels.size();
    outer_levels_ = std::exchange(active_levels, levels);
    if (anomaly::is_watching())
      pass.health =
          std::max(anomaly::health_of(pass.grads()), anomaly::health_of(node.saved_values()));
    const anomaly::Pause pause;
    node.backward(pass);
  }

  void require_intact(const Node& node) const {
    if (!node.released) return;
    fail(Fault::Runtime, op_, ": trying to go backward through the graph a second time, at '",
         node.name(), "'. Pass retain_graph=True to the first call, or detach() what is carried ",
         "over from the step before");
  }

  // Marks the nodes from which a target can be reached, so that no other gradient is computed.
  void find_paths() {
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < targets_.size(); ++i) {
      target_positions_.emplace(targets_[i].node(), i);
      oldest = std::min(oldest, targets_[i].node()->sequence);
    }
    std::vector<Node*> nodes;
    const auto discover = [&](GraphNode* found_node) {
      Node* node = static_cast<Node*>(found_node);
      if (!node || node->sequence < oldest) return;
      if (leads_to_target_.emplace(node, target_positions_.contains(node)).second)
        nodes.push_back(node);
    };
    for (const Slot& slot : slots_) discover(slot.node.get());
    for (size_t i = 0; i < nodes.size(); ++i) {
      // A released node has lost its edges, and any of them may have led to an older target.
      if (nodes[i]->sequence > oldest && !target_positions_.contains(nodes[i]))
        require_intact(*nodes[i]);
      for (const Edge& edge : nodes[i]->edges) discover(edge.target.get());
    }
    std::ranges::sort(nodes, {}, &Node::sequence);
    for (Node* node : nodes) {
      for (const Edge& edge : node->edges) leads_to_target_[node] |= needs(edge);
    }
  }

  const char* op_;
  BackwardOptions options_;
  GradMode mode_;
  autocast::Pause full_precision_;
  std::optional<Levels> outer_levels_;  // Those of the caller, while a rule runs inside more.
  SmallVector<Slot, 16> slots_;
  SmallVector<size_t, 16> free_slots_;
  SmallVector<std::pair<uint64_t, size_t>, 16> queue_;  // A heap of sequence numbers and slots.

  SmallVector<Edge, 4> targets_;
  std::unordered_multimap<const Node*, size_t> target_positions_;
  std::unordered_map<const Node*, bool> leads_to_target_;
};

Tensor Backward::grad_or_zeros(int output) const {
  if (gradients_[output]) return gradients_[output];
  const Node::Output& expected = node_.outputs[output];
  return gradient_math::filled(expected.shape, expected.dtype, *expected.backend, 0);
}

bool Backward::needs(int input) const { return walk_.needs(node_.edges[input]); }

const Dims& Backward::input_shape(int input) const {
  const Edge& edge = node_.edges[input];
  return edge.node()->outputs[edge.output].shape;
}

void Backward::give(int input, Tensor gradient) {
  if (!gradient || !needs(input)) return;
  if (health) anomaly::check_backward(node_.name(), node_.line.get(), *health, input, gradient);
  walk_.give(node_.edges[input], std::move(gradient));
}

Dims Backward::unexpanded_shape(int input) const {
  const Walk::Shortcut way = walk_.shortcut(node_.edges[input]);
  return permuted(Dims::filled(way.order.size() - way.shape().size(), 1) + way.shape(),
                  inverse_order(way.order));
}

void Backward::give_unexpanded(int input, Tensor gradient) {
  if (!needs(input)) return;
  const auto [edge, order] = walk_.shortcut(node_.edges[input]);
  if (edge == &node_.edges[input]) return give(input, std::move(gradient));
  if (health) anomaly::check_backward(node_.name(), node_.line.get(), *health, input, gradient);
  const int extra = gradient.ndim() - order.size();
  Dims whole_order = identity_order(extra);
  for (int64_t axis : order) whole_order.push_back(extra + axis);
  walk_.give(*edge, gradient_math::permute(gradient, whole_order));
}

bool Backward::is_inside(const Level& level) const { return walk_.is_inside(level); }

std::optional<Level> Backward::level_to_sum(int input, const Tensor& gradient) const {
  return walk_.level_to_sum(node_.edges[input], gradient);
}

Tensor Backward::take_collected(int input) {
  // A total that is given back must not be summed over samples, or blamed on this rule.
  if (walk_.has_left_a_level || health) return {};
  Tensor& total = walk_.collected(node_.edges[input]);
  return !grad_enabled && total && is_exclusive(total) ? std::move(total) : Tensor();
}

Tensor Backward::take_collected_or_zeros(int input) {
  if (Tensor total = take_collected(input)) return total;
  const Edge& edge = node_.edges[input];
  const Node::Output& expected = edge.node()->outputs[edge.output];
  return gradient_math::filled(expected.shape, expected.dtype, *expected.backend, 0);
}

namespace {

// A long kernel lets other threads run, and two of them must not add to one `.grad` at once.
bool is_committing = false;
[[maybe_unused]] const bool fork_handler =
    system::call_in_forked_child([] { is_committing = false; });
struct ExclusiveCommit {
  ExclusiveCommit() {
    wait_while(is_committing);
    is_committing = true;
  }
  ~ExclusiveCommit() { is_committing = false; }
};

bool can_add_in_place(const Tensor& total) {
  return !grad_enabled && !total->node && !total.view().storage->read_only &&
         !looks_expanded(total);
}

// A `.grad` shares memory with nothing, and lies as its tensor does.
Tensor as_own_gradient(Tensor gradient, const Tensor& tensor) {
  const bool fits = is_exclusive(gradient) && !has_hidden_layout(gradient) &&
                    gradient.view().has_strides(tensor.strides());
  return fits ? std::move(gradient) : gradient_math::copy_like(gradient, tensor);
}

using Callbacks = std::vector<std::function<void()>>;
thread_local Callbacks* callbacks_of_outermost = nullptr;

// Gives the callbacks that were asked for during `body`, unless it is inside another pass.
template <class Body>
Callbacks collect_callbacks(const Body& body) {
  Callbacks*& current = callbacks_of_outermost;
  Callbacks callbacks;
  struct Scope {
    Callbacks *&current, *outer;
    ~Scope() { current = outer; }
  } scope{current, current};
  if (!current) current = &callbacks;
  body();
  return callbacks;
}

// Each pair is a tensor and its new gradient. Whatever needs memory comes before the first change.
void store_grads(TensorPairs& gradients) {
  SmallVector<bool, 64> in_place;
  for (auto& [tensor, gradient] : gradients) {
    const Tensor& total = tensor->grad;
    const bool adds =
        total && total.shape() == gradient.shape() && total.dtype() == gradient.dtype();
    if (in_place.emplace_back(adds && can_add_in_place(total))) continue;
    gradient = adds ? gradient_math::add(Tensor(total), gradient)
                    : as_own_gradient(std::move(gradient), tensor);
  }
  if (jit::has_pending_work()) {
    auto replaced = std::make_unique<ReplacedGrads>();
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!in_place[i]) replaced->note(gradients[i].first);
    }
    jit::on_failure(std::move(replaced));
  }
  if (std::ranges::count(in_place, true)) {
    const jit::Transaction transaction;
    for (size_t i = 0; i < gradients.size(); ++i) {
      const auto& [tensor, gradient] = gradients[i];
      if (in_place[i]) gradient_math::add_in_place(Tensor(tensor->grad), gradient);
    }
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!in_place[i]) gradients[i].first->grad = std::move(gradients[i].second);
  }
}

void add_to_grads(Inputs roots, Inputs seeds, BackwardOptions options, Inputs only) {
  Walk walk("backward", only, options);
  walk.run(roots, seeds);
  for (size_t i = 0; i < only.size(); ++i) {
    const auto is_same = [&](const Tensor& other) { return other.is(only[i]); };
    if (walk.found[i] && !retains_grad(only[i]) &&
        std::none_of(only.begin(), only.begin() + i, is_same)) {
      walk.kept.emplace_back(only[i], std::move(walk.found[i]));
    }
  }
  const ExclusiveCommit commit;
  // A seed may itself be some tensor's `.grad`, which is about to change.
  SmallVector<const Storage*, 16> written;
  for (const auto& [tensor, gradient] : walk.kept) {
    if (is_batched(gradient.view())) require_can_hold("backward", tensor, gradient);
    if (tensor->grad) written.push_back(tensor->grad.view().storage.get());
  }
  std::ranges::sort(written);
  for (auto& [tensor, gradient] : walk.kept) {
    if (std::ranges::binary_search(written, gradient.view().storage.get()))
      gradient = gradient_math::copy_like(gradient, tensor);
  }
  store_grads(walk.kept);
}

}  // namespace

void backward(Inputs roots, Inputs seeds, BackwardOptions options, Inputs only) {
  for (const auto& callback : collect_callbacks([&] { add_to_grads(roots, seeds, options, only); }))
    callback();
}

void after_backward(std::function<void()> callback) {
  if (!callbacks_of_outermost) fail(Fault::Runtime, "after_backward: no backward pass is running");
  callbacks_of_outermost->push_back(std::move(callback));
}

bool depends_on_older(Inputs roots, Inputs targets) {
  uint64_t oldest = UINT64_MAX;
  for (const Tensor& target : targets) {
    if (requires_grad(target)) oldest = std::min(oldest, node_of(target)->sequence);
  }
  std::vector<const Node*> waiting;
  for (const Tensor& root : roots) waiting.push_back(node_of(root));
  std::unordered_set<const Node*> seen;
  while (!waiting.empty()) {
    const Node* node = waiting.back();
    waiting.pop_back();
    if (!node || (node->references > 1 && !seen.insert(node).second)) continue;
    if (node->sequence < oldest) return true;
    for (const Edge& edge : node->edges) waiting.push_back(edge.node());
  }
  return false;
}

Tensors gradients_of(Inputs roots, Inputs seeds, Inputs targets, BackwardOptions options) {
  if (targets.empty()) fail(Fault::Value, "grad: there are no inputs to differentiate by");
  Tensors found;
  collect_callbacks([&] {
    Walk walk("grad", targets, options);
    walk.run(roots, seeds);
    found = std::move(walk.found);
  });
  return found;
}

}  // namespace tg
