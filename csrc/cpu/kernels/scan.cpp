// Running sums and products. Floats are accumulated in double.
#include "cpu/kernels/simd.h"
#include "cpu/lines.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

constexpr int64_t kChunk = 1024, kTogether = 2;

// A few lines that run along memory. They take turns, so that no step waits for the one before it.
template <int kLines, class Total, class Combine>
void scan_lines(Total identity, Combine combine, const Block& from, const Block& to,
                int64_t length) {
  const auto is_plain = [](const Block& block) {
    return block.dtype == kDTypeOf<Total> && block.column_stride == 1;
  };
  constexpr int64_t kSpan = kChunk / 2 + 8;  // Not a power of two, for the cache's sake.
  alignas(64) Total chunk[kLines * kSpan];
  const Block staged = Block::of(chunk, kSpan);
  Total totals[kLines];
  std::fill_n(totals, kLines, identity);
  for (int64_t start = 0; start < length; start += kSpan) {
    const int64_t count = std::min(kSpan, length - start);
    if (!is_plain(from)) copy_block(kLines, count, from.at(0, start), staged);
    const Block in = is_plain(from) ? from.at(0, start) : staged;
    const Block out = is_plain(to) ? to.at(0, start) : staged;
    TG_UNROLL(4)
    for (int64_t i = 0; i < count; ++i) {
      unrolled<kLines>([&](int line) TG_LAMBDA {
        totals[line] =
            combine(totals[line], reinterpret_cast<Total*>(in.data)[line * in.row_stride + i]);
      });
      unrolled<kLines>([&](int line) TG_LAMBDA {
        reinterpret_cast<Total*>(out.data)[line * out.row_stride + i] = totals[line];
      });
    }
    if (!is_plain(to)) copy_block(kLines, count, staged, to.at(0, start));
  }
}

// Many lines side by side, with vectors across them.
template <class Total, class Combine>
void scan_band(Total identity, Combine combine, const Lines::Band& band, int64_t length) {
  const int64_t width = band.height, most = 2 * kChunk / width;
  const Block from = band[0], to = band[1];
  alignas(64) Total tile[2 * kChunk], totals[kChunk];
  std::fill_n(totals, width, identity);
  for (int64_t start = 0; start < length; start += most) {
    const int64_t count = std::min(most, length - start);
    copy_block(width, count, from.at(0, start), Block::of(tile, 1, width));
    for (int64_t step = 0; step < count; ++step) {
      Total* values = tile + step * width;
      for (int64_t i = 0; i < width; ++i) values[i] = totals[i] = combine(totals[i], values[i]);
    }
    copy_block(width, count, Block::of(tile, 1, width), to.at(0, start));
  }
}

template <class Total, class Combine>
void scan(Total identity, Combine combine, const View& x, const View& out) {
  const Lines lines{&x, &out};
  const int64_t length = x.shape.back();
  const bool lie_side_by_side = lines.spacing(0) == 1 && lines.spacing(1) == 1;
  if (lines.neighbours() >= 8 &&
      (length < 32 || x.strides.back() != 1 || out.strides.back() != 1)) {
    const int64_t bands = ceil_div(lines.neighbours(), lie_side_by_side ? 256 : 32);
    return lines.for_bands(
        round_up(ceil_div(lines.neighbours(), bands), 16), 2 * length,
        [&](const Lines::Band& band) { scan_band(identity, combine, band, length); });
  }
  lines.for_bands(kTogether, 4 * length, [&](const Lines::Band& band) {
    if (band.height == kTogether)
      return scan_lines<kTogether>(identity, combine, band[0], band[1], length);
    for (int64_t row = 0; row < band.height; ++row)
      scan_lines<1>(identity, combine, band[0].at(row, 0), band[1].at(row, 0), length);
  });
}

template <class Total>
void scan_as(kernel::Reducer reducer, const View& x, const View& out) {
  if (reducer == kernel::Reducer::Product) return scan(Total(1), std::multiplies(), x, out);
  scan(Total(0), std::plus(), x, out);
}

}  // namespace

template <>
void run(const kernel::Scan& attributes, Views inputs, Views outputs) {
  const View &x = *inputs[0], &out = *outputs[0];
  if (out.numel() == 0) return;
  (is_float(out.dtype) ? scan_as<double> : scan_as<int64_t>)(attributes.reducer, x, out);
}

}  // namespace tg::cpu
