// Cross-entropy from logits, and its gradient.
#include <cmath>
#include <numeric>

#include "cpu/kernels/rows.h"
#include "cpu/lines.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

using kernel::Reduction;

Block rows_from(const View& x, int64_t row) {
  return Block{x.data(), x.dtype, x.shape[1], 1}.at(row, 0);
}

// Calls `body(first_row, count, values)` in parallel. Half floats are converted a band at a time.
template <class T, class Body>
void for_bands(const View& x, const Body& body) {
  const int64_t rows = x.shape[0], length = x.shape[1];
  const bool is_narrow = length <= kLanes<T>;
  const int64_t unit = is_narrow ? kLanes<T> : 1,
                height = x.dtype == kDTypeOf<T> ? rows : round_up(2048 / (length + 1) + 1, unit);
  parallel_for(ceil_div(rows, unit), is_narrow ? 200 * length : 6 * length + 200,
               [&](int64_t begin, int64_t end) {
                 end = std::min(end * unit, rows);
                 for (int64_t first = begin * unit; first < end; first += height) {
                   const int64_t count = std::min(height, end - first);
                   body(first, count, PlainRows<T>(rows_from(x, first), count, length)[0]);
                 }
               });
}

// A row shorter than a vector would leave lanes idle, so rows go side by side, one in each lane.
// Calls `body(first_row, count, columns)` with a vector for each column of `count` rows.
template <class T, class Body>
TG_INLINE void for_narrow_rows(const T* x, int64_t rows, int64_t length, const Body& body) {
  for (int64_t first = 0; first < rows; first += kLanes<T>) {
    const int64_t count = std::min<int64_t>(kLanes<T>, rows - first);
    Vec<T> columns[kLanes<T>];
    unrolled<kLanes<T>>([&](int r) TG_LAMBDA {
      columns[r] = r < count ? load(x + (first + r) * length, length) : Vec<T>(0);
    });
    transpose(columns);
    body(first, count, columns);
  }
}

// How many labels count. Raises on one that is out of range.
int64_t count_labels(const View& labels, int64_t classes, int64_t ignore_index) {
  int64_t counted = 0;
  for (int64_t label : std::span(labels.data<int64_t>(), labels.numel())) {
    if (label == ignore_index) continue;
    if (label < 0 || label >= classes) kernel::CrossEntropy::reject(label, classes);
    ++counted;
  }
  return counted;
}

double divisor_of(const kernel::CrossEntropy& loss, const View& logits, const View& labels) {
  const int64_t counted = count_labels(labels, logits.shape[1], loss.ignore_index);
  return loss.reduction == Reduction::Mean ? double(std::max<int64_t>(counted, 1)) : 1;
}

}  // namespace

// A row's statistics are its largest logit and its sum of exponentials. Kept apart, they lose
// nothing to large logits.
template <>
void run(const kernel::CrossEntropy& loss, Views inputs, Views outputs) {
  const View& logits = *inputs[loss.kLogits];
  const double divisor = divisor_of(loss, logits, *inputs[loss.kLabels]);
  const int64_t rows = logits.shape[0], classes = logits.shape[1],
                *labels = inputs[loss.kLabels]->data<int64_t>();
  with_float_type(logits.dtype, [&]<class T> {
    T *maxima = outputs[loss.kStatistics]->data<T>(), *sums = maxima + rows;
    const Scratch<T> buffer(loss.reduction == Reduction::None ? 0 : rows);
    T* losses = loss.reduction == Reduction::None ? outputs[loss.kLoss]->data<T>() : buffer.data();
    for_bands<T>(logits, [&](int64_t top, int64_t height, const T* x) {
      if (classes <= kLanes<T>) {
        for_narrow_rows(x, height, classes,
                        [&](int64_t first, int64_t count, const Vec<T>* columns) TG_LAMBDA {
                          Vec<T> largest = columns[0], sum(0);
                          for (int64_t c = 1; c < classes; ++c) largest = max(largest, columns[c]);
                          for (int64_t c = 0; c < classes; ++c)
                            sum += math::exp(columns[c] - largest);
                          store(maxima + top + first, largest, count);
                          store(sums + top + first, sum, count);
                        });
      } else {
        for (int64_t r = 0; r < height; ++r) {
          const T* row = x + r * classes;
          sums[top + r] = sum_exponentials(row, classes, maxima[top + r] = row_max(row, classes));
        }
      }
      map_row(height, losses + top, [](Vec<T> sum) { return log(sum); }, sums + top);
      for (int64_t row = top; row < top + height; ++row, x += classes) {
        const bool counts = labels[row] != loss.ignore_index;
        losses[row] = counts ? losses[row] + (maxima[row] - x[labels[row]]) : 0;
      }
    });
    const double total = std::accumulate(losses, losses + rows, 0.0);
    if (loss.reduction != Reduction::None) *outputs[loss.kLoss]->data<T>() = T(total / divisor);
  });
}

