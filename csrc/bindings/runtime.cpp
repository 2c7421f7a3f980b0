// How kernels run: their threads, memory, instruction set and precision, and their profile.
#include <pybind11/stl.h>

#include "autograd/apply.h"
#include "bindings/bind.h"
#include "bindings/function.h"
#include "core/exit.h"
#include "core/profile.h"
#include "cpu/allocator.h"
#include "cpu/backend.h"
#include "cpu/threads.h"
#include "jit/queue.h"
#include "system/os.h"
#include "system/processor.h"

namespace tg::python {
namespace {

void take_back_lock(void* state) { PyEval_RestoreThread(static_cast<PyThreadState*>(state)); }

bool set_profiling(py::dict record, bool enabled) {
  if (enabled) {
    jit::run_own_queue();
    start_profile();
    record.clear();
    return false;
  }
  try {
    jit::run_own_queue();
  } catch (...) {
    stop_profile();
    throw;
  }
  py::list rows;
  for (const ProfileEvent& e : stop_profile())
    rows.append(py::make_tuple(e.name, e.shapes, e.start, e.duration, e.worker, e.flops, e.bytes));
  record["events"] = rows;
  return true;
}

}  // namespace

void bind_runtime(py::module_& module) {
  cpu::load_kernels();
  cpu::set_interpreter_lock({[]() -> void* { return PyEval_SaveThread(); }, take_back_lock});
  is_exiting = [] { return !Py_IsInitialized(); };

  module.def("get_num_threads", cpu::num_threads, "How many threads a large kernel uses.");
  module.def("set_num_threads", cpu::set_num_threads, py::arg("count"),
             "Sets how many threads a large kernel uses. Results do not depend on it.");
  module.def("cpu_isa", cpu::isa, "The instruction set of the kernels in use.");
  module.def("cpu_isas", system::supported_isas,
             "The instruction sets that this processor runs, best first.");
  module.def("cpu_quota", system::cpu_quota, py::arg("root"), "The cgroup's quota in CPUs, or 0.");
  module.def("default_num_threads", cpu::default_num_threads, py::arg("cpus"), py::arg("root"),
             "The number of CPUs, lowered to the cgroup's quota.");
  module.def("empty_cache", cpu::empty_cache, "Gives cached memory back to the system.");
  module.def(
      "memory_stats",
      [] {
        const cpu::MemoryStats stats = cpu::memory_stats();
        return std::map<std::string, int64_t>{{"live", stats.live},
                                              {"peak", stats.peak},
                                              {"cached", stats.cached},
                                              {"cache_limit", stats.cache_limit}};
      },
      "Bytes that tensors hold, their peak together with large scratch blocks, bytes in the "
      "cache, and the cache's limit.");
  module.def("reset_peak_memory", cpu::reset_peak_memory, "Starts the peak afresh.");
  module.def("fail_allocation", cpu::fail_allocation, py::arg("n"),
             "Makes the n-th next allocation of a tensor, an arena or a large scratch block fail, "
             "for tests; 0 makes none fail. Returns what was left of the last count, so 0 if that "
             "allocation was reached.");
  module.def("set_profiling", set_profiling, py::arg("record"), py::arg("enabled"),
             "Starts or stops timing kernels, and returns the setting before. At the stop, "
             "record['events'] gets (name, shapes, start ns, duration ns, worker, flops, bytes) "
             "for each kernel.");
  module.def(
      "set_decomposed", [](bool enabled) { decompose_fused_ops = enabled; }, py::arg("enabled"),
      "Runs every fused op through its decomposition, for tests.");
}

}  // namespace tg::python
