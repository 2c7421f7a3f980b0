// What a device provides.
#pragma once

#include <cstdint>
#include <functional>

#include "core/device.h"
#include "core/instruction.h"

namespace tg {

class PlanRunner;

// What the layers above may ask of a backend, in place of asking which one it is.
struct Capabilities {
  bool has_host_memory;  // The CPU can address it.
  bool works_in_cache;   // Cutting work into pieces that fit a cache pays. Else few launches do.
  bool shares_heads;     // Attention is as quick with any batch axes, and sums over shared heads.
  bool replays_plans;    // See PlanRunner::make_replay.
  double plan_flops;     // How long a jit plan may grow. Ctrl-C waits for one.
};

// A device's memory, and running one instruction at a time.
class Backend {
 public:
  constexpr explicit Backend(Capabilities capabilities) : capabilities(capabilities) {}
  const Capabilities capabilities;
  virtual Device device() const = 0;

  virtual char* allocate(int64_t bytes) = 0;
  virtual void release(char* memory, int64_t bytes) = 0;
  // The host's memory may be reused as soon as this returns.
  virtual void upload(char* device_memory, const char* host, int64_t bytes) = 0;
  // Waits for all earlier work. Other Python threads may run meanwhile.
  virtual void download(char* host, const char* device_memory, int64_t bytes) = 0;

  // A fused op whose kernel is missing here runs its decomposition.
  virtual bool runs(const Kernel& kernel, DType dtype) const = 0;
  // Every view already has its memory.
  virtual void run(const Instruction& instruction) = 0;

  // Whether the limits allow every value of an int64 view that has been computed.
  virtual bool holds_only(const View& index, const IndexLimits& limits) = 0;

  virtual PlanRunner& plan_runner() = 0;

 protected:
  ~Backend() = default;
};

Backend& cpu_backend();
// Loads it on first use, or raises an error that says what is missing. -1 is the current GPU.
Backend& cuda_backend(int index);

// Lets other Python threads run meanwhile.
void without_interpreter_lock(const std::function<void()>& body);

inline Backend& backend_of(Device device) {
  if (device.type == Device::Type::Cpu) return cpu_backend();
  Backend& gpu = cuda_backend(device.index);
  static const Interceptor devices_may_mix;
  return gpu;
}

}  // namespace tg
