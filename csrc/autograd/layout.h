// Hidden layouts: a new tensor that PyTorch would have made contiguous may lie otherwise, for as
// long as nobody can tell. Its axes may be in the order that a kernel prefers, such as channels
// last; or it may still be one expanded value, such as the gradient of a sum. Either way it shares
// its memory with nothing, so it can be moved when the difference would show.
//
// Only these functions touch the flag.
#pragma once

#include "core/tensor.h"

namespace tg {

inline bool has_hidden_layout(const Tensor& x) { return x->hidden_layout; }
inline bool looks_contiguous(const Tensor& x) {
  return x->hidden_layout || x.view().is_contiguous();
}

// For a new result.
inline Tensor hide_layout(Tensor result) {
  result->hidden_layout = !result.view().is_contiguous();
  return result;
}
// For a new result that has the strides of `model`, or its order of axes.
inline void inherit_layout(const Tensor& result, const Tensor& model) {
  result->hidden_layout = model->hidden_layout && !result.view().is_contiguous();
}
// The strides become the user's, as they are.
inline void show_layout(const Tensor& x) { x->hidden_layout = false; }

// A tensor that shares its memory with no other can move to contiguous memory unnoticed.
bool can_move(const Tensor& x);
void move_to_contiguous(const Tensor& x);

// Call it before anything that shows strides or shares memory.
inline void reveal_layout(const Tensor& x) {
  if (x->hidden_layout) move_to_contiguous(x);
}
// Call it before a write: each element then has memory of its own, unless the user expanded it.
inline void reveal_repeats(const Tensor& x) {
  if (x->hidden_layout && x.view().may_repeat_elements()) move_to_contiguous(x);
}
inline bool looks_expanded(const Tensor& x) {
  return !x->hidden_layout && x.view().may_repeat_elements();
}

// Whether nobody else can see this tensor's memory, so that it may be overwritten.
bool is_exclusive(const Tensor& x);

}  // namespace tg
