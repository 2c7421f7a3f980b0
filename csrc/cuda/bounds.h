// What the host knows of the int64 values in a GPU's memory.
//
// A bad index raises at its own op, before anything is written, as on the CPU. Reading each index
// back would make every step wait for the GPU. So bounds are noted at an upload, carried through
// the ops that make indices, and measured on the GPU only where they are unknown or too wide.
#pragma once

#include <map>

#include "core/instruction.h"
#include "cuda/transfers.h"

namespace tg::cuda {

class KnownBounds {
 public:
  KnownBounds(Gpu& gpu, Transfers& transfers) : gpu_(gpu), transfers_(transfers) {}

  // Every write and release must be told of, by one of these.
  void forget(const char* start, int64_t bytes);
  void forget(const Array& array);
  void note_upload(const char* device_memory, const char* host_memory, int64_t bytes);
  void note_results(const Kernel& kernel, Arrays inputs, Arrays outputs);

  bool empty() const { return regions_.empty(); }

  // A value of the view that the limits do not allow, if there is one.
  std::optional<int64_t> find_offender(const View& index, const IndexLimits& limits);

 private:
  struct Region {
    const char* end;
    Bounds bounds;
  };
  std::optional<Bounds> find(const Array& array) const;
  std::optional<Bounds> of_result(const Kernel& kernel, Arrays inputs, const Array& result) const;
  std::optional<Bounds> of_program(const Program& program, Arrays inputs) const;
  void note(const Array& dense, Bounds bounds);
  Bounds measure(const Array& array, const IndexLimits& limits);

  Gpu& gpu_;
  Transfers& transfers_;
  std::map<const char*, Region> regions_;  // By their start. They never overlap.
};

}  // namespace tg::cuda
