// Softmax and cross-entropy, fused.
#pragma once

#include <optional>

#include "core/tensor.h"

namespace tg::ops {

Tensor softmax(const Tensor& x, int64_t axis, std::optional<DType> dtype = {});
Tensor log_softmax(const Tensor& x, int64_t axis, std::optional<DType> dtype = {});

// For logits (n, classes) and integer labels (n). The mean is over the labels that are not ignored,
// and 0 if there are none.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels, int64_t ignore_index,
                     std::string_view reduction);
// scores[i, labels[i]], and 0 where the label is ignored.
Tensor pick_labels(const Tensor& scores, const Tensor& labels, int64_t ignore_index);

}  // namespace tg::ops
