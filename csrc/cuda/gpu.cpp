#include "cuda/gpu.h"

namespace tg::cuda {
namespace {

constexpr int64_t kPartLeftForCode = 32;  // Of the GPU's memory.

void refuse_if_forked() {
  if (!is_forked) return;
  fail(Fault::Runtime,
       "CUDA cannot be used in a process that was forked after it started. Keep the child's "
       "tensors on the CPU, or start it with multiprocessing's 'spawn'");
}

}  // namespace

Gpu::Gpu(int index) : index(index) {
  refuse_if_forked();
  TG_DRIVER(cuDeviceGet, &device, index);
  architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                 attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  // The primary context is the one that cuBLASLt and cuDNN work in.
  TG_DRIVER(cuDevicePrimaryCtxRetain, &context_, device);
  make_current();
  TG_DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  total_bytes = memory_info().second;
}

void Gpu::make_current() const {
  refuse_if_forked();
  TG_DRIVER(cuCtxSetCurrent, context_);
}

int Gpu::attribute(CUdevice_attribute which) const {
  int value = 0;
  TG_DRIVER(cuDeviceGetAttribute, &value, which, device);
  return value;
}

std::pair<int64_t, int64_t> Gpu::memory_info() const {
  size_t free = 0, total = 0;
  TG_DRIVER(cuMemGetInfo, &free, &total);
  return {free, total};
}

char* Gpu::allocate(int64_t bytes) {
  if (bytes <= total_bytes) {
    if (char* memory = allocator.allocate(bytes)) return memory;
    empty_cache();
    if (char* memory = allocator.allocate(bytes)) return memory;
  }
  const auto mebibytes = [](int64_t count) { return ceil_div(count, 1 << 20); };
  fail(Fault::Memory, "cuda:", index, " is out of memory: asked for ", mebibytes(bytes),
       " MiB, while tensors hold ", mebibytes(allocator.live), " of its ", mebibytes(total_bytes),
       " MiB. Use a smaller batch, or drop tensors that you no longer need");
}

void Gpu::empty_cache() {
  drop_arena();
  synchronize();
  allocator.empty_cache();
}

void Gpu::make_room_for_code() {
  if (mode_ == Mode::Capturing || allocator.cached == 0) return;
  const auto [free, total] = memory_info();
  if (free >= total / kPartLeftForCode) return;
  synchronize();
  allocator.empty_cache();
}

char* Gpu::scratch_bytes(int64_t bytes) {
  if (mode_ == Mode::Running) {
    char* memory = allocate(bytes);
    return scratch_blocks_.emplace_back(memory, bytes).first;
  }
  const int64_t offset = arena_used_;
  arena_used_ += round_up(std::max<int64_t>(bytes, 1), 256);
  arena_needed_ = std::max(arena_needed_, arena_used_);
  if (mode_ == Mode::Capturing && arena_used_ > arena_capacity_)
    fail(Fault::Runtime, "CUDA: a graph needs more memory than its rehearsal did");
  // In a rehearsal the address may lie beyond the arena, but nothing reads it.
  return reinterpret_cast<char*>(reinterpret_cast<intptr_t>(arena_) + offset);
}

Array Gpu::scratch(const Dims& shape, DType dtype) {
  return scratch(shape, contiguous_strides(shape), dtype);
}

Array Gpu::scratch(const Dims& shape, const Dims& strides, DType dtype) {
  const char* memory = scratch_bytes(checked_numel(shape) * size_of(dtype));
  return {{{}, {}, dtype, shape, strides}, Array::Memory, {reinterpret_cast<int64_t>(memory)}};
}

void Gpu::start_rehearsal() {
  grow_arena(256);
  arena_needed_ = 0;
  mode_ = Mode::Rehearsing;
}

void Gpu::start_capture() {
  grow_arena(arena_needed_);
  make_room_for_code();
  mode_ = Mode::Capturing;
}

void Gpu::grow_arena(int64_t bytes) {
  if (bytes <= arena_capacity_) return;
  drop_arena();
  arena_ = allocate(bytes);
  arena_capacity_ = allocator.size_class(bytes);
}

void Gpu::drop_arena() {
  if (!arena_) return;
  allocator.release(std::exchange(arena_, nullptr), std::exchange(arena_capacity_, 0));
  ++arena_version_;
}

ScratchScope::~ScratchScope() {
  gpu_.arena_used_ = arena_used_;
  for (auto& blocks = gpu_.scratch_blocks_; blocks.size() > blocks_; blocks.pop_back())
    gpu_.allocator.release(blocks.back().first, blocks.back().second);
}

}  // namespace tg::cuda
