#include "core/submit.h"

#include <thread>

#include "core/profile.h"

namespace tg {

void submit(const Instruction& instruction) {
  Backend* backend = nullptr;
  for (const View* output : instruction.outputs) {
    if (!output) continue;
    ++output->storage->version;
    backend = output->storage->backend;
  }
  if (!backend || (deferrer && deferrer->defer(instruction))) return;
  for (const View* input : instruction.inputs) {
    if (input && input->storage) give_memory(*input->storage);
  }
  for (const View* output : instruction.outputs) {
    if (output) give_memory(*output->storage);
  }
  profiled(instruction, 0, [&] { backend->run(instruction); });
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

void wait_while(const bool& flag) {
  while (flag)
    cpu_backend().prepare(true, [] { std::this_thread::sleep_for(std::chrono::microseconds(50)); });
}

char* host_data(const View& view, bool for_writing) {
  if (view.storage && deferrer) deferrer->settle(*view.storage, for_writing);
  if (view.storage) give_memory(*view.storage);
  return view.data();
}

}  // namespace tg
