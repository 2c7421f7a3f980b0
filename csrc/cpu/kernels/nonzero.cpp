// The coordinates of the true elements of a mask.
#include "cpu/kernels/bools.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

constexpr int64_t kChunk = 512, kPart = 2 * kGrain;

// Writes those of the elements from `begin` to `end`, as far as `limit`.
void write_coordinates(const View& mask, int64_t begin, int64_t end, int64_t* out,
                       const int64_t* limit) {
  const int last = mask.ndim() - 1;
  Dims position = mask.shape;
  for (int64_t axis = last, rest = begin; axis >= 0; rest /= mask.shape[axis--]) {
    position[axis] = rest % mask.shape[axis];
  }
  while (begin < end) {
    const int64_t first = position[last];
    const int64_t length = std::min({kChunk, end - begin, mask.shape[last] - first});
    const uint8_t* flags = mask.data<uint8_t>() + begin;
    int64_t columns[kChunk], count = 0;
    TG_UNROLL(4)
    for (int64_t i = 0; i < length; ++i) {
      columns[count] = first + i;
      count += flags[i] != 0;
    }
    if (count * (last + 1) > limit - out) return;  // Another thread has changed the mask.
    for (int axis = 0; axis < last; ++axis) {
      const int64_t coordinate = position[axis];
      for (int64_t i = 0; i < count; ++i) out[i * (last + 1) + axis] = coordinate;
    }
    for (int64_t i = 0; i < count; ++i) out[i * (last + 1) + last] = columns[i];
    out += count * (last + 1), begin += length, position[last] += length;
    for (int axis = last; axis > 0 && position[axis] == mask.shape[axis]; --axis) {
      position[axis] = 0, ++position[axis - 1];
    }
  }
}

}  // namespace

template <>
void run(const kernel::Nonzero&, Views inputs, Views outputs) {
  const View &mask = *inputs[0], &out = *outputs[0];
  if (out.numel() == 0) return;
  const int64_t length = mask.numel(), parts = ceil_div(length, kPart);
  const Scratch<int64_t> starts(parts);
  starts[0] = 0;
  for (int64_t part = 1; part < parts; ++part) {
    const int64_t found = count_true(mask.data<uint8_t>() + (part - 1) * kPart, kPart);
    starts[part] = std::min(starts[part - 1] + found * mask.ndim(), out.numel());
  }
  int64_t* first = out.data<int64_t>();
  parallel_tasks(parts, [&](int64_t part) {
    write_coordinates(mask, part * kPart, std::min((part + 1) * kPart, length),
                      first + starts[part], first + out.numel());
  });
}

}  // namespace tg::cpu
