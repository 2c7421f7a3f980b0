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
  // The program's inputs are `tensors`, then `numbers`, which must outlive the batch. Its first
  // output is the parameter, whose shape all the tensors have.
  void add(const Program& program, Inputs tensors, Inputs numbers, Inputs outputs);
  void run() const;

 private:
  SmallVector<const Program*, 8> programs_;
  SmallVector<const View*, 128> views_;  // Each program's inputs and outputs in turn.
  SmallVector<Tensor, 64> owners_;
};

}  // namespace tg::ops
