// Softmax, cross-entropy and layer norm, on contiguous rows.
#pragma once

#include "formulas.cuh"
#include "team.cuh"

template <class T>
struct Softmax {
  Rows rows;
  Value input, output;
  i64 is_log;

  __forceinline__ void run() const {
    const Team team = rows.team();
    T *x = rows.of<T>(input, team), *y = rows.of<T>(output, team);
    const T largest = team.max<T>([&](i64 i) { return at(x + i); });
    const T sum = team.sum<T>([&](i64 i) { return exp(at(x + i) - largest); });
    const T log_sum = log(sum), scale = 1 / sum;
    team.each([&](i64 i) {
      const T shifted = at(x + i) - largest;
      at(y + i) = is_log ? shifted - log_sum : exp(shifted) * scale;
    });
  }
};

template <class T>
struct SoftmaxBackward {
  Rows rows;
  Value gradient, result, output;
  i64 is_log;

  __forceinline__ void run() const {
    const Team team = rows.team();
    T *g = rows.of<T>(gradient, team), *y = rows.of<T>(result, team),
      *dx = rows.of<T>(output, team);
    const T total = team.sum<T>([&](i64 i) { return is_log ? at(g + i) : at(g + i) * at(y + i); });
    team.each([&](i64 i) {
      at(dx + i) = is_log ? at(g + i) - exp(at(y + i)) * total : at(y + i) * (at(g + i) - total);
    });
  }
};

// The statistics are each row's largest logit, and then what a mean is divided by.
template <class T>
struct CrossEntropy {
  Rows rows;
  Value logits, labels, losses, statistics;
  i64 ignore_index, averages;
  i64 blocks;   // How many blocks' worth of rows this launch takes.
  Value total;  // Only for a launch of one block.

  __forceinline__ void run() const {
    const i64* label_of = labels.pointer<i64>();
    T* loss_of = losses.pointer<T>();
    for (i64 block = blockIdx.x; block < blocks; block += gridDim.x) {
      const Team team = rows.team(block);
      const T* x = rows.of<T>(logits, team);
      const T largest = team.max<T>([&](i64 i) { return at(x + i); });
      const T sum = team.sum<T>([&](i64 i) { return exp(at(x + i) - largest); });
      if (!team.leads) continue;
      const i64 label = at(label_of + team.row);
      at(statistics.pointer<T>() + team.row) = largest;
      at(loss_of + team.row) = label == ignore_index ? 0 : log(sum) + (largest - at(x + label));
    }
    if (!total.integer()) return;
    __syncthreads();
    const Team all = Rows{1, rows.count, kThreads}.team();
    const double sum = all.sum<double>([&](i64 i) { return at(loss_of + i); });
    const i64 counted = all.sum<i64>([&](i64 i) { return at(label_of + i) != ignore_index; });
    if (!all.leads) return;
    at(total.pointer<T>()) = T(averages ? sum / double(greater(counted, 1)) : sum);
    if (rows.count > 0) at(statistics.pointer<T>() + rows.count) = T(counted);
  }
};

template <class T>
struct CrossEntropyBackward {
  Rows rows;
  Value gradient, logits, labels, statistics, output;
  i64 ignore_index, averages, is_reduced;

  __forceinline__ void run() const {
    const Team team = rows.team();
    T *x = rows.of<T>(logits, team), *dx = rows.of<T>(output, team);
    const i64 label = at(labels.pointer<i64>() + team.row);
    const T largest = at(statistics.pointer<T>() + team.row);
    const T counted = averages ? at(statistics.pointer<T>() + rows.count) : 1;
    const T g = at(gradient.pointer<T>() + (is_reduced ? 0 : team.row));
    const T weight = label == ignore_index ? 0 : g / counted;
    const T scale = weight / team.sum<T>([&](i64 i) { return exp(at(x + i) - largest); });
    team.each([&](i64 i) {
      at(dx + i) = weight == 0 ? 0 : exp(at(x + i) - largest) * scale - (i == label ? weight : 0);
    });
  }
};

// A power of two that brings values up to this size to where their squares can be summed.
template <class T>
__forceinline__ T unit_for(T size) {
  if constexpr (sizeof(T) == 4)
    return size > 0x1p40f ? 0x1p-72f : size < 0x1p-30f ? 0x1p80f : 1;
  else
    return size > 0x1p400 ? 0x1p-600 : size < 0x1p-400 ? 0x1p600 : 1;
}

template <class T>
struct LayerNorm {
  Rows rows;
  Value input, weight, bias, output, statistics;
  double epsilon;
  i64 centres;

  __forceinline__ void run() const {
    const Team team = rows.team();
    T *x = rows.of<T>(input, team), *y = rows.of<T>(output, team);
    const T *w = weight.pointer<T>(), *b = bias.pointer<T>(), length = T(rows.length);
    const T largest = team.max<T>([&](i64 i) { return fabs(at(x + i)); });
    const T unit = unit_for(fmax(largest, sqrt(T(epsilon))));
    const T mean = centres ? team.sum<T>([&](i64 i) { return at(x + i) * unit; }) / length : 0;
    const auto gap = [&](i64 i) { return at(x + i) * unit - mean; };
    const T mean_gap = centres ? team.sum<T>(gap) / length : 0;
    const T spread = sqrt(team.sum<T>([&](i64 i) { return gap(i) * gap(i); }) / length);
    T own[4];
    find_statistics(unit, mean, mean_gap, spread, T(epsilon), own);
    team.each([&](i64 i) {
      at(y + i) = fma(standardised(at(x + i), own), w ? at(w + i) : T(1), b ? at(b + i) : T(0));
    });
    for (int i = 0; team.leads && i < 4; ++i)
      at(statistics.pointer<T>() + 4 * team.row + i) = own[i];
  }
};

template <class T>
struct LayerNormBackward {
  Rows rows;
  Value gradient, input, weight, statistics, output;
  i64 centres;

  __forceinline__ void run() const {
    const Team team = rows.team();
    T *g = rows.of<T>(gradient, team), *x = rows.of<T>(input, team), *dx = rows.of<T>(output, team);
    const T *w = weight.pointer<T>(), *saved = statistics.pointer<T>() + 4 * team.row;
    const T own[] = {at(saved), at(saved + 1), at(saved + 2), at(saved + 3)};
    const T scale = own[0] * own[2], length = T(rows.length);
    const auto z = [&](i64 i) { return standardised(at(x + i), own); };
    const auto u = [&](i64 i) { return w ? at(g + i) * at(w + i) : at(g + i); };
    const T mean_u = centres ? team.sum<T>(u) / length : 0;
    const T mean_uz = team.sum<T>([&](i64 i) { return u(i) * z(i); }) / length;
    team.each([&](i64 i) { at(dx + i) = (u(i) - mean_u - z(i) * mean_uz) * scale; });
  }
};
