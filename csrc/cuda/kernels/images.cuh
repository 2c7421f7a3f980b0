// Pooling, and the convolutions that cuDNN does not take.
#pragma once

#include "tile.cuh"

// How the windows lie along the depth, the height or the width.
struct Axis {
  i64 size, count;                        // Of x and of y.
  i64 window, stride, padding, dilation;  // A window of 0 is adaptive.

  // The part of a window that is inside the image, and its length with the padding.
  struct Span {
    i64 begin, end, padded;
  };
  __forceinline__ Span span(i64 i) const {
    i64 begin = i * stride - padding, end = lesser(begin + extent(), size + padding);
    if (window == 0) begin = i * size / count, end = ceil_div((i + 1) * size, count);
    const i64 skipped = begin < 0 ? ceil_div(-begin, dilation) * dilation : 0;
    return {begin + skipped, lesser(end, size), end - begin};
  }
  __forceinline__ i64 extent() const { return (window - 1) * dilation + 1; }

  // The windows that reach over a position.
  __forceinline__ Span windows_over(i64 position) const {
    if (window == 0) return {position * count / size, ceil_div((position + 1) * count, size), 0};
    const i64 padded = position + padding;
    return {ceil_div(greater(padded - extent() + 1, 0), stride), lesser(padded / stride + 1, count),
            0};
  }

  // The position in x that a tap of window i reads, or -1.
  __forceinline__ i64 source(i64 i, i64 tap) const {
    const i64 position = i * stride - padding + tap * dilation;
    return position >= 0 && position < size ? position : -1;
  }
  // The window that reads a position with this tap, or -1.
  __forceinline__ i64 reader(i64 position, i64 tap) const {
    i64 i = position + padding - tap * dilation;
    return i >= 0 && peel(i, stride) == 0 && i < count ? i : -1;
  }
};

struct Point {
  i64 plane, row, column;
};

struct Axes {
  Axis deep, down, across;

  // Takes a pixel of x or of y off an index, and leaves its image.
  __forceinline__ Point peel_pixel(i64& index, bool is_in_x) const {
    const i64 column = peel(index, is_in_x ? across.size : across.count);
    const i64 row = peel(index, is_in_x ? down.size : down.count);
    return {peel(index, is_in_x ? deep.size : deep.count), row, column};
  }
  __forceinline__ i64 position_in_x(i64 plane, i64 row, i64 column) const {
    return (plane * down.size + row) * across.size + column;
  }
  __forceinline__ Point source(Point window, Point tap) const {
    return {deep.source(window.plane, tap.plane), down.source(window.row, tap.row),
            across.source(window.column, tap.column)};
  }
  __forceinline__ Point reader(Point pixel, Point tap) const {
    return {deep.reader(pixel.plane, tap.plane), down.reader(pixel.row, tap.row),
            across.reader(pixel.column, tap.column)};
  }
};

// A thread makes one element of the output. Channels are last in memory.
template <class T, class Position, bool kIsMax, bool kIsBackward>
struct Pool {
  Value input, output, positions;
  Axes axes;
  i64 channels, count;
  i64 divisor, counts_inside;  // A divisor of 0 counts the window's elements.

  __forceinline__ T divisor_of(Axis::Span planes, Axis::Span rows, Axis::Span columns) const {
    if (divisor) return T(divisor);
    const auto counted = [&](Axis::Span s) { return counts_inside ? s.end - s.begin : s.padded; };
    return T(counted(planes)) * T(counted(rows) * counted(columns));
  }

  __forceinline__ void run() const {
    i64 image = thread_index();
    if (image >= count) return;
    const i64 channel = peel(image, channels);
    const Point pixel = axes.peel_pixel(image, kIsBackward);
    const i64 pixels = kIsBackward ? axes.deep.count * axes.down.count * axes.across.count
                                   : axes.deep.size * axes.down.size * axes.across.size;
    const i64 origin = image * pixels * channels + channel;
    at(output.pointer<T>() + thread_index()) =
        kIsBackward ? collect(origin, pixel) : pool(origin, pixel);
  }

