// Layer norm works along the rows of a matrix, and batch norm down its columns.
//
// With z = (x - mean) / deviation and u = g * weight, the gradient of x is
// (u - mean(u) - z * mean(u * z)) / deviation.
#include <cmath>
#include <numeric>

#include "cpu/kernels/moments.h"
#include "cpu/kernels/rows.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

template <class T>
TG_INLINE Vec<T> load_or(const T* values, int64_t at, int64_t count, T otherwise) {
  return values ? load(values + at, count) : Vec<T>(otherwise);
}

// Calls `add_rows(first, count, sums)` on short runs of rows, each with `width` zeroed sums, and
// adds all those up in double, in an order that depends only on the shape.
template <class T, class AddRows>
void sum_over_rows(int64_t rows, int64_t work_per_row, int64_t width, double* totals,
                   const AddRows& add_rows) {
  constexpr int64_t kRun = 64;
  const int64_t parts =
      std::clamp<int64_t>(std::min(rows * work_per_row / (2 * kGrain), rows / 16) & ~1, 1, 16);
  const int64_t pitch = round_up(width, 8);
  const Scratch<double> partial(parts * pitch);
  parallel_tasks(parts, [&](int64_t part) {
    const Scratch<T> sums(width);
    double* own = &partial[part * pitch];
    std::fill_n(own, width, 0);
    const int64_t end = rows * (part + 1) / parts;
    for (int64_t first = rows * part / parts; first < end; first += kRun) {
      std::fill_n(sums.data(), width, 0);
      add_rows(first, std::min(kRun, end - first), sums.data());
      for (int64_t i = 0; i < width; ++i) own[i] += sums[i];
    }
  });
  std::fill_n(totals, width, 0);
  for (int64_t part = 0; part < parts; ++part) {
    for (int64_t i = 0; i < width; ++i) totals[i] += partial[part * pitch + i];
  }
}

template <class T>
void store_totals(const double* totals, const View* out) {
  if (out) std::copy_n(totals, out->numel(), out->data<T>());
}

template <class T>
int64_t periodic_span(int64_t columns) {
  return columns < 128 ? std::lcm<int64_t>(columns, kLanes<T>) : columns;
}

// `value(c)` for each column, repeated over a periodic span.
template <class T>
struct PerColumn : Scratch<T> {
  template <class Value>
  PerColumn(int64_t columns, const Value& value) : Scratch<T>(periodic_span<T>(columns)) {
    for (int64_t c = 0; c < columns; ++c) (*this)[c] = T(value(c));
    for (int64_t c = columns; c < periodic_span<T>(columns); c += columns)
      std::copy_n(this->data(), columns, this->data() + c);
  }
};

// out[row][c] = value(position, c, count), for a matrix with channels as columns. c is a place in a
// PerColumn.
template <class T, class Value>
void map_columns(int64_t rows, int64_t columns, T* out, const Value& value) {
  // Whole rows that make whole vectors: a short vector's store would stall the next row's.
  const int64_t span = periodic_span<T>(columns), count = rows * columns;
  parallel_for(ceil_div(count, span), 2 * span, [&](int64_t begin, int64_t end) {
    const Value local = value;  // Stores cannot change what a copy holds.
    for (int64_t at = begin * span; at < end * span; at += span) {
      for_vectors<T>(std::min(span, count - at), [&, out](int64_t c, int64_t n) TG_LAMBDA {
        store(out + at + c, local(at + c, c, n), n);
      });
    }
  });
}

template <class T>
TG_INLINE Standardiser<T> measure_row(const kernel::LayerNorm& norm, const T* x, int64_t length) {
  Moments<T> moments;
  const auto mean_of = [&](const auto& term) TG_LAMBDA {
    return row_sum<T, double>(length,
                              [&](int64_t i, int64_t n) TG_LAMBDA {
                                const Vec<T> value = term(load(x + i, n));
                                return n == kLanes<T> ? value
                                                      : select(first_lanes<T>(n), value, Vec<T>(0));
                              }) /
           double(length);
  };
  const auto gap = [&](Vec<T> value)
                       TG_LAMBDA { return gap_of<T>(value, moments.unit, moments.mean); };
  do {
    if (norm.centres)
      moments.mean = T(mean_of([&](Vec<T> value) TG_LAMBDA { return value * moments.unit; }));
    moments.mean_square = mean_of([&](Vec<T> value) TG_LAMBDA { return gap(value) * gap(value); });
  } while (moments.rescale(norm.epsilon));
  if (moments.needs_mean_gap()) moments.mean_gap = mean_of(gap);
  return moments.standardiser(norm.epsilon);
}

