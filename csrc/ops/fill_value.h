// A finite number that is given to fill a float tensor must stay finite. A mask of -1e9 that became
// -inf in float16 would turn a softmax over masked places into NaN.
#pragma once

#include <cmath>

#include "core/error.h"
#include "core/tensor.h"

namespace tg::ops {

inline bool overflows(const Operand& value, DType dtype) {
  if (!value.is_number() || !is_float(dtype) || dtype == DType::Float64) return false;
  // Halfway from the largest value to the next power of two.
  const double limit = dtype == DType::Float16    ? 0x1.ffep15
                       : dtype == DType::BFloat16 ? 0x1.ffp127
                                                  : 0x1.ffffffp127;
  const double size = std::abs(value.view().number());
  return size >= limit && std::isfinite(size);
}

inline void check_fill_value(const char* op, const Operand& value, DType dtype) {
  if (!overflows(value, dtype)) return;
  fail(Fault::Shape, op, ": the value ", value.view().number(), " does not fit ", dtype,
       "; use finfo(dtype).min or .max, or an infinity");
}

}  // namespace tg::ops