  __forceinline__ T pool(i64 origin, Point window) const {
    const T* x = input.pointer<T>() + origin;
    const Axis::Span planes = axes.deep.span(window.plane), rows = axes.down.span(window.row),
                     columns = axes.across.span(window.column);
    T best = -infinity<T>();
    i64 where = axes.position_in_x(planes.begin, rows.begin, columns.begin);
    double total = 0;
    for (i64 p = planes.begin; p < planes.end; p += axes.deep.dilation) {
      for (i64 r = rows.begin; r < rows.end; r += axes.down.dilation) {
        for (i64 c = columns.begin; c < columns.end; c += axes.across.dilation) {
          const i64 position = axes.position_in_x(p, r, c);
          const T value = at(x + position * channels);
          total += value;
          if (value > best || value != value) best = value, where = position;
        }
      }
    }
    if (!kIsMax) return T(total) / divisor_of(planes, rows, columns);
    at(positions.pointer<Position>() + thread_index()) = Position(where);
    return best;
  }

  __forceinline__ T collect(i64 origin, Point pixel) const {
    const Axis &deep = axes.deep, &down = axes.down, &across = axes.across;
    const Axis::Span planes = deep.windows_over(pixel.plane), rows = down.windows_over(pixel.row),
                     columns = across.windows_over(pixel.column);
    const i64 position = axes.position_in_x(pixel.plane, pixel.row, pixel.column);
    T total = 0;
    for (i64 p = planes.begin; p < planes.end; ++p) {
      for (i64 r = rows.begin; r < rows.end; ++r) {
        for (i64 c = columns.begin; c < columns.end; ++c) {
          const i64 offset = origin + ((p * down.count + r) * across.count + c) * channels;
          const T g = at(input.pointer<T>() + offset);
          if (!kIsMax)
            total += g / divisor_of(deep.span(p), down.span(r), across.span(c));
          else if (at(positions.pointer<Position>() + offset) == position)
            total += g;
        }
      }
    }
    return total;
  }
};

// A matrix product for each group, whose factors are read in place.
template <class T, class Stored, int kUnknown>
struct Convolution {
  enum { kOutput, kInput, kWeight };

  struct Tensor {
    Value memory;
    i64 strides[5];

    __forceinline__ Stored& operator()(i64 a, i64 b, Point p) const {
      return at(memory.pointer<Stored>() + a * strides[0] + b * strides[1] + p.plane * strides[2] +
                p.row * strides[3] + p.column * strides[4]);
    }
    __forceinline__ T read(i64 a, i64 b, Point p) const {
      return p.plane < 0 || p.row < 0 || p.column < 0 ? T(0) : convert<T>((*this)(a, b, p));
    }
  };
  struct Tap {
    Point point;
    i64 channel;
  };

  Tiling tiling;
  Tensor x, w, y;
  Axes axes;
  i64 x_channels, y_channels;  // In one group.

  __forceinline__ Tap tap(i64 index) const {
    const i64 channel = peel(index, kUnknown == kInput ? y_channels : x_channels);
    const i64 column = peel(index, axes.across.window);
    const i64 row = peel(index, axes.down.window);
    return {{index, row, column}, channel};
  }

  __forceinline__ void run() const {
    const Tiling::Place tile = tiling.place();
    const i64 first_x = tile.batch * x_channels, first_y = tile.batch * y_channels;
    const auto unfolded = [&](i64 index, i64 tap_index) {
      const Point p = axes.peel_pixel(index, kUnknown == kInput);
      const Tap t = tap(tap_index);
      return kUnknown == kInput ? y.read(index, first_y + t.channel, axes.reader(p, t.point))
                                : x.read(index, first_x + t.channel, axes.source(p, t.point));
    };
    const auto weight = [&](i64 channel, i64 tap_index) -> Stored& {
      const Tap t = tap(tap_index);
      return kUnknown == kInput ? w(first_y + t.channel, channel, t.point)
                                : w(first_y + channel, t.channel, t.point);
    };
    const auto image = [&](i64 index, i64 channel) -> Stored& {
      const Point p = axes.peel_pixel(index, kUnknown == kInput);
      return kUnknown == kInput ? x(index, first_x + channel, p) : y(index, first_y + channel, p);
    };
    if constexpr (kUnknown == kWeight) {
      tiling.multiply<T>(
          tile, false, false, [&](i64 channel, i64 p) { return convert<T>(image(p, channel)); },
          [&](i64 t, i64 p) { return unfolded(p, t); },
          [&](i64 channel, i64 t, T sum) { weight(channel, t) = convert<Stored>(sum); });
    } else {
      tiling.multiply<T>(
          tile, true, true, unfolded,
          [&](i64 channel, i64 t) { return convert<T>(weight(channel, t)); },
          [&](i64 p, i64 channel, T sum) { image(p, channel) = convert<Stored>(sum); });
    }
  }
};
