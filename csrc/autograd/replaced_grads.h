// Gives tensors their earlier `.grad` back if the jit's queue fails.
#pragma once

#include "core/tensor.h"
#include "jit/undo.h"

namespace tg {

class ReplacedGrads final : public jit::Undo {
 public:
  // Call it before the tensor's `.grad` is replaced or dropped.
  void note(const Tensor& tensor) {
    // What is yet to be computed would be lost too, and holding it would make the plan store it.
    const auto exists = [](const Tensor& x) { return x && x.view().storage->data; };
    if (exists(tensor))
      earlier_.emplace_back(tensor, exists(tensor->grad) ? tensor->grad : Tensor());
  }

  void run() noexcept override {
    for (const auto& [tensor, grad] : earlier_) tensor->grad = grad;
  }

 private:
  SmallVector<std::pair<Tensor, Tensor>, 32> earlier_;
};

}  // namespace tg
