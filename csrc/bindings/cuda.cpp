// Loads the CUDA library on first use, and gives tg.cuda what it needs.
#include <pybind11/stl.h>

#include "bindings/bind.h"
#include "bindings/errors.h"
#include "core/profile.h"
#include "core/shared_library.h"
#include "cuda/library.h"
#include "jit/queue.h"

namespace tg {
namespace python {
namespace {

constexpr const char* kLibraryFile = "libtg_cuda.so";

cuda::Settings settings;
cuda::Library library{};
thread_local int current_gpu = 0;

std::string find_part(const char* name) {
  try {
    return py::module_::import("tinygrad_like.cuda._parts").attr("find")(name).cast<std::string>();
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_RuntimeError)) throw;
    fail(Fault::Runtime, py::str(error.value()).cast<std::string>());
  }
}

bool is_built() { return is_installed(kLibraryFile); }

void load_library() {
  if (library.device_count > 0) return;
  if (!is_built()) {
    fail(Fault::Runtime,
         "this build of tinygrad_like has no CUDA backend. To add it, run TG_CUDA=1 pip install "
         "\".[cuda]\" in the checkout");
  }
  void* open = load_entry(kLibraryFile, "tg_open_cuda_library", "the CUDA backend");
  library = reinterpret_cast<cuda::OpenLibrary>(open)(
      {&settings, &profiling, without_interpreter_lock, find_part});
}

int count_gpus() {
  try {
    load_library();
  } catch (const Error&) {
    return 0;  // Asking for the device tells why.
  }
  return library.device_count;
}

cuda::GpuBackend& gpu_at(int index) {
  const int chosen = index < 0 ? current_gpu : index;
  try {
    load_library();
    if (chosen >= library.device_count)
      fail(Fault::Runtime, "the last GPU is cuda:", library.device_count - 1);
    return library.backend(chosen);
  } catch (const Error& error) {
    fail(error.fault, "cannot use device '", Device{Device::Type::Cuda, index}, "': ", error.what(),
         ". Or use 'cpu', and choose with tg.cuda.is_available()");
  }
}

}  // namespace

void bind_cuda(py::module_& module) {
  module.def("cuda_is_built", is_built, "Whether this build has the CUDA backend.");
  module.def("cuda_device_count", count_gpus, "How many GPUs can be used.");
  module.def(
      "cuda_current_device", [] { return gpu_at(-1).device().index; },
      "The GPU that 'cuda' means on this thread.");
  module.def(
      "cuda_set_device",
      [](int index) { return std::exchange(current_gpu, gpu_at(index).device().index); },
      py::arg("index"),
      "Sets the GPU that 'cuda' means on this thread, and returns the one before.");
  module.def(
      "cuda_name", [](int index) { return gpu_at(index).name(); }, py::arg("index"),
      "A GPU's name. Here and below, -1 is the current one.");
  module.def(
      "cuda_statistics", [](int index) { return gpu_at(index).statistics(); }, py::arg("index"),
      "A GPU's properties, its memory in bytes, and counts of its work.");
  module.def(
      "cuda_reset_peak", [](int index) { gpu_at(index).reset_peak(); }, py::arg("index"),
      "Forgets a GPU's peak of allocated memory.");
  module.def(
      "cuda_empty_cache", [](int index) { gpu_at(index).empty_cache(); }, py::arg("index"),
      "Gives a GPU's cached memory back to the driver.");
  module.def(
      "cuda_synchronize", [](int index) { jit::run_own_queue(), gpu_at(index).synchronize(); },
      py::arg("index"), "Waits for all work on a GPU.");
  module.def(
      "cuda_configure",
      [](bool matmul_tf32, bool convolution_tf32, bool deterministic) {
        jit::run_own_queue();  // What was queued keeps the precision that it was asked for with.
        settings = {matmul_tf32, convolution_tf32, deterministic};
      },
      py::arg("matmul_tf32"), py::arg("convolution_tf32"), py::arg("deterministic"),
      "Sets what cuBLASLt and cuDNN may choose.");
}

}  // namespace python

Backend& cuda_backend(int index) { return python::gpu_at(index); }

}  // namespace tg
