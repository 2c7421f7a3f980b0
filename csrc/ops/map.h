// Running a formula on tensors: promotion, broadcasting and layout.
#pragma once

#include "ops/formula.h"

namespace tg::ops {

// Tensors with dimensions decide the dtype. 0-d tensors, and then numbers, matter only if they are
// of a higher category.
DType promoted_type(Inputs operands);

// An uninitialised result that lies in memory as `model` does.
Tensor empty_like(const Tensor& model, DType dtype);

}  // namespace tg::ops
