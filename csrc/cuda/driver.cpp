#include "cuda/driver.h"

#include "system/os.h"

namespace tg::cuda {

SharedLibrary::SharedLibrary(const char* name)
    : path_(host.find(name)), handle_(system::open_library(path_)) {
  if (handle_) return;
  if (name != std::string_view("driver"))
    fail(Fault::Runtime, "cannot load ", system::library_error());
  fail(Fault::Runtime, "NVIDIA's driver is missing (", system::library_error(),
       "). Install version 580 or later; in a container, also pass the GPU in");
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = system::find_symbol(handle_, symbol);
  if (!address) fail(Fault::Runtime, path_, " is too old, as it lacks ", symbol, ". Update it");
  return address;
}

const Driver& driver() {
  static const Driver* functions = nullptr;  // No guarded static: finding a library runs Python.
  if (!functions) functions = new Driver;
  return *functions;
}

void fail_call(CUresult result, const char* call) {
  const char* name = nullptr;
  if (driver().cuGetErrorName(result, &name) != CUDA_SUCCESS) name = "an unknown error";
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? Fault::Memory : Fault::Runtime, "CUDA: ", call,
       " failed with ", name);
}

int start_driver() {
  int version = 0, count = 0;
  TG_DRIVER(cuDriverGetVersion, &version);
  if (version / 1000 < CUDA_VERSION / 1000) {
    fail(Fault::Runtime, "NVIDIA's driver is too old: it runs CUDA ", version / 1000,
         ", and this build needs ", CUDA_VERSION / 1000, ". Install version 580 or later");
  }
  const CUresult started = driver().cuInit(0);
  if (started != CUDA_ERROR_NO_DEVICE) {
    check(started, "cuInit");
    TG_DRIVER(cuDeviceGetCount, &count);
  }
  if (count == 0) {
    fail(Fault::Runtime, "NVIDIA's driver finds no GPU. See nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  system::call_in_forked_child([] { is_forked = true; });
  return count;
}

}  // namespace tg::cuda
