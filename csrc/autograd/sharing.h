// What may be done to a tensor whose memory nobody else can see.
#pragma once

#include "core/tensor.h"

namespace tg {

// A tensor that shares its memory with no other can move to contiguous memory unnoticed.
bool can_move(const Tensor& tensor);
void move_to_contiguous(const Tensor& tensor);
// Called before anything that shows strides or shares memory.
inline void reveal_layout(const Tensor& tensor) {
  if (tensor->hidden_layout) move_to_contiguous(tensor);
}

// Whether nobody else can see this tensor's memory, so that it may be overwritten.
bool is_exclusive(const Tensor& tensor);

}  // namespace tg
