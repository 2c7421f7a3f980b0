#include "core/submit.h"

namespace tg {

void submit(const Instruction& instruction) {
  for (const View* input : instruction.inputs) {
    if (input && input->storage) give_memory(*input->storage);  // It may come from `empty`.
  }
  Backend* backend = nullptr;
  for (const View* output : instruction.outputs) {
    if (!output) continue;
    give_memory(*output->storage);
    ++output->storage->version;
    backend = output->storage->backend;
  }
  if (backend) backend->run(instruction);
}

void submit(const Kernel& kernel, List<ViewArgument> inputs, List<ViewArgument> outputs) {
  SmallVector<const View*, 16> views;
  for (const ViewArgument& input : inputs) views.push_back(input.view);
  for (const ViewArgument& output : outputs) views.push_back(output.view);
  const Views all(views.data(), views.size());
  submit({kernel, all.first(inputs.size()), all.subspan(inputs.size())});
}

void submit_copy(const View& source, const View& destination) {
  submit(kernel::Map{&copy_program(), compute_type(destination.dtype)}, {source}, {destination});
}

char* host_data(const View& view) {
  if (view.storage) give_memory(*view.storage);
  return view.data();
}

}  // namespace tg
