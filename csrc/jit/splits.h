// The ways in which a kernel's work falls into independent parts along one axis.
#pragma once

#include "core/small_vector.h"
#include "jit/graph.h"

namespace tg::jit {

// For each input and then each output: an axis, Access::kShared or Access::kPartial.
using Split = SmallVector<int, 12>;

// The best first. Running the kernel on each part gives the same as running it on the whole.
std::vector<Split> splits_of(const Node& node);

}  // namespace tg::jit
