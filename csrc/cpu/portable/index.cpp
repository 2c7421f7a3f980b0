// Reading and writing through index tensors.
#include "cpu/loop_nest.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

// Calls `body(i, offset)` for the i-th element of `shape` under `strides`.
template <class Body>
void for_offsets(const Dims& shape, const Dims& strides, const Body& body) {
  LoopNest nest(1);
  for (int axis = 0; axis < shape.size(); ++axis) {
    nest.add_loop(shape[axis], [&](size_t) { return strides[axis]; });
  }
  const LoopNest::Loop inner = nest.pop_loop();
  const int64_t rows = nest.count(), length = inner.size, stride = inner.strides[0];
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t origin = nest.offset(0, row);
    for (int64_t i = 0; i < length; ++i) body(row * length + i, origin + i * stride);
  }
}

// Pairs each slice of `listed` (index shape, rest) with the slice of `indexed` that it names.
class Pairing {
 public:
  Pairing(const kernel::Gather& attributes, const View& indexed, const View& listed, Views indices)
      : axes_(int(indices.size())),
        shape_(listed.shape.first(listed.ndim() - (indexed.ndim() - axes_))),
        count_(shape_.product()),
        indexed_offsets_(count_),
        listed_offsets_(count_) {
    Dims own_positions = Dims::filled(shape_.size(), 0);
    int64_t finest = INT64_MAX;
    for (int axis = 0; axis < axes_; ++axis) {
      if (!indices[axis]) own_positions[axis] = indexed.strides[axis];
      if (indexed.shape[axis] > 1) finest = std::min(finest, std::abs(indexed.strides[axis]));
    }
    for_offsets(shape_, own_positions, [&](int64_t i, int64_t at) { indexed_offsets_[i] = at; });
    for_offsets(shape_, listed.strides, [&](int64_t i, int64_t at) { listed_offsets_[i] = at; });
    for (int axis = 0; axis < axes_; ++axis) {
      if (indices[axis])
        add_index(attributes, *indices[axis], indexed.shape[axis], indexed.strides[axis]);
    }

    for (int axis = axes_; axis < indexed.ndim(); ++axis) {
      rest_.add_loop(indexed.shape[axis], [&](size_t i) {
        return i ? listed.strides[axis - axes_ + shape_.size()] : indexed.strides[axis];
      });
    }
    const bool has_runs = rest_.depth() && std::abs(rest_.strides[0].back()) <= finest;
    run_ = has_runs ? rest_.pop_loop() : LoopNest(2).pop_loop();
  }

