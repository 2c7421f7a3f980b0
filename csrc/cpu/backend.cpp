#include "cpu/backend.h"

#include <cstdlib>

#include "core/backend.h"
#include "core/plan_runner.h"
#include "core/shared_library.h"
#include "core/small_vector.h"
#include "core/working_space.h"
#include "cpu/allocator.h"
#include "cpu/kernel_library.h"
#include "system/os.h"
#include "system/processor.h"

namespace tg {
namespace cpu {
namespace {

std::string loaded_isa;
KernelLibrary library;
InterpreterLock interpreter_lock;

// A kernel is long when one of its views lies in a storage of at least this many bytes.
constexpr int64_t kLongKernelBytes = 256 << 10;

bool is_long(Views views) {
  for (const View* view : views) {
    if (view && view->storage && view->storage->bytes >= kLongKernelBytes &&
        view->numel() * size_of(view->dtype) >= kLongKernelBytes) {
      return true;
    }
  }
  return false;
}

template <class Body>
void without_lock(const Body& body) {
  void* token = interpreter_lock.release();
  std::exception_ptr error;
  try {
    body();
  } catch (...) {
    error = std::current_exception();
  }
  interpreter_lock.acquire(token);
  if (error) std::rethrow_exception(error);
}

TG_NOINLINE void run_unlocked(const Instruction& instruction) {
  // Another thread may assign a tensor's `.data` meanwhile, so the kernel gets its own views.
  const size_t inputs = instruction.inputs.size(), count = inputs + instruction.outputs.size();
  SmallVector<View, 8> copies(count);
  SmallVector<const View*, 8> views(count);
  for (size_t i = 0; i < count; ++i) {
    const View* view = i < inputs ? instruction.inputs[i] : instruction.outputs[i - inputs];
    if (view) views[i] = &(copies[i] = *view);
  }
  const Views all(views.data(), count);
  without_lock(
      [&] { library.run({instruction.kernel, all.first(inputs), all.subspan(inputs)}, {}); });
}

bool all_within(const int64_t* values, const View& view, int axis, IndexLimits limits) {
  const int64_t count = axis < view.ndim() ? view.shape[axis] : 1,
                stride = axis < view.ndim() ? view.strides[axis] : 0;
  bool valid = true;
  for (int64_t i = 0; i < (stride ? count : 1); ++i) {
    valid &= axis + 1 < view.ndim() ? all_within(values + i * stride, view, axis + 1, limits)
                                    : limits.allow(values[i * stride]);
  }
  return valid;
}

class CpuBackend final : public Backend, PlanRunner {
 public:
  constexpr CpuBackend()
      : Backend({.has_host_memory = true,
                 .works_in_cache = true,
                 .shares_heads = true,
                 .replays_plans = false,
                 .plan_flops = 1e11}) {}
  Device device() const override { return {}; }

  char* allocate(int64_t bytes) override { return cpu::allocate(bytes); }
  void release(char* memory, int64_t bytes) override { cpu::release(memory, bytes); }
  void upload(char* memory, const char* host, int64_t bytes) override {
    std::copy_n(host, bytes, memory);
  }
  void download(char* host, const char* memory, int64_t bytes) override {
    std::copy_n(memory, bytes, host);
  }

  bool runs(const Kernel& kernel, DType dtype) const override {
    return !is_half(dtype) || traits_of(kernel).has(kernel::CpuHalves);
  }
  void run(const Instruction& instruction) override {
    if (is_long(instruction.inputs) || is_long(instruction.outputs)) {
      return run_unlocked(instruction);
    }
    library.run(instruction, {});
  }

  bool holds_only(const View& index, const IndexLimits& limits) override {
    return index.numel() == 0 || all_within(index.data<int64_t>(), index, 0, limits);
  }

  PlanRunner& plan_runner() override { return *this; }
  void prepare(bool is_long, const std::function<void()>& body) override {
    is_long ? without_lock(body) : body();
  }
  void run_prepared(const Instruction& instruction,
                    std::span<const MemoryRange> upcoming) override {
    library.run(instruction, upcoming);
  }
  void for_blocks(int64_t count, int workers,
                  const std::function<void(int64_t, int)>& body) override {
    using Body = std::function<void(int64_t, int)>;
    const Task task = [](const void* context, int64_t block) {
      (*static_cast<const Body*>(context))(block, worker_index);
    };
    run_tasks_on(workers, count, task, &body);
  }
  int num_workers() const override { return num_threads(); }
};

CpuBackend backend;

bool set_up_thread() {
  system::prepare_to_throw();  // Its first exception may be that memory has run out.
  return library.reserve_scratch();
}

}  // namespace

void load_kernels() {
  const std::vector<std::string> isas = system::supported_isas();
  const char* forced = std::getenv("TG_CPU_ISA");
  loaded_isa = forced && *forced ? forced : isas.front();
  if (std::find(isas.begin(), isas.end(), loaded_isa) == isas.end()) {
    std::string choices;
    for (const std::string& choice : isas) choices += " " + choice;
    fail(Fault::Value, "TG_CPU_ISA is '", loaded_isa, "', but this processor runs only:", choices);
  }
  void* open = load_entry("libtg_kernels_" + loaded_isa + ".so", "tg_open_kernel_library",
                          "the CPU kernels");
  library = reinterpret_cast<OpenKernelLibrary>(open)(
      {available_threads, run_tasks, allocate_scratch, release_scratch, system::l2_cache_bytes()});
  set_thread_setup(set_up_thread);
  set_up_thread();
}

const std::string& isa() { return loaded_isa; }

void set_interpreter_lock(InterpreterLock lock) { interpreter_lock = lock; }

}  // namespace cpu

Backend& cpu_backend() { return cpu::backend; }

void without_interpreter_lock(const std::function<void()>& body) { cpu::without_lock(body); }

void reserve_working_space() {
  thread_local bool is_reserved = false;
  if (!is_reserved && !(is_reserved = cpu::set_up_thread()))
    cpu::refuse_working_space(cpu::kScratchStackBytes);
}

}  // namespace tg
