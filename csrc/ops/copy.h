// Copies, conversions and reading values back.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace tg::ops {

Tensor clone(const Tensor& x);
Tensor contiguous_copy(const Tensor& x, DType dtype);
// These return x itself when it is already as asked.
Tensor to(const Tensor& x, DType dtype);
Tensor to(const Tensor& x, std::optional<DType> dtype);
Tensor to(const Tensor& x, Backend& backend);
Tensor contiguous(const Tensor& x);
// Contiguous and of this dtype, as most fused kernels want their inputs. Null stays null.
Tensor packed(const Tensor& x, DType dtype);
// A copy of an expanded tensor that looks contiguous, but is filled only when that would show.
Tensor compact_copy(const Tensor& x);
// The elements of an expanded tensor once each, outside any graph: its repeated axes get size 1.
Tensor without_repeats(const Tensor& x);
// Like `to`, for an operand that is only read: an expanded one stays expanded.
Tensor to_operand_type(const Tensor& x, DType dtype);
// A copy with these gapless strides.
Tensor relaid(const Tensor& x, const Dims& strides, DType dtype);

// The float dtype to which these tensors promote. Null ones are skipped.
DType common_float_type(const char* op, Inputs tensors);

// `source` is broadcast and converted. Both return the destination.
Tensor copy_(const Tensor& destination, const Operand& source);
Tensor fill_(const Tensor& destination, const Operand& value);

// `value` in the category of `dtype`. Raises if it is a number that the dtype cannot hold.
Operand as_element(const char* op, const Operand& value, DType dtype);

// The value of a tensor with one element.
View item(const char* op, const Tensor& x);

}  // namespace tg::ops
