#include "core/profile.h"

#include <chrono>
#include <mutex>

#include "core/describe.h"

namespace tg {
namespace {

std::mutex mutex;
std::vector<ProfileEvent> events;

int64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

void start_profile() {
  if (profiling.exchange(true))
    fail(Fault::Runtime, "profile: another profile is recording; end that one first");
}

std::vector<ProfileEvent> stop_profile() {
  const std::lock_guard lock(mutex);
  profiling = false;
  return std::exchange(events, {});
}

void run_and_record(const Instruction& instruction, int worker, const std::function<void()>& run) {
  ProfileEvent event{label_of(instruction.kernel), "", 0, 0, worker, flops_of(instruction),
                     bytes_of(instruction)};
  for (const View* input : instruction.inputs) {
    if (input && !input->is_number())
      event.shapes += join(event.shapes.empty() ? "" : " ", input->shape);
  }
  event.start = now();
  run();
  event.duration = now() - event.start;
  const std::lock_guard lock(mutex);
  if (profiling) events.push_back(std::move(event));
}

}  // namespace tg
