// The recurrence of an LSTM. The gates are, in order: input, forget, candidate and output.
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/vector_math.h"
#include "cpu/lookahead.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

// The recurrent weight, packed once for all the steps.
template <class T>
class RecurrentWeight {
 public:
  RecurrentWeight(int64_t k, int64_t n, Matrix<T> b)
      : k_(k),
        n_(n),
        memory_(packed_size<T>(k, n)),
        panels_(pack_panels(k, n, b, memory_.data())) {}

  // c = a @ weight + addend
  void apply(int64_t rows, const T* a, T* c, const T* addend, bool shares_columns) const {
    const auto multiply_columns = [&](int64_t begin, int64_t end) {
      const int64_t first = begin * kPanelWidth<T>,
                    width = std::min(end * kPanelWidth<T>, n_) - first;
      multiply_panels<T>(rows, width, k_, {const_cast<T*>(a), k_}, panels_.at(0, first),
                         {c + first, n_}, Matrix<T>{const_cast<T*>(addend), n_}.at(0, first));
    };
    const int64_t panels = ceil_div(n_, kPanelWidth<T>);
    if (!shares_columns) return multiply_columns(0, panels);
    parallel_for(panels, (rows + 8) * k_ * kPanelVectors, multiply_columns);
  }

 private:
  int64_t k_, n_;
  Scratch<T> memory_;
  Panels<T> panels_;
};

template <class T>
MemoryRange range_of(const T* first, int64_t count) {
  return {reinterpret_cast<const char*>(first), count * int64_t(sizeof(T))};
}

// Sequences are independent, so each thread takes some through all the steps and never waits for
// another. With too few for that, threads share the columns of each step's product instead.
template <class Body>
void for_sequences(int64_t steps, int64_t batch, int64_t hidden, const Body& body) {
  const int64_t tasks = std::min<int64_t>(host.num_threads(), batch / 4);
  if (tasks < 2 || steps * batch * hidden * hidden < 4 * kGrain) return body(0, batch, true);
  parallel_tasks(
      tasks, [&](int64_t task) { body(batch * task / tasks, batch * (task + 1) / tasks, false); });
}

}  // namespace

template <>
void run(const kernel::Lstm& lstm, Views inputs, Views outputs) {
  const int64_t steps = inputs[lstm.kFromInputs]->shape[0],
                batch = inputs[lstm.kFromInputs]->shape[1], hidden = inputs[lstm.kWeight]->shape[1];
  with_float_type(inputs[lstm.kFromInputs]->dtype, [&]<class T> {
    const RecurrentWeight<T> weight(hidden, 4 * hidden,
                                    {inputs[lstm.kWeight]->data<T>(), 1, hidden});
    T *kept_gates = data_or_null<T>(outputs[lstm.kGates]),
      *kept_cells = data_or_null<T>(outputs[lstm.kCells]);
    for_sequences(steps, batch, hidden, [&](int64_t begin, int64_t end, bool shares_columns) {
      const int64_t rows = end - begin;
      const Scratch<T> sums(rows * 4 * hidden);
      const T* previous = inputs[lstm.kH0]->data<T>() + begin * hidden;
      T* cells = outputs[lstm.kLastCell]->data<T>() + begin * hidden;
      std::copy_n(inputs[lstm.kC0]->data<T>() + begin * hidden, rows * hidden, cells);
      for (int64_t step = 0; step < steps; ++step) {
        const int64_t start = (step * batch + begin) * hidden;
        T* out = outputs[lstm.kStates]->data<T>() + start;
        const int64_t kept = kept_gates ? rows * hidden : 0;
        const MemoryRange upcoming[] = {range_of(out, rows * hidden),
                                        range_of(kept ? kept_gates + 4 * start : out, 4 * kept),
                                        range_of(kept ? kept_cells + start : out, kept)};
        const Lookahead lookahead(upcoming);
        weight.apply(rows, previous, sums.data(), inputs[lstm.kFromInputs]->data<T>() + 4 * start,
                     shares_columns);
        for (int64_t at = 0; at < rows * hidden; at += hidden) {
          for_vectors<T>(hidden, [&](int64_t j, int64_t n) TG_LAMBDA {
            Vec<T> gate[4];
            unrolled<4>([&](int g) TG_LAMBDA {
              const int64_t place = 4 * at + g * hidden + j;
              gate[g] =
                  g == 2 ? math::tanh(load(&sums[place], n)) : math::sigmoid(load(&sums[place], n));
              if (kept_gates) store(kept_gates + 4 * start + place, gate[g], n);
            });
            const Vec<T> cell = fma(gate[1], load(cells + at + j, n), gate[0] * gate[2]);
            store(cells + at + j, cell, n);
            if (kept_cells) store(kept_cells + start + at + j, cell, n);
            store(out + at + j, gate[3] * math::tanh(cell), n);
          });
        }
        previous = out;
      }
    });
  });
}

