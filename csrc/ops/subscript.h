// `x[...]`, for reading and assigning.
#pragma once

#include "core/tensor.h"

namespace tg::ops {

struct Subscript {
  enum Kind { Integer, Slice, NewAxis, Ellipsis, Array } kind;
  // A slice's bounds as Python gives them: an open end is the largest or the smallest integer.
  int64_t start = 0, stop = 0, step = 1;
  Tensor array = {};  // Integers, or a bool mask.
};

Tensor get_item(const Tensor& x, List<Subscript> subscripts);
void set_item(const Tensor& x, List<Subscript> subscripts, const Operand& value, bool adds = false);

}  // namespace tg::ops