  // Calls `move(indexed element, listed element)` for all pairs, in parallel.
  template <class T, class Move>
  void read(T* indexed, T* listed, const Move& move) const {
    parallel_for(rest_.count() * count_, run_.size + 16, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t first = begin % count_, last = std::min(count_, first + end - begin);
        move_runs(indexed, listed, begin / count_, first, last, move, [](int64_t) { return true; });
        begin += last - first;
      }
    });
  }

  // The same, but each indexed element belongs to one task, which visits its pairs in order. So
  // repeated indices need no locks, and sums come out the same for any number of threads.
  template <class T, class Move>
  void write(T* indexed, T* listed, const Move& move) const {
    const int64_t work = count_ * (run_.size + 16);
    const bool shares = rest_.count() == 1 && run_.size >= 16 && work >= 4 * kGrain;
    const uint64_t owners = shares ? host.num_threads() : 1;
    parallel_for(rest_.count() * owners, work, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const uint64_t owner = task % owners;
        move_runs(indexed, listed, task / owners, 0, count_, move, [=](int64_t offset) {
          return (uint64_t(offset) * 0x9E3779B97F4A7C15 >> 32) * owners >> 32 == owner;
        });
      }
    });
  }

 private:
  void add_index(const kernel::Gather& attributes, const View& index, int64_t size,
                 int64_t stride) {
    const int64_t *values = index.data<int64_t>(), lowest = attributes.wraps_negatives ? -size : 0;
    Dims strides = shape_;
    for (int axis = 0; axis < shape_.size(); ++axis) {
      strides[axis] = broadcast_stride(index, axis, shape_.size());
    }
    for_offsets(shape_, strides, [&](int64_t i, int64_t at) {
      const int64_t value = values[at];
      if (value < lowest || value >= size) {
        fail(Fault::Index, attributes.op, ": index ", value, " is out of range for size ", size);
      }
      indexed_offsets_[i] += (value < 0 ? value + size : value) * stride;
    });
  }

  template <class T, class Move, class Filter>
  void move_runs(T* indexed, T* listed, int64_t outer, int64_t first, int64_t last,
                 const Move& move, const Filter& is_mine) const {
    indexed += rest_.offset(0, outer);
    listed += rest_.offset(1, outer);
    const int64_t length = run_.size, a_step = run_.strides[0], b_step = run_.strides[1];
    const int64_t *a_offsets = indexed_offsets_.data(), *b_offsets = listed_offsets_.data();
    for (int64_t i = first; i < last; ++i) {
      T* __restrict a = indexed + a_offsets[i];
      T* __restrict b = listed + b_offsets[i];
      if (length == 1) {
        move(*a, *b);
      } else if (!is_mine(a_offsets[i])) {
        continue;
      } else if (a_step == 1 && b_step == 1) {
        // The processor cannot guess which row comes next.
        constexpr int64_t kLine = 64 / sizeof(T);
        const T* later = indexed + a_offsets[std::min(i + 2, last - 1)];
        int64_t j = 0;
        for (; j + kLine <= length; j += kLine) {
          __builtin_prefetch(later + j);
          for (int64_t k = j; k < j + kLine; ++k) move(a[k], b[k]);
        }
        for (; j < length; ++j) move(a[j], b[j]);
      } else {
        for (int64_t j = 0; j < length; ++j) move(a[j * a_step], b[j * b_step]);
      }
    }
  }

  int axes_;
  Dims shape_;
  int64_t count_;
  Scratch<int64_t> indexed_offsets_, listed_offsets_;
  LoopNest rest_{2};
  LoopNest::Loop run_;  // The innermost loop of the rest, if it is the finest in memory.
};

}  // namespace

template <>
void run(const kernel::Gather& gather, Views inputs, Views outputs) {
  const View &source = *inputs[0], &out = *outputs[0];
  const Pairing pairing(gather, source, out, inputs.subspan(1));
  with_bits_type(out.dtype, [&]<class T> {
    pairing.read(source.data<T>(), out.data<T>(), [](T& from, T& to) { to = from; });
  });
}

template <>
void run(const kernel::Scatter& scatter, Views inputs, Views outputs) {
  const View &values = *inputs[0], &out = *outputs[0];
  const Pairing pairing(scatter, out, values, inputs.subspan(1));
  if (!scatter.adds) {
    with_bits_type(out.dtype, [&]<class T> {
      pairing.write(out.data<T>(), values.data<T>(), [](T& to, T& from) { to = from; });
    });
  } else if (out.dtype == DType::Bool) {
    pairing.write(out.data(), values.data(), [](char& to, char& from) { to |= from; });
  } else {
    with_compute_type(out.dtype, [&]<class T> {
      pairing.write(out.data<T>(), values.data<T>(), [](T& to, T& from) { to += from; });
    });
  }
}

template <>
void run(const kernel::Nonzero&, Views inputs, Views outputs) {
  const View& mask = *inputs[0];
  const int ndim = mask.ndim();
  int64_t* out = outputs[0]->data<int64_t>();
  const int64_t* end = out + outputs[0]->numel();
  const uint8_t *flag = mask.data<uint8_t>(), *last_flag = flag + mask.numel();
  for (Dims position = Dims::filled(ndim, 0); out < end && flag < last_flag; ++flag) {
    for (int axis = 0; axis < ndim; ++axis) out[axis] = position[axis];
    out += *flag ? ndim : 0;
    for (int axis = ndim - 1; axis >= 0 && ++position[axis] == mask.shape[axis]; --axis) {
      position[axis] = 0;
    }
  }
}

}  // namespace tg::cpu
