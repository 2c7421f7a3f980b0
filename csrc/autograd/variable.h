// Changing what autograd knows about a tensor.
#pragma once

#include "autograd/node.h"

namespace tg {

bool is_leaf(const Tensor& tensor);
void set_requires_grad(const Tensor& tensor, bool required);
void retain_grad(const Tensor& tensor);
bool retains_grad(const Tensor& tensor);
void set_grad(const Tensor& tensor, Tensor gradient);
std::shared_ptr<Hook> add_hook(const Tensor& tensor, Hook hook);

// Raises if `value` belongs to a vmap that began after the tensor was made.
void require_can_hold(const char* op, const Tensor& tensor, const Tensor& value);

Tensor detach(const Tensor& tensor);
void detach_in_place(const Tensor& tensor);
// `tensor.data = source`
void set_data(const Tensor& tensor, const Tensor& source);

// Replaces the history of `tensor`; `.grad` goes on being collected if it was.
void set_history(const Tensor& tensor, Edge edge);
// Notes that `view` was taken of `source`.
void track_view(const Tensor& view, const Tensor& source);
// The tensor of which this is still a view; null if none.
const Tensor& base_of(const Tensor& tensor);

}  // namespace tg
