// Running sums and products, and evenly spaced values. Floats are accumulated in double.
#include "cpu/portable/lines.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

constexpr int64_t kChunk = 1024;

template <class Total>
void scan(bool multiplies, const View& x, const View& out) {
  const LoopNest lines = outer_loops(x.shape, 1, {&x, &out});
  const int64_t length = x.shape.back();
  parallel_for(lines.count(), 16 * length + 100, [&](int64_t begin, int64_t end) {
    Total chunk[kChunk];
    for (int64_t line = begin; line < end; ++line) {
      const Block from = line_of(x, lines, 0, line), to = line_of(out, lines, 1, line);
      Total total = multiplies;
      for (int64_t start = 0; start < length; start += kChunk) {
        const int64_t count = std::min(kChunk, length - start);
        copy_block(1, count, from.at(0, start), Block::of(chunk, 0));
        for (Total& value : std::span(chunk, count)) {
          value = total = multiplies ? total * value : total + value;
        }
        copy_block(1, count, Block::of(chunk, 0), to.at(0, start));
      }
    }
  });
}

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
void run(const kernel::Scan& attributes, Views inputs, Views outputs) {
  const bool multiplies = attributes.reducer == kernel::Reducer::Product;
  (is_float(outputs[0]->dtype) ? scan<double> : scan<int64_t>)(multiplies, *inputs[0], *outputs[0]);
}

template <>
void run(const kernel::Arange&, Views inputs, Views outputs) {
  const View &start = *inputs[0], &step = *inputs[1];
  if (is_float(start.dtype) || is_float(step.dtype)) {
    return arange(start.number(), step.number(), *outputs[0]);
  }
  arange(start.integer, step.integer, *outputs[0]);
}

}  // namespace tg::cpu
