#include "cpu/kernels/winograd.h"

#include <array>
#include <cmath>

#include "cpu/kernels/gemm.h"

namespace tg::cpu::winograd {
namespace {

using Plan = ConvolutionPlan;
using V = Vec<float>;
template <size_t N>
using Line = std::array<V, N>;
constexpr int64_t kWidth = kPanelWidth<float>;
constexpr int64_t kMostTiles = 96;  // At once: enough to reuse the filters, few enough for L2.

// The three transforms along one axis, each with its transpose, which is its derivative.
constexpr auto from_inputs = [](Line<4> d) TG_LAMBDA {
  return Line<4>{d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
};
constexpr auto to_inputs = [](Line<4> m) TG_LAMBDA {
  return Line<4>{m[0], m[1] - m[2] + m[3], m[1] + m[2] - m[0], -m[3]};
};
constexpr auto from_taps = [](Line<3> w) TG_LAMBDA {
  return Line<4>{w[0], (w[0] + w[2] + w[1]) * 0.5f, (w[0] + w[2] - w[1]) * 0.5f, w[2]};
};
constexpr auto to_taps = [](Line<4> m) TG_LAMBDA {
  return Line<3>{m[0] + (m[1] + m[2]) * 0.5f, (m[1] - m[2]) * 0.5f, m[3] + (m[1] + m[2]) * 0.5f};
};
constexpr auto to_outputs = [](Line<4> m) TG_LAMBDA {
  return Line<2>{m[0] + m[1] + m[2], m[1] - m[2] - m[3]};
};
constexpr auto from_outputs = [](Line<2> y) TG_LAMBDA {
  return Line<4>{y[0], y[0] + y[1], y[0] - y[1], -y[1]};
};

// Transforms a square along both axes. `read` and `write` take positions in row-major order.
template <int kIn, int kOut, class Transform, class Read, class Write>
TG_INLINE void transform(Transform along, const Read& read, const Write& write) {
  Line<kOut> rows[kIn];
  unrolled<kIn>([&](int i) TG_LAMBDA {
    Line<kIn> row;
    unrolled<kIn>([&](int j) TG_LAMBDA { row[j] = read(i * kIn + j); });
    rows[i] = along(row);
  });
  unrolled<kOut>([&](int j) TG_LAMBDA {
    Line<kIn> column;
    unrolled<kIn>([&](int i) TG_LAMBDA { column[i] = rows[i][j]; });
    const Line<kOut> result = along(column);
    unrolled<kOut>([&](int i) TG_LAMBDA { write(i * kOut + j, result[i]); });
  });
}

// Any infinity or NaN makes the total NaN.
struct FiniteCheck {
  V total = 0;

  TG_INLINE void see(V values) { total += values - values; }
  bool passes() const { return all(total == 0.f); }
};

// Where a tile's pixels lie in the piece's input and output. At an odd edge it has one row or
// column of outputs, and what is missing counts as zeros.
struct Tile {
  int64_t input, output;
  bool has_second_row, has_second_column;

  template <int kSide>
  bool has(int position) const {
    return (position / kSide < kSide - 1 || has_second_row) &&
           (position % kSide < kSide - 1 || has_second_column);
  }
};

// Calls `body(tiles)` on nearly equal runs of the piece's tiles.
template <class Body>
void for_tiles(const Plan& plan, const Plan::Piece& piece, const Body& body) {
  const int64_t count = piece.images * ceil_div(piece.rows, 2) * ceil_div(plan.out_width, 2);
  const Scratch<Tile> tiles(count);
  Tile* next = tiles.data();
  for (int64_t image = 0; image < piece.images; ++image) {
    for (int64_t row = 0; row < piece.rows; row += 2) {
      for (int64_t column = 0; column < plan.out_width; column += 2) {
        const int64_t pixel = (image * piece.rows + row) * plan.out_width + column;
        *next++ = {plan.windows[pixel], plan.pixels[pixel], row + 1 < piece.rows,
                   column + 1 < plan.out_width};
      }
    }
  }
  const int64_t run = round_up(ceil_div(count, ceil_div(count, kMostTiles)), 6);
  for (int64_t first = 0; first < count; first += run)
    body(std::span<const Tile>(&tiles[first], std::min(run, count - first)));
}

// The 16 points must not lie a large power of two apart, or they would evict each other.
int64_t padded(int64_t size) { return round_up(size, 16) | 16; }

// 16 matrices with a row for each tile.
struct Points {
  int64_t pitch, size;
  Scratch<float> memory;

  Points(size_t tiles, int64_t columns)
      : pitch(round_up(columns, kLanes<float>)), size(padded(tiles * pitch)), memory(16 * size) {}
  Matrix<float> operator[](int point) const { return {&memory[point * size], pitch}; }
};

// The pixels of one side of the convolution, with the transforms to points and back.
template <int kSide, auto kToPoints, auto kFromPoints>
struct Pixels {
  float* data;
  int64_t row_pitch, pitch;
  int64_t Tile::* corner;

  Pixels from_channel(int64_t first) const { return {data + first, row_pitch, pitch, corner}; }

  // Calls `body(has, pixel, point, channel, count)` for each vector of channels of each tile.
  // `pixel(i)` and `point(i)` are addresses, and `has(i)` says whether the pixel exists.
  template <class Body>
  TG_INLINE void each(std::span<const Tile> tiles, int64_t channels, const Points& points,
                      const Body& body) const {
    const int64_t down = row_pitch, across = pitch, size = points.size;
    for (size_t t = 0; t < tiles.size(); ++t) {
      const Tile tile = tiles[t];
      float *first = data + tile.*corner, *row = &points.memory[t * points.pitch];
      for (int64_t c = 0; c < channels; c += kLanes<float>) {
        body([&](int i) TG_LAMBDA { return tile.has<kSide>(i); },
             [&](int i) TG_LAMBDA { return first + i / kSide * down + i % kSide * across + c; },
             [&](int i) TG_LAMBDA { return row + i * size + c; }, c,
             std::min<int64_t>(channels - c, kLanes<float>));
      }
    }
  }

  void to_points(std::span<const Tile> tiles, int64_t channels, const Points& points) const {
    each(tiles, channels, points,
         [&](auto has, auto pixel, auto point, int64_t, int64_t n) TG_LAMBDA {
           transform<kSide, 4>(
               kToPoints, [&](int i) TG_LAMBDA { return has(i) ? load(pixel(i), n) : V(0); },
               [&](int i, V value) TG_LAMBDA { store(point(i), value); });
         });
  }

  // Each pixel gets its value plus `start(address, channel, count)`. Returns whether all the values
  // were finite.
  template <class Start>
  bool from_points(std::span<const Tile> tiles, int64_t channels, const Points& points,
                   const Start& start) const {
    FiniteCheck check;
    each(tiles, channels, points,
         [&](auto has, auto pixel, auto point, int64_t channel, int64_t n) TG_LAMBDA {
           V sum(0);
           transform<4, kSide>(
               kFromPoints, [&](int i) TG_LAMBDA { return load(point(i), n); },
               [&](int i, V value) TG_LAMBDA {
                 sum += value;
                 if (has(i)) store(pixel(i), value + start(pixel(i), channel, n), n);
               });
           check.see(sum);
         });
    return check.passes();
  }
};

Pixels<4, from_inputs, to_inputs> inputs_at(const Plan& plan, const float* data) {
  return {const_cast<float*>(data), plan.row_pitch, plan.pixel_pitch, &Tile::input};
}
Pixels<2, from_outputs, to_outputs> outputs_at(const Plan& plan, const float* data) {
  return {const_cast<float*>(data), plan.out_width * plan.filters, plan.filters, &Tile::output};
}

// The plain sum for each output of the piece that is not finite.
void sum_again(const Plan& plan, const Plan::Piece& piece, const float* input, const float* weight,
               const float* bias, float* y) {
  for (int64_t at = 0; at < plan.pixel_count(piece) * plan.filters; ++at) {
    if (std::isfinite(y[at])) continue;
    const int64_t filter = at % plan.filters;
    const float *window = input + plan.windows[at / plan.filters],
                *taps = weight + filter * plan.depth;
    float sum = bias ? bias[filter] : 0;
    for (int64_t i = 0; i < plan.depth && !std::isnan(sum); ++i)
      sum += window[plan.reads[i]] * taps[i % plan.channels * plan.taps + i / plan.channels];
    y[at] = sum;
  }
}

}  // namespace

bool suits(const Plan& plan) {
  const auto& [size, stride, padding, dilation] = plan.window;
  for (int axis : {1, 2}) {
    if (size[axis] != 3 || stride[axis] != 1 || dilation[axis] != 1) return false;
  }
  const int64_t tiles = ceil_div(plan.out_height, 2) * ceil_div(plan.out_width, 2);
  // The transforms cost a few additions a channel, and the filters' must be shared by many tiles.
  return plan.groups == 1 && std::min(plan.pixel_pitch, plan.filters) >= 16 &&
         plan.images * tiles >= 96 && 5 * tiles <= 2 * plan.out_height * plan.out_width;
}

Filters::Filters(const Plan& plan, const float* weight, bool for_gradient)
    : plan_(plan),
      weight_(weight),
      depth_(plan.layers * (for_gradient ? plan.filters : plan.channels)),
      width_(for_gradient ? plan.channels : plan.filters),
      point_size_(padded(packed_size<float>(depth_, width_))),
      memory_(16 * point_size_) {
  // A step is a filter for the gradient and else a channel, and has a row in each layer.
  const int64_t layers = plan.layers, steps = depth_ / layers, taps = plan.taps;
  const int64_t step_pitch = for_gradient ? plan.depth : taps,
                column_pitch = for_gradient ? taps : plan.depth;
  const Panels<float> panels = packed_panels(depth_, width_, memory_.data());
  parallel_for(ceil_div(width_, kLanes<float>), depth_ * 1024, [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * kLanes<float>; column < end * kLanes<float>;
         column += kLanes<float>) {
      const int64_t count = std::min<int64_t>(width_ - column, kLanes<float>);
      // The taps of these columns, as (step, tap, column).
      const Scratch<float> reordered(depth_ * 9 * kLanes<float>);
      const int64_t steps_at_once = for_gradient ? 1 : steps;
      for (int64_t step = 0; step < steps; step += steps_at_once) {
        copy_block(taps * steps_at_once, count,
                   Block::of(weight + step * step_pitch + column * column_pitch, 1, column_pitch),
                   Block::of(&reordered[step * taps * kLanes<float>], kLanes<float>));
      }
      for (int64_t layer = 0; layer < layers; ++layer) {
        for (int64_t step = 0; step < steps; ++step) {
          const float* nine = &reordered[(step * taps + layer * 9) * kLanes<float>];
          float* out =
              const_cast<float*>(panels.at(layer * steps + step, column).data) + column % kWidth;
          transform<3, 4>(
              from_taps, [&](int i) TG_LAMBDA { return load(nine + i * kLanes<float>, count); },
              [&](int i, V value) TG_LAMBDA { store(out + i * point_size_, value); });
        }
      }
    }
  });
}

template <class From, class To, class Start>
bool Filters::convolve(const Plan::Piece& piece, int64_t first_row, int64_t depth, From from, To to,
                       const Start& start) const {
  bool is_finite = true;
  for_tiles(plan_, piece, [&](std::span<const Tile> tiles) {
    const Points points(tiles.size(), depth), products(tiles.size(), std::min(width_, kWidth));
    from.to_points(tiles, depth, points);
    for (int64_t first = 0; first < width_; first += kWidth) {
      const int64_t count = std::min(kWidth, width_ - first);
      for (int point = 0; point < 16; ++point) {
        const Panels<float> panels = packed_panels(depth_, width_, &memory_[point * point_size_]);
        multiply_panels(tiles.size(), count, depth, points[point], panels.at(first_row, first),
                        products[point]);
      }
      is_finite &= to.from_channel(first).from_points(
          tiles, count, products, [&](const float* pixel, int64_t channel, int64_t n) TG_LAMBDA {
            return start(pixel, first + channel, n);
          });
    }
  });
  return is_finite;
}

void Filters::output(const Plan::Piece& piece, const float* input, const float* bias,
                     float* y) const {
  const auto start = [=](const float*, int64_t filter, int64_t n)
                         TG_LAMBDA { return bias ? load(bias + filter, n) : V(0); };
  if (!convolve(piece, 0, depth_, inputs_at(plan_, input), outputs_at(plan_, y), start))
    sum_again(plan_, piece, input, weight_, bias, y);
}

bool Filters::add_input_gradient(const Plan::Piece& piece, int64_t layer, const float* g,
                                 float* sums) const {
  return convolve(piece, layer * plan_.filters, plan_.filters, outputs_at(plan_, g),
                  inputs_at(plan_, sums),
                  [](const float* pixel, int64_t, int64_t n) TG_LAMBDA { return load(pixel, n); });
}

WeightGradient::WeightGradient(const Plan& plan, int64_t first_channel, int64_t channels)
    : plan_(plan),
      first_channel_(first_channel),
      channels_(channels),
      point_size_(padded(channels * plan.filters)),
      points_(16 * point_size_) {}

void WeightGradient::add(const Plan::Piece& piece, const float* input, const float* g) {
  for_tiles(plan_, piece, [&](std::span<const Tile> tiles) {
    const Points inputs(tiles.size(), channels_),
        outputs(tiles.size(), std::min(plan_.filters, kWidth));
    inputs_at(plan_, input + first_channel_).to_points(tiles, channels_, inputs);
    for (int64_t first = 0; first < plan_.filters; first += kWidth) {
      const int64_t count = std::min(kWidth, plan_.filters - first);
      outputs_at(plan_, g + first).to_points(tiles, count, outputs);
      for (int point = 0; point < 16; ++point) {
        const Matrix<float> sums{&points_[point * point_size_ + first * channels_], count};
        multiply_panels<float>(channels_, count, tiles.size(), inputs[point].transposed(),
                               {outputs[point].data, outputs.pitch, 0}, sums,
                               is_empty_ ? Matrix<float>() : sums);
      }
    }
    is_empty_ = false;
  });
}

bool WeightGradient::finish(float* sums) const {
  FiniteCheck check;
  const int64_t filters = plan_.filters, tap_size = plan_.channels * filters;
  for (int64_t first = 0; first < filters; first += kWidth) {
    const int64_t count = std::min(kWidth, filters - first);
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const float* from = &points_[first * channels_ + channel * count];
      const int64_t layer = (first_channel_ + channel) / plan_.channels,
                    own = (first_channel_ + channel) % plan_.channels;
      float* to = sums + layer * 9 * tap_size + own * filters + first;
      for_vectors<float>(count, [&](int64_t f, int64_t n) TG_LAMBDA {
        transform<4, 3>(
            to_taps, [&](int i) TG_LAMBDA { return load(from + i * point_size_ + f, n); },
            [&](int i, V value)
                TG_LAMBDA { store(to + i * tap_size + f, value, n), check.see(value); });
      });
    }
  }
  return check.passes();
}

}  // namespace tg::cpu::winograd
