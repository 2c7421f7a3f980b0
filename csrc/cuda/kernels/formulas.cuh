// Elementwise formulas that the backend uses itself. A printed program has the same form.
#pragma once

#include "operations.cuh"

#define TG_FORMULA(outputs)                \
  static constexpr int kOutputs = outputs; \
  template <class T>                       \
  static __forceinline__ void apply(T* in, T* out)

struct Copy {
  TG_FORMULA(1) { out[0] = in[0]; }
};

// A product, its addend, and the other inputs of its epilogue.
template <class Epilogue>
struct AddThen {
  TG_FORMULA(Epilogue::kOutputs) {
    in[1] = op::add(in[0], in[1]);
    Epilogue::apply(in + 1, out);
  }
};

// x, an exception
struct ZeroIfEqual {
  TG_FORMULA(1) { out[0] = in[0] == in[1] ? 0 : in[0]; }
};

// a, b
struct Gap {
  TG_FORMULA(1) { out[0] = in[0] - in[1]; }
};

// a, b, weight
struct WeightedGap {
  TG_FORMULA(1) { out[0] = op::chain(in[2], in[0] - in[1]); }
};

// x, mean -> half the gap, which cannot overflow
struct HalfGap {
  TG_FORMULA(1) { out[0] = in[0] / 2 - in[1] / 2; }
};

// A rough mean of values in some unit, and the mean and the root mean square of their gaps from it
// -> a norm's statistics, as core/instruction.h describes them. Returns the deviation.
template <class T>
__forceinline__ T find_statistics(T unit, T mean, T mean_gap, T spread, T epsilon, T* statistics) {
  const T share = spread == 0 ? 0 : mean_gap / spread;
  const T deviation = spread * sqrt(fmax((1 - share) * (1 + share), T(0)));
  const T nearest = mean + mean_gap, scale = 1 / hypot(deviation, sqrt(epsilon) * unit);
  statistics[0] = unit, statistics[1] = nearest, statistics[2] = scale;
  statistics[3] = ((nearest - mean) - mean_gap) * scale;
  return deviation;
}

template <class T>
__forceinline__ T standardised(T x, const T* statistics) {
  return fma(x * statistics[0] - statistics[1], statistics[2], statistics[3]);
}

// A rough mean, the mean and the root mean square of the half gaps, epsilon -> the mean, the
// variance and the statistics
struct BatchStatistics {
  TG_FORMULA(6) {
    const T deviation = 2 * find_statistics(T(0.5), in[0] / 2, in[1], in[2], in[3], out + 2);
    out[0] = 2 * out[3], out[1] = deviation * deviation;
  }
};

// x, the statistics, weight, bias
struct BatchNormalise {
  TG_FORMULA(1) { out[0] = fma(standardised(in[0], in + 1), in[5], in[6]); }
};

// gradient, x, the statistics -> the terms of the weight's and the bias's gradients
struct NormTerms {
  TG_FORMULA(2) { out[0] = in[0] * standardised(in[1], in + 2), out[1] = in[0]; }
};

// The same, then the weight, those two gradients and 1 / count -> the gradient of x
struct BatchNormGradient {
  TG_FORMULA(1) {
    const T centred = in[0] - (in[8] + standardised(in[1], in + 2) * in[7]) * in[9];
    out[0] = centred * in[6] * (in[2] * in[4]);
  }
};

// The gates' four sums, the cell -> the hidden state, the cell, the cell again, the four gates
struct LstmCell {
  TG_FORMULA(7) {
    T* gates = out + 3;
#pragma unroll
    for (int i = 0; i < 4; ++i) gates[i] = i == 2 ? tanh(in[i]) : op::sigmoid(in[i]);
    out[1] = out[2] = fma(gates[1], in[4], gates[0] * gates[2]);
    out[0] = gates[3] * tanh(out[1]);
  }
};

// The four gates, the cell, the earlier cell, the output's gradient, and the gradients of h and c
// from the later step -> those of the four sums and of the earlier cell
struct LstmCellBackward {
  TG_FORMULA(5) {
    const T input = in[0], forget = in[1], candidate = in[2], output = in[3];
    const T squashed = tanh(in[4]), d_hidden = in[6] + in[7];
    const T d_cell = in[8] + d_hidden * output * (1 - squashed * squashed);
    out[0] = d_cell * candidate * input * (1 - input);
    out[1] = d_cell * in[5] * forget * (1 - forget);
    out[2] = d_cell * input * (1 - candidate * candidate);
    out[3] = d_hidden * squashed * output * (1 - output);
    out[4] = d_cell * forget;
  }
};
