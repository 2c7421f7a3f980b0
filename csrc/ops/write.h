// In-place writes under autograd. A write through a view is recorded on the view's base.
#pragma once

#include "core/tensor.h"

namespace tg::ops {

// Raises if the write would lose data or a gradient. `recorded` says that it joins a graph.
void check_writable(const char* op, const Tensor& destination, bool recorded);

// `written` is the result of an op that wrote into `destination`, which now takes over its history.
void record_write(const Tensor& destination, const Tensor& written);

// `source`, or a copy of it if writing `destination` could change it first.
Tensor apart_from(const Tensor& destination, const Tensor& source);

}  // namespace tg::ops
