// Reading and writing through index tensors. Each slice of `listed` (index shape, rest) is paired
// with the slice of `indexed` that the indices name.
#include "core/index_limits.h"
#include "core/loop_nest.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

constexpr int64_t kChunk = 512;

// Works out where the slices lie, a chunk at a time.
class Offsets {
 public:
  Offsets(const kernel::Gather& attributes, const View& indexed, const View& listed, Views indices)
      : shape(listed.shape.first(listed.ndim() - indexed.ndim() + int(indices.size()))),
        attributes_(attributes),
        indexed_(indexed),
        listed_(listed),
        indices_(indices) {}

  const Dims shape;

  struct Chunk {
    int64_t count;
    const int64_t* indexed;
    int64_t first_listed, listed_step;
  };

  // Calls `body(chunk)` in order, for the slices from `begin` to `end` along `axis` of the index
  // shape. Returns false, early, on an index that is out of range.
  template <class Body>
  bool for_chunks(int axis, int64_t begin, int64_t end, const Body& body) const {
    LoopNest nest(indices_.size() + 2);
    for (int i = 0; i < shape.size(); ++i) {
      nest.add_loop(i == axis ? end - begin : shape[i], [&](size_t k) { return stride(k, i); });
    }
    const LoopNest::Loop inner = nest.pop_loop();
    for (int64_t row = 0, rows = nest.count(); row < rows; ++row) {
      for (int64_t start = 0; start < inner.size; start += kChunk) {
        const auto origin = [&](size_t k) {
          return (begin ? begin * stride(k, axis) : 0) + nest.offset(k, row) +
                 start * inner.strides[k];
        };
        const int64_t count = std::min(kChunk, inner.size - start);
        const int64_t own = origin(kOwn), own_step = inner.strides[kOwn];
        alignas(64) int64_t offsets[kChunk];
        for (int64_t i = 0; i < count; ++i) offsets[i] = own + i * own_step;
        for (size_t j = 0; j < indices_.size(); ++j) {
          if (!indices_[j]) continue;
          const int64_t* values = indices_[j]->data<int64_t>() + origin(j + 2);
          if (!add_index(int(j), values, inner.strides[j + 2], count, offsets)) return false;
        }
        body(Chunk{count, offsets, origin(kListed), inner.strides[kListed]});
      }
    }
    return true;
  }

  // Raises for the first index that is out of range, if there is one.
  void check() const {
    for (size_t j = 0; j < indices_.size() && shape.product() > 0; ++j) {
      if (!indices_[j]) continue;
      const View& index = *indices_[j];
      const int64_t size = indexed_.shape[int(j)], lowest = attributes_.wraps_negatives ? -size : 0;
      LoopNest nest = outer_loops(index.shape, 0, {&index});
      const LoopNest::Loop inner = nest.pop_loop();
      for (int64_t row = 0; row < nest.count(); ++row) {
        const int64_t *values = index.data<int64_t>() + nest.offset(0, row),
                      step = inner.strides[0];
        uint64_t farthest = 0;
        for_step(step, [&](auto step) {
          for (int64_t i = 0; i < inner.size; ++i)
            farthest = std::max<uint64_t>(farthest, values[i * step] - lowest);
        });
        for (int64_t i = 0; farthest >= uint64_t(size - lowest) && i < inner.size; ++i) {
          const int64_t value = values[i * step];
          if (value < lowest || value >= size) fail_index(attributes_, value, size);
        }
      }
    }
  }

  // The axis to share among threads: the first long one, or else the longest; -1 if there is none.
  // Writes along an axis without an index can never meet.
  int axis_to_share(bool writes) const {
    int best = -1;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (writes && !is_own(axis)) continue;
      if (best < 0 || (shape[best] < 16 && shape[axis] > shape[best])) best = axis;
    }
    return best;
  }

 private:
  static constexpr size_t kListed = 0, kOwn = 1;  // The operands of the loops. The indices follow.

  bool is_own(int axis) const { return size_t(axis) < indices_.size() && !indices_[axis]; }

  int64_t stride(size_t operand, int axis) const {
    if (operand == kListed) return listed_.strides[axis];
    if (operand == kOwn) return is_own(axis) ? indexed_.strides[axis] : 0;
    const View* index = indices_[operand - 2];
    return index ? broadcast_stride(*index, axis, shape.size()) : 0;
  }

  // Lets the compiler see the usual step.
  template <class Body>
  static void for_step(int64_t step, const Body& body) {
    step == 1 ? body(std::integral_constant<int64_t, 1>()) : body(step);
  }

  bool add_index(int axis, const int64_t* values, int64_t step, int64_t count,
                 int64_t* __restrict offsets) const {
    const int64_t size = indexed_.shape[axis], stride = indexed_.strides[axis];
    const int64_t wrap = attributes_.wraps_negatives ? size : 0;
    uint64_t farthest = 0;
    for_step(step, [&](auto step) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t place = values[i * step] + (values[i * step] < 0 ? wrap : 0);
        farthest = std::max<uint64_t>(farthest, place);
        offsets[i] += place * stride;
      }
    });
    return farthest < uint64_t(size);
  }

  const kernel::Gather& attributes_;
  const View &indexed_, &listed_;
  Views indices_;
};

