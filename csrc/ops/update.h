// Optimizer steps: one traced formula, run in place over a parameter and its state.
#pragma once

#include "ops/formula.h"

namespace tg::ops {

// The program of a formula with these results. Formulas of the same structure share one.
std::shared_ptr<const Program> cached_program(const Formula& formula,
                                              List<Formula::Result> results);

// Gathers the updates of a step, checks them all, and only then changes anything.
class UpdateBatch {
 public:
  // The first output is the parameter. Inputs are tensors of its shape, or numbers.
  void add(const Program& program, Inputs inputs, Inputs outputs);
  void run() const;

 private:
  struct Update {
    const Program* program;
    size_t first;  // Where its inputs and outputs start in `tensors_`.
  };
  SmallVector<Update, 8> updates_;
  SmallVector<Tensor, 64> tensors_;
};

}  // namespace tg::ops
