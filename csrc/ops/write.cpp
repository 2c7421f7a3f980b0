#include "ops/write.h"

#include "autograd/apply.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/index.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

// Some elements of a tensor, by their place in memory. Any chain of views amounts to one.
struct StridedPart {
  static constexpr const char* name = "view";
  static constexpr bool kIsView = true;
  Dims shape, strides;
  int64_t shift;
  Dims whole_strides;

  static StridedPart between(const View& whole, const View& part) {
    return {part.shape, part.strides, part.offset - whole.offset, whole.strides};
  }

  Tensor forward(Inputs inputs) const { return inputs[0].restrided(shape, strides, shift); }

  // Flat zeros for all the memory that the whole reaches, and the window in which the whole lies.
  std::pair<Tensor, StridedPart> blank_memory(const Dims& whole_shape, const Tensor& like) const {
    const auto [lowest, highest] = View{{}, {}, like.dtype(), whole_shape, whole_strides}.reach();
    return {zeros({highest - lowest + 1}, like.dtype(), like.backend()),
            {whole_shape, whole_strides, -lowest, {1}}};
  }

  void backward(Backward& pass) const {
    const auto [memory, whole] = blank_memory(pass.input_shape(0), pass.grad());
    const StridedPart part{shape, strides, shift + whole.shift, {1}};
    const Tensor target = apply(part, {memory});
    if (target.view().may_repeat_elements()) {
      const Tensor positions = apply(part, {arange(memory.numel(), memory.backend())});
      put_(memory, {"view", {0}}, {positions}, pass.grad(), true);
    } else {
      copy_(target, pass.grad());
    }
    pass.give(0, apply(whole, {memory}));
  }
};

// The base after a write: its old self, with new values in a window. The memory is already right.
struct WriteThroughView {
  static constexpr const char* name = "in-place write";
  StridedPart window;

  Tensor forward(Inputs inputs) const { return alias(inputs[0]); }

  void backward(Backward& pass) const {
    Tensor gradient = pass.take_grad();
    if (grad_enabled || !is_exclusive(gradient) || has_hidden_layout(gradient) ||
        !gradient.view().has_strides(window.whole_strides)) {
      const auto [memory, whole] = window.blank_memory(gradient.shape(), gradient);
      gradient = copy_(apply(whole, {memory}), gradient);
    }
    Tensor part = apply(window, {gradient});
    pass.give(1, clone(part));
    if (!pass.needs(0)) return;
    fill_(std::exchange(part, {}), 0);
    pass.give(0, std::move(gradient));
  }
};

}  // namespace

void check_writable(const char* op, const Tensor& destination, bool recorded) {
  if (destination.view().storage->read_only) {
    fail(Fault::Runtime, op,
         ": the tensor shares the memory of a read-only array; write to a clone()");
  }
  reveal_repeats(destination);
  const Tensor& base = base_of(destination);
  if (destination.view().may_repeat_elements() ||
      (recorded && base && base.view().may_repeat_elements())) {
    fail(Fault::Runtime, op, ": several elements of the tensor are the same memory, as after ",
         "expand(); write to a clone()");
  }
  if (!recorded && !(grad_enabled && requires_grad(base))) return;
  if (is_batched(destination.view()) && destination.view().storage->batch->is_argument) {
    fail(Fault::Runtime, op, ": an argument of vmap cannot be changed in place while gradients ",
         "are recorded; write to a clone()");
  }
  const Tensor& owner = base ? base : destination;
  if (requires_grad(owner) && is_leaf(owner)) {
    fail(Fault::Runtime, op, ": ", base ? "a view of " : "",
         "a leaf tensor that requires grad cannot be changed in place; do it under tg.no_grad()");
  }
  if (base && !destination->follows_base) {
    fail(Fault::Runtime, op,
         ": this view was taken under no_grad() or returned by a Function, so it cannot be changed "
         "in place; take the view again here, or write to a clone()");
  }
}

void record_write(const Tensor& destination, const Tensor& written) {
  if (!written->node) return;
  const Tensor base = base_of(destination);
  if (!base) return set_history(destination, edge_of(written));
  if (destination.numel() == 0) return;
  const WriteThroughView write{StridedPart::between(base.view(), destination.view())};
  set_history(base, edge_of(apply(write, {base, written})));
}

Tensor apart_from(const Tensor& destination, const Tensor& source) {
  const bool overlaps = source && overlap_of(destination.view(), source.view()) != Overlap::None;
  return overlaps ? clone(source) : source;
}

}  // namespace tg::ops

void tg::rebuild_view_node(const Tensor& view) {
  const Tensor base = base_of(view);
  if (!base) return;
  if (!view->follows_base && view->node) {
    fail(Fault::Runtime,
         "a Function's output shares memory with a tensor that has since been changed in place; "
         "return a clone() from forward");
  }
  if (!view->follows_base || view.numel() == 0) {
    view->history = base->history;
    return;
  }
  const GradMode mode(true);
  set_history(view, edge_of(apply(ops::StridedPart::between(base.view(), view.view()), {base})));
}
