// The CUDA backend, one for each GPU, and the library's entry point.
#include "cuda/blas.h"
#include "cuda/compiler.h"
#include "cuda/dnn.h"
#include "cuda/graph.h"

namespace tg {

// Views here never own a storage, so this library never drops the last reference to one.
void destroy(Storage*) { std::abort(); }

namespace cuda {
namespace {

ArrayList arrays_of(Views views) {
  ArrayList arrays;
  for (const View* view : views) arrays.push_back(Array::of(view));
  return arrays;
}

class CudaBackend final : public GpuBackend, PlanRunner {
 public:
  explicit CudaBackend(int index)
      : GpuBackend({.has_host_memory = false,
                    .works_in_cache = false,
                    .shares_heads = false,
                    .replays_plans = true,
                    .plan_flops = 2e13}),
        gpu_(index) {}

  Device device() const override { return {Device::Type::Cuda, gpu_.index}; }

  char* allocate(int64_t bytes) override {
    gpu_.make_current();
    return gpu_.allocate(bytes);
  }
  void release(char* memory, int64_t bytes) override {
    bounds_.forget(memory, bytes);
    gpu_.allocator.release(memory, bytes);
  }
  void upload(char* device_memory, const char* host_memory, int64_t bytes) override {
    gpu_.make_current();
    transfers_.upload(device_memory, host_memory, bytes);
    bounds_.note_upload(device_memory, host_memory, bytes);
  }
  void download(char* host_memory, const char* device_memory, int64_t bytes) override {
    synchronize();
    transfers_.download(host_memory, device_memory, bytes);
  }

  bool runs(const Kernel& kernel, DType dtype) const override {
    return traits_of(kernel).has(is_half(dtype) ? kernel::GpuHalves : kernel::OnGpu);
  }
  void run(const Instruction& instruction) override {
    gpu_.make_current();
    check_indices(instruction);
    run_checked(instruction, true);
  }
  bool holds_only(const View& index, const IndexLimits& limits) override {
    gpu_.make_current();
    return !bounds_.find_offender(index, limits);
  }

  PlanRunner& plan_runner() override { return *this; }
  std::unique_ptr<Replay> make_replay(Schedule&& schedule) override {
    return std::make_unique<GraphReplay>(gpu_, transfers_, bounds_, std::move(schedule));
  }
  // Launching is quick and changes shared state, so it keeps Python's lock.
  void prepare(bool, const std::function<void()>& body) override {
    gpu_.make_current();
    body();
  }
  void run_prepared(const Instruction& instruction, std::span<const MemoryRange>) override {
    run_checked(instruction, false);
  }

  std::string name() const override {
    char text[256] = {};
    TG_DRIVER(cuDeviceGetName, text, sizeof text - 1, gpu_.device);
    return text;
  }
  std::map<std::string, int64_t> statistics() override {
    gpu_.make_current();
    const auto [free, total] = gpu_.memory_info();
    const Allocator& allocator = gpu_.allocator;
    return {{"architecture", gpu_.architecture},
            {"multiprocessors", gpu_.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)},
            {"free", free},
            {"total", total},
            {"allocated", allocator.live - gpu_.arena_bytes()},
            {"reserved", allocator.live + allocator.cached},
            {"peak", allocator.peak},
            {"kernels", gpu_.kernels.size()},
            {"launches", gpu_.counts.launches},
            {"library_calls", gpu_.counts.library_calls},
            {"graph_captures", gpu_.counts.graph_captures},
            {"graph_launches", gpu_.counts.graph_launches},
            {"waits", gpu_.counts.waits}};
  }
  void reset_peak() override { gpu_.allocator.peak = gpu_.allocator.live; }
  void empty_cache() override {
    gpu_.make_current();
    gpu_.empty_cache();
  }
  void synchronize() override {
    gpu_.make_current();
    transfers_.wait();
  }

 private:
  void check_indices(const Instruction& instruction) {
    const auto check = [&](const View& index, const IndexLimits& limits) {
      if (const std::optional<int64_t> offender = bounds_.find_offender(index, limits))
        TG_ASK(instruction.kernel, reject(*offender, limits.end), std::abort());
      return true;
    };
    TG_ASK(instruction.kernel, all_indices(instruction.inputs, instruction.outputs, check), true);
  }

  // A plan's temporaries share one arena, so nothing is noted of what its steps write.
  void run_checked(const Instruction& instruction, bool notes_bounds) {
    const ArrayList inputs = arrays_of(instruction.inputs),
                    outputs = arrays_of(instruction.outputs);
    dispatch(gpu_, instruction.kernel, inputs, outputs);
    if (notes_bounds) {
      bounds_.note_results(instruction.kernel, inputs, outputs);
    } else {
      for (const Array& output : outputs) bounds_.forget(output);
    }
    if (*host.profiling) gpu_.synchronize();
  }

  Gpu gpu_;
  Transfers transfers_{gpu_};
  KnownBounds bounds_{gpu_, transfers_};
};

// They are never destroyed: tensors may outlive anything else.
GpuBackend& backend_at(int index) {
  static auto& backends = *new std::map<int, CudaBackend*>;
  CudaBackend*& backend = backends[index];
  if (!backend) backend = new CudaBackend(index);
  return *backend;
}

}  // namespace

void dispatch(Gpu& gpu, const Kernel& kernel, Arrays inputs, Arrays outputs) {
  const ScratchScope scope(gpu);
  const auto run_kernel = [&]<class Kind>(const Kind& attributes) {
    if constexpr (Kind::kTraits.has(kernel::OnGpu)) return run(gpu, attributes, inputs, outputs);
    fail(Fault::Runtime, Kind::kTraits.name, ": there is no CUDA kernel; call .cpu() first");
  };
  std::visit(run_kernel, kernel);
}

extern "C" TG_EXPORT Library tg_open_cuda_library(const Host& given) {
  host = given;
  const int count = start_driver();
  // All now, because finding one runs Python, which must not happen in the middle of an op.
  load_compiler();
  load_blas();
  load_dnn();
  return {count, backend_at};
}

}  // namespace cuda
}  // namespace tg
