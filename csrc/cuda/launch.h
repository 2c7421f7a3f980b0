// Launches the kernels of kernels/, and compiles each on its first use.
#pragma once

#include "core/loop_nest.h"
#include "cuda/gpu.h"
#include "cuda/print.h"

namespace tg::cuda {

inline constexpr int kThreads = 256;  // As in kernels/common.cuh.
constexpr int64_t blocks_for(int64_t threads) { return ceil_div(threads, kThreads); }

// A loop nest with room for `depth` loops. Few depths are used, so that few kernels are compiled.
struct Nest {
  const LoopNest& loops;
  int depth = depth_for(loops.depth());

  static int depth_for(int depth) { return depth <= 3 ? 3 : kMaxDims; }
};

// The fields of a kernel's struct, in order.
class Arguments {
 public:
  template <class... Fields>
  explicit Arguments(const Fields&... fields) {
    add(fields...);
  }
  template <class... Fields>
  void add(const Fields&... fields) {
    (put(fields), ...);
  }
  std::span<const int64_t> words() const { return {words_.data(), words_.size()}; }

 private:
  void put(std::integral auto number) { words_.push_back(int64_t(number)); }
  void put(double number) { put(std::bit_cast<int64_t>(number)); }
  void put(const char* address) { put(reinterpret_cast<int64_t>(address)); }
  void put(const Array& array) { add(array.value().fixed, array.value().moving); }
  void put(const Arguments& other) { words_.append(other.words()); }
  void put(std::span<const int64_t> words) { words_.append(words); }
  void put(Arrays arrays) {
    for (const Array& array : arrays) put(array);
  }
  void put(const Nest& nest);

  SmallVector<int64_t, 160> words_;
};

struct KernelName {
  const char* file;  // In kernels/, without ".cuh".
  std::string type;
  const Program* program = nullptr;  // What `Printed` stands for in the type.
  int threads = kThreads;

  std::string key() const { return program ? type + fingerprint(*program) : type; }
};

void launch(Gpu& gpu, const KernelName& name, int64_t blocks, const Arguments& arguments);

// Loops over `axes` of `shape`, from the outermost, for arrays that broadcast to it.
LoopNest loops_over(const Dims& shape, const Dims& axes, Arrays arrays);

}  // namespace tg::cuda