// Fills in the moments of each column.
template <class T>
void measure_columns(const T* x, int64_t rows, int64_t columns, double epsilon,
                     Moments<T>* moments) {
  const Scratch<T> units(columns), means(columns);
  const Scratch<double> totals(columns);
  // Leaves the mean of each column's gaps, or of their squares, in `totals`.
  const auto average = [&](auto squares) {
    for (int64_t c = 0; c < columns; ++c) units[c] = moments[c].unit, means[c] = moments[c].mean;
    sum_over_rows<T>(rows, round_up(columns, 16), columns, totals.data(),
                     [&](int64_t first, int64_t count, T* sums) {
                       add_column_sums(
                           count, columns, sums, [&](int64_t row, int64_t c, int64_t n) TG_LAMBDA {
                             const Vec<T> gap = gap_of<T>(load(x + (first + row) * columns + c, n),
                                                          load(&units[c], n), load(&means[c], n));
                             return squares ? gap * gap : gap;
                           });
                     });
    for (int64_t c = 0; c < columns; ++c) totals[c] /= double(rows);
  };
  const std::span all(moments, columns);
  std::ranges::fill(all, Moments<T>());
  do {
    for (Moments<T>& own : all) own.mean = 0;
    average(std::false_type());
    for (int64_t c = 0; c < columns; ++c) moments[c].mean = T(totals[c]);
    average(std::true_type());
    for (int64_t c = 0; c < columns; ++c) moments[c].mean_square = totals[c];
  } while (std::ranges::count_if(all, [&](Moments<T>& own) { return own.rescale(epsilon); }));
  if (std::ranges::none_of(all, &Moments<T>::needs_mean_gap)) return;
  average(std::false_type());
  for (int64_t c = 0; c < columns; ++c) moments[c].mean_gap = totals[c];
}

}  // namespace

template <>
void run(const kernel::LayerNorm& norm, Views inputs, Views outputs) {
  const int64_t rows = outputs[norm.kStatistics]->shape[0],
                length = inputs[norm.kX]->numel() / rows;
  with_float_type(inputs[norm.kX]->dtype, [&]<class T> {
    const T *weight = data_or_null<T>(inputs[norm.kWeight]),
            *bias = data_or_null<T>(inputs[norm.kBias]);
    Standardiser<T>* statistics = standardisers_in<T>(*outputs[norm.kStatistics]);
    parallel_for(rows, 3 * length + 200, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const T* x = inputs[norm.kX]->data<T>() + row * length;
        T* y = outputs[norm.kY]->data<T>() + row * length;
        const Standardiser<T> standardised = statistics[row] = measure_row(norm, x, length);
        for_vectors<T>(length, [&](int64_t i, int64_t n) TG_LAMBDA {
          store(y + i,
                fma(standardised(load(x + i, n)), load_or<T>(weight, i, n, 1),
                    load_or<T>(bias, i, n, 0)),
                n);
        });
      }
    });
  });
}

template <>
void run(const kernel::LayerNormBackward& norm, Views inputs, Views outputs) {
  const int64_t rows = inputs[norm.kStatistics]->shape[0],
                length = inputs[norm.kDY]->numel() / rows;
  with_float_type(inputs[norm.kDY]->dtype, [&]<class T> {
    const T* weight = data_or_null<T>(inputs[norm.kWeight]);
    const Standardiser<T>* statistics = standardisers_in<T>(*inputs[norm.kStatistics]);
    T* dx = data_or_null<T>(outputs[norm.kDX]);
    const bool has_parameters = outputs[norm.kDWeight] || outputs[norm.kDBias];
    const Scratch<double> totals(has_parameters ? 2 * length : 0);
    sum_over_rows<T>(
        rows, 5 * length + 200, has_parameters ? 2 * length : 0, totals.data(),
        [&](int64_t first, int64_t count, T* sums) {
          for (int64_t row = first; row < first + count; ++row) {
            const T *g = inputs[norm.kDY]->data<T>() + row * length,
                    *x = inputs[norm.kX]->data<T>() + row * length;
            const Standardiser<T> standardised = statistics[row];
            const T scale = standardised.slope();
            const auto z = [&](int64_t i, int64_t n)
                               TG_LAMBDA { return standardised(load(x + i, n, *x)); };
            const auto u = [&](int64_t i, int64_t n)
                               TG_LAMBDA { return load(g + i, n) * load_or<T>(weight, i, n, 1); };
            const T mean_u = norm.centres ? row_sum<T>(length, u) / T(length) : 0;
            const T mean_uz = row_sum<T>(length, [&](int64_t i, int64_t n)
                                                     TG_LAMBDA { return u(i, n) * z(i, n); }) /
                              T(length);
            for_vectors<T>(length, [&](int64_t i, int64_t n) TG_LAMBDA {
              const Vec<T> normalised = z(i, n), gradient = load(g + i, n);
              if (dx)
                store(dx + row * length + i, (u(i, n) - mean_u - normalised * mean_uz) * scale, n);
              if (!has_parameters) return;
              store(sums + i, fma(gradient, normalised, load(sums + i, n)), n);
              store(sums + length + i, gradient + load(sums + length + i, n), n);
            });
          }
        });
    store_totals<T>(totals.data(), outputs[norm.kDWeight]);
    store_totals<T>(totals.data() + length, outputs[norm.kDBias]);
  });
}

