// Autocast converts an op's arguments on their way in from Python, so the ops know nothing of it.
#pragma once

#include <string_view>

#include "autograd/autocast.h"
#include "core/tensor.h"

namespace tg::python {

enum class Precision { AsGiven, Half, Single };

// In which precision autocast runs the op of this name.
Precision precision_of(std::string_view op);

// What an op of that precision gets for an argument, on this thread.
Tensor autocasted(Precision precision, const Tensor& argument);
// For `@`, and for the products inside einsum and tensordot, whose other steps keep their
// precision.
Tensor autocast_matmul(const Tensor& a, const Tensor& b);

}  // namespace tg::python
