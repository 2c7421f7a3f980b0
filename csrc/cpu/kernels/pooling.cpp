// Max and average pooling, with vectors along the channels.
#include "cpu/kernels/simd.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

// The part of a window that lies inside the image, along one axis.
struct Span {
  int64_t begin, end, step;
  int64_t counted;  // Its share of an average's divisor.
};

// The windows along one axis.
struct Axis {
  const int64_t size, count;  // Of x and of y.
  const Scratch<Span> spans;

  Axis(const kernel::Pooling& pooling, int axis, const View& x, const View& y)
      : size(kernel::sides_of(x.shape)[axis]),
        count(kernel::sides_of(y.shape)[axis]),
        spans(count) {
    const kernel::Window& window = pooling.window;
    const int64_t step = window.dilation[axis], padding = window.padding[axis];
    for (int64_t i = 0; i < count; ++i) {
      int64_t begin = i * window.stride[axis] - padding,
              end = std::min(begin + window.extent(axis), size + padding);
      if (window.size[axis] == 0) begin = i * size / count, end = ceil_div((i + 1) * size, count);
      const int64_t padded = end - begin;
      if (begin < 0) begin += round_up(-begin, step);
      end = std::min(end, size);
      spans[i] = {begin, end, step,
                  pooling.divisor == kernel::Pooling::kCountInside ? end - begin : padded};
    }
  }

  // A range of windows that has all those which hold a position. Dilated ones may step over it.
  std::pair<int64_t, int64_t> windows_over(int64_t position) const {
    const auto is_before = [&](const Span& span) { return span.end <= position; };
    const int64_t first =
        std::partition_point(spans.data(), spans.data() + count, is_before) - spans.data();
    int64_t end = first;
    while (end < count && spans[end].begin < position + spans[end].step) ++end;
    return {first, end};
  }
};

class Windows {
 public:
  Windows(const kernel::Pooling& pooling, const View& x, const View& y)
      : batch(x.shape[0]),
        channels(x.shape[1]),
        tiles(pooling.window.size == pooling.window.stride &&
              pooling.window.dilation == kernel::Triple{1, 1, 1}),
        divisor_(pooling.divisor),
        planes_(pooling, 0, x, y),
        rows_(pooling, 1, x, y),
        columns_(pooling, 2, x, y) {}

  struct One {
    Span planes, rows, columns;
    int64_t area, width;
    int64_t image, output;  // Where its image starts in x, and its pixel in y.
    bool has_two_rows;      // In one plane, and side by side.

    int64_t first() const { return planes.begin * area + rows.begin * width + columns.begin; }
    template <class Body>
    TG_INLINE void for_positions(const Body& body) const {
      if (has_two_rows && columns.end - columns.begin == 2) {  // The usual window.
        return unrolled<4>([&](int i) TG_LAMBDA { body(first() + i / 2 * width + i % 2); });
      }
      for (int64_t plane = planes.begin; plane < planes.end; plane += planes.step) {
        for (int64_t row = rows.begin; row < rows.end; row += rows.step) {
          for (int64_t column = columns.begin; column < columns.end; column += columns.step)
            body(plane * area + row * width + column);
        }
      }
    }
  };

  double divisor(const One& window) const {
    const bool counts =
        divisor_ == kernel::Pooling::kCountPadding || divisor_ == kernel::Pooling::kCountInside;
    if (!counts) return double(divisor_);
    return double(window.planes.counted) * double(window.rows.counted * window.columns.counted);
  }

  template <class Body>
  void read(const Body& body) const {
    const int64_t lines = planes_.count * rows_.count;
    parallel_for(batch * lines, work() / lines, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t image = line / lines, plane = line % lines / rows_.count;
        visit(image, plane, planes_.spans[plane], line % lines % rows_.count, body);
      }
    });
  }

  // Windows may overlap, so a plane of x is one task, which sees just that plane of each window.
  template <class T, class Body>
  void add_into(T* x, const Body& body) const {
    parallel_for(batch * planes_.size, work() / planes_.size, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        add_into_plane(x + i * rows_.size * columns_.size * channels, i / planes_.size,
                       i % planes_.size, body);
      }
    });
  }

  const int64_t batch, channels;
  const bool tiles;  // The windows lie edge to edge, so `add_into` stores and does not add.

 private:
  int64_t work() const {
    return (planes_.size * rows_.size * columns_.size +
            planes_.count * rows_.count * columns_.count) *
           std::max<int64_t>(channels, 16);
  }

  // Its rows are zeroed just before they are added to.
  template <class T, class Body>
  void add_into_plane(T* start, int64_t image, int64_t plane, const Body& body) const {
    const auto [first, end] = planes_.windows_over(plane);
    const int64_t row_size = columns_.size * channels,
                  stored = tiles && first < end ? columns_.spans[columns_.count - 1].end : 0;
    for (int64_t row = 0, zeroed = 0; row < rows_.count; ++row) {
      const int64_t reach = rows_.spans[row].end;
      for (; zeroed < (row + 1 == rows_.count ? rows_.size : reach); ++zeroed) {
        const int64_t covered = zeroed < reach ? stored * channels : 0;
        std::fill_n(start + zeroed * row_size + covered, row_size - covered, 0);
      }
      for (int64_t i = first; i < end; ++i) {
        const Span& span = planes_.spans[i];
        if (span.step == 1 || (plane - span.begin) % span.step == 0)
          visit(image, i, {plane, plane + 1, 1, span.counted}, row, body);
      }
    }
  }

  // One row of y, whose windows have the part `planes` along the depth.
  template <class Body>
  TG_INLINE void visit(int64_t image, int64_t plane, Span planes, int64_t row,
                       const Body& body) const {
    const Span rows = rows_.spans[row], *columns = columns_.spans.data();
    const int64_t area = rows_.size * columns_.size, count = columns_.count;
    One window{planes,
               rows,
               {},
               area,
               columns_.size,
               image * planes_.size * area * channels,
               ((image * planes_.count + plane) * rows_.count + row) * count * channels,
               planes.end - planes.begin == 1 && rows.end - rows.begin == 2 &&
                   rows.step + columns->step == 2};
    for (int64_t column = 0; column < count; ++column, window.output += channels) {
      window.columns = columns[column];
      body(window);
    }
  }

  int64_t divisor_;
  Axis planes_, rows_, columns_;
};

