#include "core/submit.h"

#include <thread>

#include "core/batch.h"
#include "core/exit.h"
#include "core/profile.h"
#include "core/transfer.h"

namespace tg {

namespace {

// Returns whether the instruction was replaced by others.
TG_NOINLINE bool is_intercepted(const Instruction& instruction) {
  const Backend* backend = nullptr;
  bool mixes_devices = false;
  for (Views views : {instruction.inputs, instruction.outputs}) {
    for (const View* view : views) {
      if (!view || view->is_number()) continue;
      if (is_batched(*view)) return submit_batched(instruction), true;
      mixes_devices |= backend && backend != view->storage->backend;
      backend = view->storage->backend;
    }
  }
  if (mixes_devices) return submit_across_devices(instruction), true;
  if (observer) observer->see(instruction);
  return false;
}

}  // namespace

void submit(const Instruction& instruction) {
  if (interceptors && is_intercepted(instruction)) [[unlikely]]
    return;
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
  const View* views[] = {&source, &destination};
  submit(
      {kernel::Map{&copy_program(), compute_type(destination.dtype)}, {views, 1}, {views + 1, 1}});
}

void wait_while(const bool& flag) {
  while (flag) {
    if (is_exiting())
      fail(Fault::Runtime, "a daemon thread was still computing this when the program ended");
    without_interpreter_lock([] { std::this_thread::sleep_for(std::chrono::microseconds(50)); });
  }
}

char* address_of(const View& view, bool for_writing) {
  if (is_batched(view)) {
    fail(Fault::Runtime, "vmap: a tensor has other values in each sample, so they cannot be read, ",
         "steer Python or set a shape (as in .item(), `if`, .numpy(), nonzero() or x[mask]); use ",
         "tg.where(), or return the tensor and read it outside");
  }
  if (before_reading && view.storage) [[unlikely]]
    before_reading(*view.storage);
  if (view.storage && deferrer) deferrer->synchronize(*view.storage, for_writing);
  if (view.storage) give_memory(*view.storage);
  return view.data();
}

char* host_data(const View& view, bool for_writing) {
  if (view.storage && !view.storage->backend->capabilities.has_host_memory) {
    fail(Fault::Type, "the tensor is on ", view.storage->backend->device(),
         ", and this needs host memory; call .cpu() first");
  }
  return address_of(view, for_writing);
}

}  // namespace tg
