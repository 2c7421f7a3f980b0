// All that the module and the CUDA library know of each other. The library is optional, and is
// loaded on first use.
#pragma once

#include <atomic>
#include <map>
#include <string>

#include "core/backend.h"

namespace tg::cuda {

struct Settings {
  bool matmul_tf32 = false, convolution_tf32 = false;
  bool deterministic = false;  // Of cuDNN's algorithms, use only those that repeat their bits.

  bool operator==(const Settings&) const = default;
};

struct Host {
  const Settings* settings;
  const std::atomic<bool>* profiling;
  // Lets other Python threads run meanwhile.
  void (*wait)(const std::function<void()>& body);
  // The path of "driver", "nvrtc", "cublasLt" or "cudnn", or of the folder "cache".
  std::string (*find)(const char* name);
};

class GpuBackend : public Backend {
 public:
  using Backend::Backend;
  virtual std::string name() const = 0;
  virtual std::map<std::string, int64_t> statistics() = 0;
  virtual void reset_peak() = 0;
  virtual void empty_cache() = 0;
  virtual void synchronize() = 0;

 protected:
  ~GpuBackend() = default;
};

struct Library {
  int device_count;
  GpuBackend& (*backend)(int index);
};

// The library's one symbol. It raises an error that says what is missing, and may be called again.
using OpenLibrary = Library (*)(const Host& host);

}  // namespace tg::cuda