// For slices of one element, whose offsets would be far larger than the data if they were stored.
template <class T, class Move>
void move_elements(const Offsets& offsets, bool writes, T* indexed, T* listed, const Move& move) {
  const int axis = offsets.axis_to_share(writes);
  const int64_t size = axis < 0 ? 1 : offsets.shape[axis];
  // Whole cache lines of a last axis go to one thread.
  const int64_t unit = axis == offsets.shape.size() - 1 && size >= 128 ? 64 : 1;
  const int64_t work = 4 * unit * (offsets.shape.product() / size);
  parallel_for(ceil_div(size, unit), work, [&](int64_t begin, int64_t end) {
    const auto move_chunk = [=](const Offsets::Chunk chunk) {
      T* other = listed + chunk.first_listed;
#pragma GCC unroll 4
      for (int64_t i = 0; i < chunk.count; ++i, other += chunk.listed_step)
        move(indexed[chunk.indexed[i]], *other);
    };
    if (!offsets.for_chunks(axis, begin * unit, std::min(end * unit, size), move_chunk))
      offsets.check();
  });
}

// Longer slices, whose offsets serve for every part of the rest.
class Slices {
 public:
  Slices(const Offsets& offsets, const View& indexed, const View& listed, int axes, bool writes)
      : count_(offsets.shape.product()), indexed_offsets_(count_), listed_offsets_(count_) {
    int64_t next = 0;
    const bool is_valid = offsets.for_chunks(-1, 0, 0, [&](const Offsets::Chunk& chunk) {
      for (int64_t i = 0; i < chunk.count; ++i) {
        indexed_offsets_[next + i] = chunk.indexed[i];
        listed_offsets_[next + i] = chunk.first_listed + i * chunk.listed_step;
      }
      next += chunk.count;
    });
    if (!is_valid) offsets.check();
    count_ = next;

    int64_t finest = INT64_MAX;
    for (int axis = 0; axis < axes; ++axis) {
      if (indexed.shape[axis] > 1) finest = std::min(finest, std::abs(indexed.strides[axis]));
    }
    for (int axis = axes; axis < indexed.ndim(); ++axis) {
      rest_.add_loop(indexed.shape[axis], [&](size_t i) {
        return i ? listed.strides[axis - axes + offsets.shape.size()] : indexed.strides[axis];
      });
    }
    const bool has_runs = rest_.depth() && std::abs(rest_.strides[0].back()) <= finest;
    run_ = rest_.pop_loop();
    // Short runs across the grain of `indexed` keep few of its lines in use at once.
    band_ = has_runs ? std::max<int64_t>(run_.size, 1) : run_.strides[1] == 1 ? 16 : 4;
    // Threads that write can each take their own part of every long row.
    if (writes && rest_.count() == 1 && count_ * band_ >= 4 * kGrain)
      band_ = std::min(band_,
                       std::max<int64_t>(round_up(ceil_div(band_, host.num_threads()), 16), 256));
    bands_ = ceil_div(run_.size, band_);
  }

  // Calls `move(indexed element, listed element)` for all pairs, in parallel.
  template <class T, class Move>
  void read(T* indexed, T* listed, const Move& move) const {
    parallel_for(parts() * count_, work_a_slice(), [&](int64_t begin, int64_t end) {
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
    const int64_t work = count_ * work_a_slice();
    const bool shares = parts() == 1 && run_.size >= 16 && work >= 4 * kGrain;
    const uint64_t owners = shares ? host.num_threads() : 1;
    parallel_for(parts() * owners, work, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const uint64_t owner = task % owners;
        move_runs(indexed, listed, task / owners, 0, count_, move, [=](int64_t offset) {
          return (uint64_t(offset) * 0x9E3779B97F4A7C15 >> 32) * owners >> 32 == owner;
        });
      }
    });
  }

 private:
  int64_t parts() const { return rest_.count() * bands_; }
  bool is_contiguous() const { return run_.strides[0] == 1 && run_.strides[1] == 1; }
  int64_t work_a_slice() const {
    return (run_.strides[0] == 1 && run_.strides[1] <= 1 ? 1 : 4) * band_ + 16;
  }