// Positions are integers that travel in float lanes.
template <class T>
using Position = IntegerOf<T>;
template <class T>
TG_INLINE Vec<T> position_bits(int64_t position) {
  return xsimd::bitwise_cast<T>(Vec<Position<T>>(Position<T>(position)));
}

}  // namespace

template <>
void run(const kernel::MaxPool& pooling, Views inputs, Views outputs) {
  const Windows windows(pooling, *inputs[0], *outputs[0]);
  with_float_type(inputs[0]->dtype, [&]<class T> {
    const T* x = inputs[0]->data<T>();
    T *y = outputs[0]->data<T>(), *positions = outputs[1]->data<T>();
    windows.read([=, channels = windows.channels](const Windows::One window) TG_LAMBDA {
      for_vectors<T>(channels, [&](int64_t c, int64_t n) TG_LAMBDA {
        Vec<T> best(-kInfinity<T>), where = position_bits<T>(window.first());
        window.for_positions([&](int64_t position) TG_LAMBDA {
          const Vec<T> value = load(x + window.image + position * channels + c, n);
          const auto wins = (value > best) | (value != value);
          best = select(wins, value, best);
          where = select(wins, position_bits<T>(position), where);
        });
        store(y + window.output + c, best, n);
        store(positions + window.output + c, where, n);
      });
    });
  });
}

template <>
void run(const kernel::MaxPoolBackward& pooling, Views inputs, Views outputs) {
  const Windows windows(pooling, *outputs[0], *inputs[0]);
  with_float_type(inputs[0]->dtype, [&]<class T> {
    const T *g = inputs[0]->data<T>(), *positions = inputs[1]->data<T>();
    T* dx = outputs[0]->data<T>();
    windows.add_into(dx, [=, channels = windows.channels,
                          tiles = windows.tiles](const Windows::One window) TG_LAMBDA {
      for_vectors<T>(channels, [&](int64_t c, int64_t n) TG_LAMBDA {
        const Vec<T> gradient = load(g + window.output + c, n);
        const auto where = xsimd::bitwise_cast<Position<T>>(load(positions + window.output + c, n));
        window.for_positions([&](int64_t position) TG_LAMBDA {
          T* at = dx + window.image + position * channels + c;
          const auto won = xsimd::batch_bool_cast<T>(where == Position<T>(position));
          const Vec<T> share = select(won, gradient, Vec<T>(0));
          store(at, tiles ? share : load(at, n) + share, n);
        });
      });
    });
  });
}

template <>
void run(const kernel::AveragePool& pooling, Views inputs, Views outputs) {
  const Windows windows(pooling, *inputs[0], *outputs[0]);
  with_float_type(inputs[0]->dtype, [&]<class T> {
    const T* x = inputs[0]->data<T>();
    T* y = outputs[0]->data<T>();
    windows.read([=, &windows, channels = windows.channels](const Windows::One window) TG_LAMBDA {
      const T divisor = T(windows.divisor(window));
      for_vectors<T>(channels, [&](int64_t c, int64_t n) TG_LAMBDA {
        // Two levels, so that a large window stays accurate.
        Vec<T> total(0), recent(0);
        int64_t count = 0;
        window.for_positions([&](int64_t position) TG_LAMBDA {
          recent += load(x + window.image + position * channels + c, n);
          if (++count % 64) return;
          // What the total's rounding leaves out stays behind.
          const Vec<T> sum = total + recent, left = (total - sum) + recent;
          recent = select(isfinite(sum), left, Vec<T>(0));
          total = sum;
        });
        store(y + window.output + c, (total + recent) / divisor, n);
      });
    });
  });
}

template <>
void run(const kernel::AveragePoolBackward& pooling, Views inputs, Views outputs) {
  const Windows windows(pooling, *outputs[0], *inputs[0]);
  with_float_type(inputs[0]->dtype, [&]<class T> {
    const T* g = inputs[0]->data<T>();
    T* dx = outputs[0]->data<T>();
    windows.add_into(
        dx, [=, &windows, channels = windows.channels](const Windows::One window) TG_LAMBDA {
          const T divisor = T(windows.divisor(window));
          for_vectors<T>(channels, [&](int64_t c, int64_t n) TG_LAMBDA {
            const Vec<T> share = load(g + window.output + c, n) / divisor;
            window.for_positions([&](int64_t position) TG_LAMBDA {
              T* at = dx + window.image + position * channels + c;
              store(at, windows.tiles ? share : load(at, n) + share, n);
            });
          });
        });
  });
}

}  // namespace tg::cpu
