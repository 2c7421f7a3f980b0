// The seam below autograd: all computing goes through `submit`, all reading through `host_data`.
#pragma once

#include "core/instruction.h"
#include "core/tensor.h"

namespace tg {

// Advances the outputs' versions, gives them memory and runs the instruction on their backend.
void submit(const Instruction& instruction);

// Lets a call of `submit` list tensors, null tensors and views together.
struct ViewArgument {
  ViewArgument(const View& view) : view(&view) {}
  ViewArgument(const Tensor& tensor) : view(tensor ? &tensor.view() : nullptr) {}
  const View* view;
};
void submit(const Kernel& kernel, List<ViewArgument> inputs, List<ViewArgument> outputs);

// Broadcasts and converts. The views must not overlap.
void submit_copy(const View& source, const View& destination);

inline void give_memory(Storage& storage) {
  if (!storage.data) storage.data = storage.backend->allocate(storage.bytes);
}

// The first element, for the host to read or write.
char* host_data(const View& view);

}  // namespace tg
