// Autocast converts an op's arguments on their way in from Python, so the ops know nothing of it.
#pragma once

#include <string_view>

#include "autograd/autocast.h"
#include "bindings/arguments.h"

namespace tg::python {

enum class Precision { AsGiven, Half, Single };

// In which precision autocast runs the op of this name.
Precision precision_of(std::string_view op);

// What an op of that precision gets for an argument, on this thread.
Tensor autocasted(Precision precision, const Tensor& argument);
// The same for any Python value: a tensor, a list or tuple of them, or anything else.
py::object autocasted(Precision precision, py::handle argument);

}  // namespace tg::python
