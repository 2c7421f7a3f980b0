// Reductions of terms that would take as much memory as their operands, if made all at once.
#pragma once

#include <functional>

#include "ops/formula.h"

namespace tg::ops {

// `reduce(parts)` reduces some function of the operands over `axes`, and keeps those axes unless it
// reduces them all. This calls it on a piece of the operands at a time, and combines partial
// results with `join`. All operands but numbers and null ones have the shape of the first.
Tensor reduce_in_pieces(Inputs operands, AxisSet axes, const Elementwise& join,
                        const std::function<Tensor(Inputs)>& reduce);

}  // namespace tg::ops