template <>
void run(const kernel::LstmBackward& lstm, Views inputs, Views outputs) {
  const int64_t steps = inputs[lstm.kDStates]->shape[0], batch = inputs[lstm.kDStates]->shape[1],
                hidden = inputs[lstm.kDStates]->shape[2];
  with_float_type(inputs[lstm.kDStates]->dtype, [&]<class T> {
    const RecurrentWeight<T> weight(4 * hidden, hidden, {inputs[lstm.kWeight]->data<T>(), hidden});
    for_sequences(steps, batch, hidden, [&](int64_t begin, int64_t end, bool shares_columns) {
      const int64_t rows = end - begin;
      T *dh = outputs[lstm.kDH0]->data<T>() + begin * hidden,
        *dc = outputs[lstm.kDC0]->data<T>() + begin * hidden;
      std::fill_n(dh, rows * hidden, 0);
      std::copy_n(inputs[lstm.kDLastCell]->data<T>() + begin * hidden, rows * hidden, dc);
      for (int64_t step = steps - 1; step >= 0; --step) {
        const int64_t start = (step * batch + begin) * hidden;
        const T *g = inputs[lstm.kDStates]->data<T>() + start,
                *gates = inputs[lstm.kGates]->data<T>() + 4 * start,
                *cells = inputs[lstm.kCells]->data<T>() + start;
        const T* earlier_cells =
            step ? cells - batch * hidden : inputs[lstm.kC0]->data<T>() + begin * hidden;
        T* d_gates = outputs[lstm.kDFromInputs]->data<T>() + 4 * start;
        for (int64_t at = 0; at < rows * hidden; at += hidden) {
          for_vectors<T>(hidden, [&](int64_t j, int64_t n) TG_LAMBDA {
            const auto gate = [&](int which) TG_LAMBDA {
              return load(gates + 4 * at + which * hidden + j, n);
            };
            const Vec<T> input = gate(0), forget = gate(1), candidate = gate(2), output = gate(3);
            const Vec<T> d_hidden = load(g + at + j, n) + load(dh + at + j, n),
                         squashed = math::tanh(load(cells + at + j, n));
            const Vec<T> d_cell =
                load(dc + at + j, n) + d_hidden * output * (T(1) - squashed * squashed);
            T* to = d_gates + 4 * at + j;
            store(to, d_cell * candidate * input * (T(1) - input), n);
            store(to + hidden, d_cell * load(earlier_cells + at + j, n) * forget * (T(1) - forget),
                  n);
            store(to + 2 * hidden, d_cell * input * (T(1) - candidate * candidate), n);
            store(to + 3 * hidden, d_hidden * squashed * output * (T(1) - output), n);
            store(dc + at + j, d_cell * forget, n);
          });
        }
        const int64_t back = step ? batch * hidden : 0, count = rows * hidden;
        const MemoryRange upcoming[] = {
            range_of(gates - 4 * back, 4 * count), range_of(d_gates - 4 * back, 4 * count),
            range_of(g - back, count), range_of(step > 1 ? earlier_cells - back : cells, count)};
        const Lookahead lookahead(upcoming);
        weight.apply(rows, d_gates, dh, nullptr, shares_columns);
      }
    });
  });
}

}  // namespace tg::cpu
