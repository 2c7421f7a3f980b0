// Softmax and its gradient: a row at a time, or a band of neighbouring columns at a time.
#include <cmath>

#include "cpu/block.h"
#include "cpu/kernels/rows.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

// Some neighbouring columns of a (length, lines) matrix, and a value for each of them.
template <class T>
struct Band {
  static constexpr int64_t kWidest = 256;
  int64_t start, width, length, stride;

  // Calls `body(position, column, count)` for each vector of some rows.
  TG_INLINE void for_rows(int64_t first, int64_t end, const auto& body) const {
    const Band band = *this;  // Stores cannot change what a copy holds.
    for (int64_t row = first; row < end; ++row) {
      for_vectors<T>(band.width, [&](int64_t c, int64_t n)
                                     TG_LAMBDA { body(band.start + row * band.stride + c, c, n); });
    }
  }
  TG_INLINE void for_all(const auto& body) const { for_rows(0, length, body); }

  // As `row_sum` does, it moves to doubles often enough to stay accurate.
  TG_INLINE void sum(T* sums, const auto& term) const {
    double totals[kWidest];
    std::fill_n(totals, width, 0);
    for (int64_t first = 0; first < length; first += 64) {
      std::fill_n(sums, round_up(width, kLanes<T>), 0);
      for_rows(first, std::min(first + 64, length),
               [&](int64_t at, int64_t c, int64_t n)
                   TG_LAMBDA { store(sums + c, load(sums + c) + term(at, c, n)); });
      for (int64_t c = 0; c < width; ++c) totals[c] += sums[c];
    }
    std::copy_n(totals, width, sums);
  }
};

template <class T, class Body>
void for_bands(const View& x, const Body& body) {
  const int64_t lines = x.shape[1], length = x.shape[2];
  // Threads would fight over the cache line between two bands, which only a large matrix repays.
  const int64_t sharers =
      lines * length < 4 * kGrain ? 1 : ceil_div(host.num_threads(), x.shape[0]);
  const int64_t bands = round_up(ceil_div(lines, Band<T>::kWidest), sharers);
  const int64_t width = round_up(ceil_div(lines, bands), 16), used = ceil_div(lines, width);
  parallel_for(x.shape[0] * used, 6 * length * width, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % used * width;
      body(Band<T>{task / used * length * lines + first, std::min(width, lines - first), length,
                   lines});
    }
  });
}

template <class T>
void softmax_down_columns(bool is_log, const View& input, const View& output) {
  for_bands<T>(input, [=, x = input.data<T>(), y = output.data<T>()](const Band<T>& band) {
    alignas(64) T largest[Band<T>::kWidest], sums[Band<T>::kWidest];
    std::fill_n(largest, round_up(band.width, kLanes<T>), -kInfinity<T>);
    band.for_all([&, x](int64_t at, int64_t c, int64_t n)
                     TG_LAMBDA { store(largest + c, max(load(largest + c), load(x + at, n))); });
    band.sum(sums, [&, x, y, is_log](int64_t at, int64_t c, int64_t n) TG_LAMBDA {
      const Vec<T> term = math::exp(load(x + at, n) - load(largest + c));
      if (!is_log) store(y + at, term, n);
      return term;
    });
    map_row(band.width, sums, [=](Vec<T> sum) { return is_log ? log(sum) : T(1) / sum; }, sums);
    band.for_all([&, x, y, is_log](int64_t at, int64_t c, int64_t n) TG_LAMBDA {
      store(y + at,
            is_log ? load(x + at, n) - load(largest + c) - load(sums + c)
                   : load(y + at, n) * load(sums + c),
            n);
    });
  });
}

template <class T>
TG_INLINE void softmax_of_row(bool is_log, const T* x, T* y, int64_t length) {
  const T largest = row_max(x, length);
  if (is_log) {
    const T log_sum = std::log(sum_exponentials(x, length, largest));
    map_row(length, y, [=](Vec<T> v) { return v - largest - log_sum; }, x);
  } else {
    const T scale = 1 / sum_exponentials(x, length, largest, y);
    map_row(length, y, [=](Vec<T> v) { return v * scale; }, y);
  }
}