  template <class T, class Move, class Filter>
  void move_runs(T* indexed, T* listed, int64_t part, int64_t first, int64_t last, const Move& move,
                 const Filter& is_mine) const {
    const int64_t start = part % bands_ * band_, length = std::min(band_, run_.size - start);
    const int64_t a_step = run_.strides[0], b_step = run_.strides[1];
    indexed += rest_.offset(0, part / bands_) + start * a_step;
    listed += rest_.offset(1, part / bands_) + start * b_step;
    const int64_t *a_offsets = indexed_offsets_.data(), *b_offsets = listed_offsets_.data();
    const auto each_run = [&](const auto& body) {
      for (int64_t i = first; i < last; ++i) {
        if (is_mine(a_offsets[i])) body(i, indexed + a_offsets[i], listed + b_offsets[i]);
      }
    };
    if (is_contiguous()) {
      return each_run([&](int64_t i, T* a, T* b) {
        // The processor cannot guess which row comes next.
        const T* later = indexed + a_offsets[std::min(i + 2, last - 1)];
        for (int64_t j = 0; j < std::min<int64_t>(length, 1024); j += 64 / sizeof(T))
          __builtin_prefetch(later + j);
        move.run(a, b, length);
      });
    }
    if (Move::kWrites && a_step == 1 && b_step == 0) {
      return each_run([=](int64_t, T* a, T* b) {
        T value = *b;
        for (int64_t j = 0; j < length; ++j) move(a[j], value);
      });
    }
    each_run([=](int64_t, T* a, T* b) {
      int64_t j = 0;
      for (; j + 4 <= length; j += 4, a += 4 * a_step, b += 4 * b_step) {
        move(a[0], b[0]), move(a[a_step], b[b_step]);
        move(a[2 * a_step], b[2 * b_step]), move(a[3 * a_step], b[3 * b_step]);
      }
      for (; j < length; ++j, a += a_step, b += b_step) move(*a, *b);
    });
  }

  int64_t count_;
  Scratch<int64_t> indexed_offsets_, listed_offsets_;
  LoopNest rest_{2};
  LoopNest::Loop run_;  // The innermost loop of the rest, which is cut into bands.
  int64_t band_, bands_;
};

// What happens to a pair of elements, and to a pair of contiguous runs.
template <class T>
struct Read {
  static constexpr bool kWrites = false;
  void operator()(T& indexed, T& listed) const { listed = indexed; }
  void run(T* indexed, T* listed, int64_t length) const { std::copy_n(indexed, length, listed); }
};
template <class T>
struct Write {
  static constexpr bool kWrites = true;
  void operator()(T& indexed, T& listed) const { indexed = listed; }
  void run(T* indexed, T* listed, int64_t length) const { std::copy_n(listed, length, indexed); }
};
template <class T, class Combine = std::plus<>>
struct Add {
  static constexpr bool kWrites = true;
  void operator()(T& indexed, T& listed) const { indexed = T(Combine()(indexed, listed)); }
  void run(T* __restrict indexed, T* __restrict listed, int64_t length) const {
    for (int64_t i = 0; i < length; ++i) (*this)(indexed[i], listed[i]);
  }
};

template <class T, class Move>
void pair_up(const kernel::Gather& attributes, const View& indexed, const View& listed,
             Views indices, Move move) {
  const Offsets offsets(attributes, indexed, listed, indices);
  if (listed.numel() == 0) return offsets.check();
  if (listed.numel() == offsets.shape.product()) {
    if (Move::kWrites) offsets.check();
    return move_elements(offsets, Move::kWrites, indexed.data<T>(), listed.data<T>(), move);
  }
  const Slices slices(offsets, indexed, listed, int(indices.size()), Move::kWrites);
  if constexpr (Move::kWrites) {
    slices.write(indexed.data<T>(), listed.data<T>(), move);
  } else {
    slices.read(indexed.data<T>(), listed.data<T>(), move);
  }
}

}  // namespace

template <>
void run(const kernel::Gather& gather, Views inputs, Views outputs) {
  with_bits_type(outputs[0]->dtype, [&]<class T> {
    pair_up<T>(gather, *inputs[0], *outputs[0], inputs.subspan(1), Read<T>());
  });
}

template <>
void run(const kernel::Scatter& scatter, Views inputs, Views outputs) {
  const View& out = *outputs[0];
  const auto put = [&]<class T>(auto move) {
    pair_up<T>(scatter, out, *inputs[0], inputs.subspan(1), move);
  };
  if (!scatter.adds) {
    with_bits_type(out.dtype, [&]<class T> { put.template operator()<T>(Write<T>()); });
  } else if (out.dtype == DType::Bool) {
    put.operator()<uint8_t>(Add<uint8_t, std::bit_or<>>());
  } else {
    with_compute_type(out.dtype, [&]<class T> { put.template operator()<T>(Add<T>()); });
  }
}

}  // namespace tg::cpu
