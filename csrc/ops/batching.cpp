#include "ops/batching.h"

#include "autograd/apply.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

struct AddBatch {
  static constexpr const char* name = "vmap input";
  Level level;
  bool is_argument;

  Tensor forward(Inputs inputs) const {
    Tensor result(batched(inputs[0].view(), level, is_argument));
    inputs[0]->is_shared = result->is_shared = true;
    return result;
  }
  void backward(Backward& pass) const {
    if (pass.is_inside(level)) {
      fail(Fault::Runtime, "vmap: backward() cannot leave the function from inside it; use ",
           "tg.func.grad inside, or call backward() on vmap's result");
    }
    pass.give(0, remove_batch(pass.grad(), level));
  }
};

struct RemoveBatch {
  static constexpr const char* name = "vmap output";
  Level level;

  Tensor forward(Inputs inputs) const { return Tensor(unbatched(inputs[0].view(), level)); }
  // The walk adds up the samples if they shared the input.
  void backward(Backward& pass) const { pass.give(0, add_batch(pass.grad(), level)); }
};

}  // namespace

Tensor add_batch(const Tensor& x, const Level& level, bool is_argument) {
  if (x.ndim() == 0 || x.size(0) != level.size) {
    fail(Fault::Shape, "vmap: expected ", level.size, " samples along the first dim, got shape ",
         x.shape());
  }
  if (std::ranges::count(levels_of(x.view()), level))
    fail(Fault::Runtime, "vmap: the tensor is already batched by this call");
  reveal_layout(x);
  return apply(AddBatch{level, is_argument}, {x});
}

Tensor remove_batch(const Tensor& x, const Level& level) {
  reveal_layout(x);
  return apply(RemoveBatch{level}, {x});
}

Tensor merge_batch(const Tensor& x, const Level& level, int axis) {
  return flatten(movedim(remove_batch(x, level), {0}, {axis}), axis, axis + 1);
}

}  // namespace tg::ops
