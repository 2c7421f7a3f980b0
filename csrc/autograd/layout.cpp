#include "autograd/layout.h"

#include "core/batch.h"
#include "core/submit.h"

namespace tg {

bool can_move(const Tensor& tensor) {
  return !tensor->base && !tensor->is_shared && !tensor.view().storage->exported;
}

void move_to_contiguous(const Tensor& tensor) {
  const Tensor moved = tensor.new_empty(tensor.shape());
  const View old = tensor.view();
  submit_copy(old, moved.view());
  // Another thread may have moved it meanwhile.
  if (tensor.view().storage.get() != old.storage.get()) return;
  moved.view().storage->version = tensor.view().storage->version;  // The values have not changed.
  tensor->view = moved.view();
  show_layout(tensor);
}

bool is_exclusive(const Tensor& tensor) {
  if (!tensor.unique() || tensor->node) return false;
  if (tensor->base && tensor->base.unique()) tensor->base = {};
  const View& view = tensor.view();
  const Storage* storage = view.storage.get();
  for (; storage->batch; storage = storage->batch->samples.get()) {
    if (storage->references > 1 || storage->batch->stride != storage->bytes) return false;
  }
  return storage->references - storage->queues == 1 && !storage->exported &&
         view.numel() * size_of(view.dtype) == view.storage->bytes && view.is_dense();
}

}  // namespace tg
