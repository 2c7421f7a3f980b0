// Softmax and cross-entropy, a row at a time.
#include <cmath>

#include "cpu/kernels/rows.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

using kernel::Reduction;

// Calls `body(row, start, length)` for each row of `x`.
template <class Body>
void for_rows(const View& x, const Body& body) {
  const int64_t length = x.ndim() ? x.shape.back() : 1;
  if (length == 0) return;
  parallel_for(x.numel() / length, 6 * length + 200, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row, row * length, length);
  });
}

// How many labels count. Raises on one that is out of range.
int64_t count_labels(const View& labels, int64_t classes, int64_t ignore_index) {
  int64_t counted = 0;
  for (int64_t label : std::span(labels.data<int64_t>(), labels.numel())) {
    if (label == ignore_index) continue;
    if (label < 0 || label >= classes) {
      fail(Fault::Index, "cross_entropy: label ", label, " is out of range for ", classes,
           " classes; labels run from 0 to ", classes - 1);
    }
    ++counted;
  }
  return counted;
}

double divisor_of(const kernel::CrossEntropy& loss, const View& logits, const View& labels) {
  const int64_t counted = count_labels(labels, logits.shape[1], loss.ignore_index);
  return loss.reduction == Reduction::Mean ? double(std::max<int64_t>(counted, 1)) : 1;
}

}  // namespace

template <>
void run(const kernel::Softmax& softmax, Views inputs, Views outputs) {
  with_float_type(inputs[0]->dtype, [&]<class T> {
    for_rows(*inputs[0], [&](int64_t, int64_t start, int64_t length) {
      const T* x = inputs[0]->data<T>() + start;
      T* y = outputs[0]->data<T>() + start;
      const T largest = row_max(x, length);
      if (softmax.log) {
        const T log_sum = std::log(sum_exponentials(x, length, largest));
        map_row(length, y, [=](Vec<T> v) { return v - largest - log_sum; }, x);
      } else {
        const T scale = 1 / sum_exponentials(x, length, largest, y);
        map_row(length, y, [=](Vec<T> v) { return v * scale; }, y);
      }
    });
  });
}

template <>
void run(const kernel::SoftmaxBackward& softmax, Views inputs, Views outputs) {
  with_float_type(inputs[0]->dtype, [&]<class T> {
    for_rows(*inputs[0], [&](int64_t, int64_t start, int64_t length) {
      const T *g = inputs[0]->data<T>() + start, *y = inputs[1]->data<T>() + start;
      T* dx = outputs[0]->data<T>() + start;
      const T total = row_sum<T>(length, [&](int64_t i, int64_t n) TG_LAMBDA {
        return softmax.log ? load(g + i, n) : load(g + i, n) * load(y + i, n);
      });
      if (softmax.log) {
        map_row(length, dx, [=](Vec<T> g, Vec<T> y) { return g - math::exp(y) * total; }, g, y);
      } else {
        map_row(length, dx, [=](Vec<T> g, Vec<T> y) { return y * (g - total); }, g, y);
      }
    });
  });
}

// A row's statistics are its largest logit and its sum of exponentials. Kept apart, they lose
// nothing to large logits.
template <>
void run(const kernel::CrossEntropy& loss, Views inputs, Views outputs) {
  const View& logits = *inputs[0];
  const double divisor = divisor_of(loss, logits, *inputs[1]);
  const int64_t rows = logits.shape[0], *labels = inputs[1]->data<int64_t>();
  with_float_type(logits.dtype, [&]<class T> {
    const Scratch<T> buffer(loss.reduction == Reduction::None ? 0 : rows);
    T* losses = loss.reduction == Reduction::None ? outputs[0]->data<T>() : buffer.data();
    T* statistics = outputs[1]->data<T>();
    std::fill_n(losses, rows, 0);
    for_rows(logits, [&](int64_t row, int64_t start, int64_t classes) {
      if (labels[row] == loss.ignore_index) return;
      const T* x = logits.data<T>() + start;
      const T largest = statistics[2 * row] = row_max(x, classes);
      const T sum = statistics[2 * row + 1] = sum_exponentials(x, classes, largest);
      losses[row] = std::log(sum) + (largest - x[labels[row]]);
    });
    if (loss.reduction == Reduction::None) return;
    const T total = row_sum<T>(rows, [&](int64_t i, int64_t n) { return load(losses + i, n); });
    *outputs[0]->data<T>() = T(total / divisor);
  });
}

template <>
void run(const kernel::CrossEntropyBackward& loss, Views inputs, Views outputs) {
  const View& logits = *inputs[1];
  const double divisor = divisor_of(loss, logits, *inputs[2]);
  const int64_t* labels = inputs[2]->data<int64_t>();
  with_float_type(logits.dtype, [&]<class T> {
    const T *g = inputs[0]->data<T>(), *statistics = inputs[3]->data<T>();
    for_rows(logits, [&](int64_t row, int64_t start, int64_t classes) {
      T* dx = outputs[0]->data<T>() + start;
      const T weight = T(g[loss.reduction == Reduction::None ? row : 0] / divisor);
      if (labels[row] == loss.ignore_index || weight == 0) {
        std::fill_n(dx, classes, 0);
        return;
      }
      const T largest = statistics[2 * row], scale = weight / statistics[2 * row + 1];
      map_row(
          classes, dx, [=](Vec<T> x) { return math::exp(x - largest) * scale; },
          logits.data<T>() + start);
      dx[labels[row]] -= weight;
    });
  });
}

}  // namespace tg::cpu
