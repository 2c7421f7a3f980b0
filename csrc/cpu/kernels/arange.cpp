// Evenly spaced values, computed in int64 or double.
#include "cpu/block.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

constexpr int64_t kChunk = 1024;

template <class T>
void arange(T start, T step, const View& out) {
  const int64_t length = out.numel();
  parallel_for(ceil_div(length, kChunk), 4 * kChunk, [&](int64_t begin, int64_t end) {
    T chunk[kChunk];
    for (int64_t first = begin * kChunk; first < end * kChunk; first += kChunk) {
      const int64_t count = std::min(kChunk, length - first);
      for (int64_t i = 0; i < count; ++i) chunk[i] = start + step * T(first + i);
      convert(count, chunk, kDTypeOf<T>, out.data() + first * size_of(out.dtype), out.dtype);
    }
  });
}

}  // namespace

template <>
void run(const kernel::Arange&, Views inputs, Views outputs) {
  const View &start = *inputs[0], &step = *inputs[1];
  if (is_float(start.dtype) || is_float(step.dtype)) {
    return arange(start.number(), step.number(), *outputs[0]);
  }
  arange(start.integer, step.integer, *outputs[0]);
}

}  // namespace tg::cpu