template <>
void run(const kernel::BatchNorm& norm, Views inputs, Views outputs) {
  const int64_t channels = inputs[norm.kX]->shape[1], rows = inputs[norm.kX]->numel() / channels;
  with_float_type(inputs[norm.kX]->dtype, [&]<class T> {
    const T *x = inputs[norm.kX]->data<T>(), *weight = data_or_null<T>(inputs[norm.kWeight]),
            *bias = data_or_null<T>(inputs[norm.kBias]);
    Standardiser<T>* statistics = standardisers_in<T>(*outputs[norm.kStatistics]);
    const Scratch<Moments<T>> moments(channels);
    measure_columns(x, rows, channels, norm.epsilon, moments.data());
    for (int64_t c = 0; c < channels; ++c) {
      const T unit = moments[c].unit;
      statistics[c] = moments[c].standardiser(norm.epsilon);
      outputs[norm.kMean]->data<T>()[c] = statistics[c].mean / unit;
      outputs[norm.kVariance]->data<T>()[c] = T(moments[c].variance() / unit / unit);
    }
    const auto gain = [&](int64_t c) { return weight ? weight[c] : 1; };
    const PerColumn<T> unit(channels, [&](int64_t c) { return statistics[c].unit; });
    const PerColumn<T> centre(channels, [&](int64_t c) { return statistics[c].mean; });
    const PerColumn<T> scale(channels, [&](int64_t c) { return gain(c) * statistics[c].scale; });
    const PerColumn<T> shift(
        channels, [&](int64_t c) { return gain(c) * statistics[c].offset + (bias ? bias[c] : 0); });
    map_columns(rows, channels, outputs[norm.kY]->data<T>(),
                [x, unit = unit.data(), centre = centre.data(), scale = scale.data(),
                 shift = shift.data()](int64_t at, int64_t c, int64_t n) TG_LAMBDA {
                  return fma(gap_of<T>(load(x + at, n), load(unit + c, n), load(centre + c, n)),
                             load(scale + c, n), load(shift + c, n));
                });
  });
}

template <>
void run(const kernel::BatchNormBackward& norm, Views inputs, Views outputs) {
  const int64_t channels = inputs[norm.kDY]->shape[1], rows = inputs[norm.kDY]->numel() / channels;
  with_float_type(inputs[norm.kDY]->dtype, [&]<class T> {
    const T *g = inputs[norm.kDY]->data<T>(), *x = inputs[norm.kX]->data<T>(),
            *weight = data_or_null<T>(inputs[norm.kWeight]);
    const Standardiser<T>* statistics = standardisers_in<T>(*inputs[norm.kStatistics]);
    const PerColumn<T> unit(channels, [&](int64_t c) { return statistics[c].unit; });
    const PerColumn<T> centre(channels, [&](int64_t c) { return statistics[c].mean; });
    const T *units = unit.data(), *means = centre.data();
    const Scratch<double> totals(2 * channels);
    sum_over_rows<T>(rows, 2 * round_up(channels, 16), 2 * channels, totals.data(),
                     [&](int64_t first, int64_t count, T* sums) {
                       for_vectors<T>(channels, [=](int64_t c, int64_t n) TG_LAMBDA {
                         const Vec<T> unit = load(units + c, n), mean = load(means + c, n);
                         Vec<T> products(0), gradients(0);
                         for (int64_t at = first * channels + c; at < (first + count) * channels;
                              at += channels) {
                           // The processor cannot see that the next rows follow these columns.
                           system::prefetch_to_l2(g + at + count * channels);
                           system::prefetch_to_l2(x + at + count * channels);
                           const Vec<T> gradient = load(g + at, n);
                           products =
                               fma(gradient, gap_of<T>(load(x + at, n), unit, mean), products);
                           gradients += gradient;
                         }
                         store(sums + c, products, n);
                         store(sums + channels + c, gradients, n);
                       });
                     });
    for (int64_t c = 0; c < channels; ++c)
      totals[c] = totals[c] * statistics[c].scale + totals[channels + c] * statistics[c].offset;
    store_totals<T>(totals.data(), outputs[norm.kDWeight]);
    store_totals<T>(totals.data() + channels, outputs[norm.kDBias]);
    if (!outputs[norm.kDX]) return;
    const PerColumn<T> scale(
        channels, [&](int64_t c) { return (weight ? weight[c] : 1) * statistics[c].slope(); });
    const PerColumn<T> mean_g(channels, [&](int64_t c) {
      return (totals[channels + c] + totals[c] * statistics[c].offset) / double(rows);
    });
    const PerColumn<T> slope(
        channels, [&](int64_t c) { return totals[c] * statistics[c].scale / double(rows); });
    map_columns(rows, channels, outputs[norm.kDX]->data<T>(),
                [g, x, units, means, scale = scale.data(), mean_g = mean_g.data(),
                 slope = slope.data()](int64_t at, int64_t c, int64_t n) TG_LAMBDA {
                  const Vec<T> gap =
                      gap_of<T>(load(x + at, n), load(units + c, n), load(means + c, n));
                  return (load(g + at, n) - load(mean_g + c, n) - gap * load(slope + c, n)) *
                         load(scale + c, n);
                });
  });
}

}  // namespace tg::cpu
