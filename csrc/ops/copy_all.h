// Overwriting many tensors as one step.
#pragma once

#include "core/tensor.h"

namespace tg::ops {

// Gives each destination the values that its source, of the same shape, had before the call. Every
// check and allocation comes before the first write. Records no gradient.
void copy_all_(const char* op, Inputs destinations, Inputs sources);

}  // namespace tg::ops
