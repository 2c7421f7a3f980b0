#include "core/tensor.h"

namespace tg {

TG_NOINLINE void destroy(TensorImpl* tensor) {
  if (tensor->node) tensor->node->forget(*tensor);
  delete tensor;
}

// Deleting a node drops its inputs' nodes. They queue here, so that a long chain needs no stack.
void destroy(GraphNode* node) {
  static GraphNode* waiting = nullptr;
  static bool draining = false;
  node->next_to_destroy = std::exchange(waiting, node);
  if (std::exchange(draining, true)) return;
  while (waiting) delete std::exchange(waiting, waiting->next_to_destroy);
  draining = false;
}

Tensor Tensor::empty(const Dims& shape, DType dtype, Backend& backend) {
  return empty(shape, contiguous_strides(shape), dtype, backend);
}

}  // namespace tg
