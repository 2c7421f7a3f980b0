// One GPU: its stream, its memory and its loaded kernels. Used only under Python's lock.
#pragma once

#include "cuda/allocator.h"
#include "cuda/array.h"
#include "cuda/driver.h"

namespace tg::cuda {

class Gpu {
 public:
  explicit Gpu(int index);

  // Every entry from the module starts here.
  void make_current() const;
  void synchronize() const { TG_DRIVER(cuStreamSynchronize, stream); }
  int attribute(CUdevice_attribute which) const;
  // The free bytes and all of them, as the driver counts now.
  std::pair<int64_t, int64_t> memory_info() const;

  // Empties the cache before it gives up, and raises then.
  char* allocate(int64_t bytes);
  void empty_cache();
  // The driver and the libraries allocate for themselves when they load a kernel or build a graph,
  // and cannot ask the cache to give way. So this empties it if the GPU is nearly full.
  void make_room_for_code();

  // Working memory, until the innermost ScratchScope ends. Aligned to 256 bytes.
  char* scratch_bytes(int64_t bytes);
  Array scratch(const Dims& shape, DType dtype);
  Array scratch(const Dims& shape, const Dims& strides, DType dtype);

  // A graph keeps its addresses, so it takes its scratch from an arena that all graphs share. A
  // rehearsal launches nothing: it compiles, chooses algorithms and measures the scratch.
  void start_rehearsal();
  void start_capture();
  void resume_running() { mode_ = Mode::Running; }
  bool is_rehearsing() const { return mode_ == Mode::Rehearsing; }
  // Changes whenever the arena moves, which spoils the graphs made so far.
  int64_t arena_version() const { return arena_version_; }
  int64_t arena_bytes() const { return arena_ ? allocator.size_class(arena_capacity_) : 0; }

  const int index;
  CUdevice device = 0;
  CUstream stream = nullptr;
  int architecture = 0;  // 90 for Hopper.
  int64_t total_bytes = 0;
  Allocator allocator;
  std::unordered_map<std::string, CUfunction> kernels;
  struct {
    int64_t launches = 0, library_calls = 0, graph_captures = 0, graph_launches = 0, waits = 0;
  } counts;

 private:
  friend class ScratchScope;
  enum class Mode { Running, Rehearsing, Capturing };

  void grow_arena(int64_t bytes);
  void drop_arena();

  CUcontext context_ = nullptr;
  Mode mode_ = Mode::Running;
  std::vector<std::pair<char*, int64_t>> scratch_blocks_;
  char* arena_ = nullptr;
  int64_t arena_capacity_ = 0, arena_used_ = 0, arena_needed_ = 0, arena_version_ = 0;
};

class ScratchScope {
 public:
  explicit ScratchScope(Gpu& gpu)
      : gpu_(gpu), blocks_(gpu.scratch_blocks_.size()), arena_used_(gpu.arena_used_) {}
  ScratchScope(const ScratchScope&) = delete;
  ~ScratchScope();

 private:
  Gpu& gpu_;
  size_t blocks_;
  int64_t arena_used_;
};

}  // namespace tg::cuda