template <>
void run(const kernel::CrossEntropyBackward& loss, Views inputs, Views outputs) {
  const View& logits = *inputs[loss.kLogits];
  const double share = 1 / divisor_of(loss, logits, *inputs[loss.kLabels]);
  const int64_t rows = logits.shape[0], classes = logits.shape[1],
                *labels = inputs[loss.kLabels]->data<int64_t>();
  with_float_type(logits.dtype, [&]<class T> {
    const T *g = inputs[loss.kDLoss]->data<T>(), *maxima = inputs[loss.kStatistics]->data<T>(),
            *sums = maxima + rows;
    // Stores weight * (probabilities - one-hot label), from the exponentials of a row.
    const auto finish_row = [&](int64_t row, T* dx, const auto& exponentials) TG_LAMBDA {
      const bool counts = labels[row] != loss.ignore_index;
      const T weight = counts ? T(g[loss.reduction == Reduction::None ? row : 0] * share) : 0,
              scale = weight / sums[row];
      for_vectors<T>(classes, [&](int64_t i, int64_t n) TG_LAMBDA {
        const Vec<T> scaled = exponentials(i, n) * scale;
        const auto is_label = first_lanes<T>(labels[row] - i + 1) ^ first_lanes<T>(labels[row] - i);
        store(dx + i, weight == 0 ? Vec<T>(0) : select(is_label, scaled - weight, scaled), n);
      });
    };
    const View& gradient = *outputs[loss.kDLogits];
    const bool converts = gradient.dtype != kDTypeOf<T>;
    for_bands<T>(logits, [&](int64_t top, int64_t height, const T* x) {
      const Scratch<T> wide(converts ? height * classes : 0);
      T* dx = converts ? wide.data() : gradient.data<T>() + top * classes;
      if (classes <= kLanes<T>) {
        for_narrow_rows(x, height, classes,
                        [&](int64_t first, int64_t count, Vec<T>(&columns)[kLanes<T>]) TG_LAMBDA {
                          const Vec<T> largest = load(maxima + top + first, count);
                          for (int64_t c = 0; c < classes; ++c)
                            columns[c] = math::exp(columns[c] - largest);
                          transpose(columns);
                          for (int64_t r = first; r < first + count; ++r)
                            finish_row(top + r, dx + r * classes, [&](int64_t, int64_t) TG_LAMBDA {
                              return columns[r - first];
                            });
                        });
      } else {
        for (int64_t r = 0; r < height; ++r) {
          finish_row(top + r, dx + r * classes, [&](int64_t i, int64_t n) TG_LAMBDA {
            return math::exp(load(x + r * classes + i, n) - maxima[top + r]);
          });
        }
      }
      if (converts)
        convert(height * classes, dx, kDTypeOf<T>, rows_from(gradient, top).data, gradient.dtype);
    });
  });
}

}  // namespace tg::cpu
