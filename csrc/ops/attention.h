// Scaled dot-product attention, fused.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace tg::ops {

// The mask is bool, true where a query may see a key, or is added to the scores. A query that sees
// no key gives 0. With `shares_heads`, each head of the keys serves several heads of the queries.
Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const OptionalTensor& mask, double dropout, bool is_causal,
                 std::optional<double> scale, bool shares_heads);

}  // namespace tg::ops
