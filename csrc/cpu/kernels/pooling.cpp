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

void find_spans(const kernel::Pooling& pooling, int axis, int64_t size, int64_t count,
                Span* spans) {
  const kernel::Window& window = pooling.window;
  const int64_t step = window.dilation[axis], padding = window.padding[axis];
  for (int64_t i = 0; i < count; ++i) {
    int64_t begin = i * size / count, end = ceil_div((i + 1) * size, count);
    if (window.size[axis] > 0) {
      begin = i * window.stride[axis] - padding;
      end = std::min(begin + (window.size[axis] - 1) * step + 1, size + padding);
    }
    const int64_t padded = end - begin;
    if (begin < 0) begin += round_up(-begin, step);
    end = std::min(end, size);
    spans[i] = {begin, end, step,
                pooling.divisor == kernel::Pooling::kCountInside ? end - begin : padded};
  }
}

class Windows {
 public:
  Windows(const kernel::Pooling& pooling, const View& x, const View& y)
      : batch(x.shape[0]),
        channels(x.shape[1]),
        height(x.shape[2]),
        width(x.shape[3]),
        out_height(y.shape[2]),
        out_width(y.shape[3]),
        tiles(pooling.window.size == pooling.window.stride &&
              pooling.window.dilation == kernel::Pair{1, 1}),
        divisor_(pooling.divisor),
        rows_(out_height),
        columns_(out_width) {
    find_spans(pooling, 0, height, out_height, rows_.data());
    find_spans(pooling, 1, width, out_width, columns_.data());
  }

  struct One {
    Span rows, columns;
    int64_t width;
    int64_t image, output;  // Where its image starts in x, and its pixel in y.

    int64_t first() const { return rows.begin * width + columns.begin; }
    template <class Body>
    TG_INLINE void for_positions(const Body& body) const {
      if (rows.end - rows.begin == 2 && columns.end - columns.begin == 2 &&
          rows.step + columns.step == 2) {  // The usual window.
        return unrolled<4>([&](int i) TG_LAMBDA { body(first() + i / 2 * width + i % 2); });
      }
      for (int64_t row = rows.begin; row < rows.end; row += rows.step) {
        for (int64_t column = columns.begin; column < columns.end; column += columns.step)
          body(row * width + column);
      }
    }
  };

  double divisor(const One& window) const {
    const bool counts =
        divisor_ == kernel::Pooling::kCountPadding || divisor_ == kernel::Pooling::kCountInside;
    return double(counts ? window.rows.counted * window.columns.counted : divisor_);
  }

  template <class Body>
  void read(const Body& body) const {
    parallel_for(batch * out_height, work() / out_height, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line)
        visit(line / out_height, line % out_height, body);
    });
  }

  // Windows may overlap, so an image is one task. Its rows are zeroed just before they are added
  // to.
  template <class T, class Body>
  void add_into(T* x, const Body& body) const {
    const int64_t row_size = width * channels;
    parallel_for(batch, work(), [&](int64_t begin, int64_t end) {
      for (int64_t image = begin; image < end; ++image) {
        for (int64_t row = 0, zeroed = 0; row < out_height; ++row) {
          const int64_t needed = row + 1 == out_height ? height : std::max(rows_[row].end, zeroed);
          for (; zeroed < needed; ++zeroed) {
            const int64_t covered =
                tiles && zeroed < rows_[row].end ? columns_[out_width - 1].end * channels : 0;
            std::fill_n(x + (image * height + zeroed) * row_size + covered, row_size - covered, 0);
          }
          visit(image, row, body);
        }
      }
    });
  }

  const int64_t batch, channels, height, width, out_height, out_width;
  const bool tiles;  // The windows lie edge to edge, so `add_into` stores and does not add.

 private:
  int64_t work() const {
    return (height * width + out_height * out_width) * std::max<int64_t>(channels, 16);
  }

  template <class Body>
  TG_INLINE void visit(int64_t image, int64_t row, const Body& body) const {
    One window{rows_[row],
               {},
               width,
               image * height * width * channels,
               (image * out_height + row) * out_width * channels};
    for (int64_t column = 0; column < out_width; ++column, window.output += channels) {
      window.columns = columns_[column];
      body(window);
    }
  }

  int64_t divisor_;
  Scratch<Span> rows_, columns_;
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
