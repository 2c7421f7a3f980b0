// Joining, repeating, reversing and padding: copies that move elements without changing them.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace tg::ops {

Tensor cat(Inputs parts, int64_t axis);
Tensor stack(Inputs parts, int64_t axis);
Tensor hstack(Inputs parts);
Tensor vstack(Inputs parts);
Tensors broadcast_tensors(Inputs tensors);
Tensors meshgrid(Inputs vectors, std::string_view indexing);

Tensor flip(const Tensor& x, const Dims& axes);
// Without axes, rolls the flattened tensor.
Tensor roll(const Tensor& x, const Dims& shifts, const Dims& axes);
Tensor repeat(const Tensor& x, const Dims& counts);
Tensor tile(const Tensor& x, const Dims& counts);
Tensor repeat_interleave(const Tensor& x, const Operand& counts, std::optional<int64_t> axis);
Tensor diff(const Tensor& x, int64_t order, int64_t axis);

// padding.cpp
// `widths` holds (before, after) for the last axis, then for the one before it, and so on.
Tensor pad(const Tensor& x, const Dims& widths, std::string_view mode,
           const std::optional<Operand>& value);
Tensor tril(const Tensor& x, int64_t offset);
Tensor triu(const Tensor& x, int64_t offset);
Tensor diag(const Tensor& x, int64_t offset);
Tensor diag_embed(const Tensor& x, int64_t offset);

}  // namespace tg::ops
