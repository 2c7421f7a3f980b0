// One layer of an LSTM, fused.
#pragma once

#include "core/tensor.h"

namespace tg::ops {

// x is (steps, batch, features). Gives every step's hidden state, then the last h and the last c.
Tensors lstm(const Tensor& x, const Tensor& h0, const Tensor& c0, const Tensor& input_weight,
             const Tensor& hidden_weight, const OptionalTensor& input_bias,
             const OptionalTensor& hidden_bias);

}  // namespace tg::ops
