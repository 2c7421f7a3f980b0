#include "core/transfer.h"

#include "core/batch.h"
#include "core/submit.h"

namespace tg {

void transfer(const View& source, const View& destination) {
  const char* from = address_of(source);
  char* to = address_of(destination, true);
  const int64_t bytes = source.numel() * size_of(source.dtype);
  if (source.storage->backend->capabilities.has_host_memory) {
    destination.storage->backend->upload(to, from, bytes);
  } else {
    source.storage->backend->download(to, from, bytes);
  }
}

View moved_to(const View& view, Backend& backend) {
  if (view.is_number() || view.storage->backend == &backend) return view;
  if (is_batched(view)) {
    const Level level = view.storage->batch->level;
    return batched(moved_to(unbatched(view, level), backend), level);
  }
  Backend& origin = *view.storage->backend;
  if (!origin.capabilities.has_host_memory && !backend.capabilities.has_host_memory)
    return moved_to(moved_to(view, cpu_backend()), backend);
  View source = view;
  if (!view.is_contiguous()) {
    source = Tensor::empty(view.shape, view.dtype, origin).view();
    submit_copy(view, source);
  }
  const View moved = Tensor::empty(view.shape, view.dtype, backend).view();
  transfer(source, moved);
  return moved;
}

void submit_across_devices(const Instruction& instruction) {
  const kernel::Pattern pattern = traits_of(instruction.kernel).pattern;
  const bool takes_indices =
      pattern == kernel::Pattern::Gather || pattern == kernel::Pattern::Scatter;
  Backend* target = nullptr;
  const auto require = [&](Backend* backend) {
    if (target && target != backend) {
      fail(Fault::Runtime, "expected all tensors to be on one device, but got ", target->device(),
           " and ", backend->device(), "; move one of them with .to()");
    }
    target = backend;
  };
  for (size_t i = 0; i < instruction.inputs.size(); ++i) {
    const View* input = instruction.inputs[i];
    if (!input || input->is_number()) continue;
    const bool can_move = input->ndim() == 0 || (takes_indices && i >= kernel::Gather::kIndices);
    if (!can_move || !input->storage->backend->capabilities.has_host_memory)
      require(input->storage->backend);
  }
  for (const View* output : instruction.outputs) {
    if (!output) continue;
    Storage& storage = *output->storage;
    // A new result may have followed an input that is about to move.
    if (target && !storage.data && !storage.queues) storage.backend = target;
    require(storage.backend);
  }
  std::vector<View> moved(instruction.inputs.size());
  SmallVector<const View*, 8> inputs;
  for (const View* input : instruction.inputs)
    inputs.push_back(input ? &(moved[inputs.size()] = moved_to(*input, *target)) : nullptr);
  submit({instruction.kernel, inputs, instruction.outputs});
}

}  // namespace tg