// The gradient is `slope`, of the sum of `term` along a line.
template <class T>
struct SoftmaxGradient {
  const T *g, *y;
  T* dx;
  bool is_log;

  TG_INLINE Vec<T> term(int64_t at, int64_t n) const {
    return is_log ? load(g + at, n) : load(g + at, n) * load(y + at, n);
  }
  TG_INLINE void store_slope(int64_t at, int64_t n, Vec<T> total) const {
    store(dx + at,
          is_log ? load(g + at, n) - math::exp(load(y + at, n)) * total
                 : load(y + at, n) * (load(g + at, n) - total),
          n);
  }

  TG_INLINE void of_row(int64_t start, int64_t length) const {
    const T total = row_sum<T>(
        length, [*this, start](int64_t i, int64_t n) TG_LAMBDA { return term(start + i, n); });
    for_vectors<T>(length, [*this, start, total](int64_t i, int64_t n)
                               TG_LAMBDA { store_slope(start + i, n, total); });
  }
  void of_band(const Band<T>& band) const {
    alignas(64) T totals[Band<T>::kWidest];
    band.sum(totals, [*this](int64_t at, int64_t, int64_t n) TG_LAMBDA { return term(at, n); });
    band.for_all([*this, &totals](int64_t at, int64_t c, int64_t n)
                     TG_LAMBDA { store_slope(at, n, load(totals + c)); });
  }
};

// A few long columns would leave most lanes idle.
bool has_few_columns(const View& x) { return x.shape[1] < 8 && x.shape[2] > 8 * x.shape[1]; }

// Calls `body(first input, last input, output, length)` on contiguous copies of each column.
template <class T, class Body>
void for_copied_columns(Views inputs, const View& output, const Body& body) {
  const int64_t lines = output.shape[1], length = output.shape[2], size = lines * length;
  parallel_for(output.shape[0], 8 * size, [&](int64_t begin, int64_t end) {
    const Scratch<T> copies(std::ssize(inputs) * size), results(size);
    const T* last = &copies[(std::ssize(inputs) - 1) * size];
    for (int64_t at = begin * size; at < end * size; at += size) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        copy_block(lines, length, Block::of(inputs[i]->data<T>() + at, 1, lines),
                   Block::of(&copies[i * size], length));
      }
      for (int64_t start = 0; start < size; start += length)
        body(&copies[start], last + start, &results[start], length);
      copy_block(lines, length, Block::of(results.data(), length),
                 Block::of(output.data<T>() + at, 1, lines));
    }
  });
}

}  // namespace

template <>
void run(const kernel::Softmax& softmax, Views inputs, Views outputs) {
  const View &x = *inputs[0], &y = *outputs[0];
  with_float_type(x.dtype, [&]<class T> {
    if (x.is_contiguous()) {
      for_rows(x, [&](int64_t, int64_t start, int64_t length) {
        softmax_of_row(softmax.log, x.data<T>() + start, y.data<T>() + start, length);
      });
    } else if (has_few_columns(x)) {
      for_copied_columns<T>(inputs, y, [&](const T* line, const T*, T* result, int64_t length) {
        softmax_of_row(softmax.log, line, result, length);
      });
    } else {
      softmax_down_columns<T>(softmax.log, x, y);
    }
  });
}

template <>
void run(const kernel::SoftmaxBackward& softmax, Views inputs, Views outputs) {
  const View &g = *inputs[0], &dx = *outputs[0];
  with_float_type(g.dtype, [&]<class T> {
    const SoftmaxGradient<T> gradient{g.data<T>(), inputs[1]->data<T>(), dx.data<T>(), softmax.log};
    if (g.is_contiguous()) {
      for_rows(g, [=](int64_t, int64_t start, int64_t length) { gradient.of_row(start, length); });
    } else if (has_few_columns(g)) {
      for_copied_columns<T>(inputs, dx, [&](const T* line, const T* y, T* result, int64_t length) {
        SoftmaxGradient<T>{line, y, result, softmax.log}.of_row(0, length);
      });
    } else {
      for_bands<T>(g, [=](const Band<T>& band) { gradient.of_band(band); });
    }
  });
}

}  // namespace tg::cpu
