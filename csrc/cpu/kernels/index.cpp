// Reading and writing through index tensors. Each slice of `listed` (index shape, rest) is paired
// with the slice of `indexed` that the indices name.
#include <atomic>

#include "core/loop_nest.h"
#include "cpu/block.h"
#include "cpu/kernels/crowds.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

constexpr int64_t kChunk = 512;

// Lets the compiler see the usual step. Out of line, what the body captures would live in memory.
template <class Body>
TG_INLINE void for_step(int64_t step, const Body& body) {
  step == 1 ? body(Step<1>()) : body(step);
}

// Works out where the slices lie.
class Offsets {
 public:
  // With `strides`, the slices lie in a copy of `indexed` that has those.
  Offsets(const kernel::Gather& attributes, const View& indexed, const View& listed, Views indices,
          const Dims* strides = nullptr)
      : shape(listed.shape.first(listed.ndim() - indexed.ndim() + int(indices.size()))),
        attributes_(attributes),
        indexed_(indexed),
        listed_(listed),
        strides_(strides ? *strides : indexed.strides),
        indices_(indices) {
    const auto is_given = [](const View* index) { return index != nullptr; };
    if (std::ranges::count_if(indices, is_given) == 1)
      only_index_ = int(std::ranges::find_if(indices, is_given) - indices.begin());
  }

  const Dims shape;

  // Calls `visit(indexed offset, listed offset)` in order, for the slices from `begin` to `end`
  // along `axis` of the index shape. Raises, perhaps after some calls, on an index that is out of
  // range.
  template <class Visit>
  void for_each(int axis, int64_t begin, int64_t end, const Visit& visit) const {
    LoopNest nest(indices_.size() + 2);
    const auto add_loop = [&](int i) {
      nest.add_loop(i == axis ? end - begin : shape[i], [&](size_t k) { return stride(k, i); });
    };
    // Where rows are short, the shared axis makes the longer loop. Its slices never meet.
    const bool turns = axis >= 0 && shape.back() < 16 && end - begin >= 16;
    for (int i = 0; i < shape.size(); ++i) {
      if (!turns || i != axis) add_loop(i);
    }
    if (turns) add_loop(axis);
    const LoopNest::Loop inner = nest.pop_loop();
    for (int64_t row = 0, rows = nest.count(); row < rows; ++row) {
      const auto run_of = [&](size_t k) {
        return Run{(begin ? begin * stride(k, axis) : 0) + nest.offset(k, row), inner.strides[k]};
      };
      const bool is_valid = only_index_ >= 0 ? visit_by_one_index(inner.size, run_of, visit)
                                             : visit_in_chunks(inner.size, run_of, visit);
      if (!is_valid) return check();
    }
  }

  // Raises for the first index that is out of range, if there is one.
  void check() const {
    for (size_t j = 0; j < indices_.size() && shape.product() > 0; ++j) {
      if (!indices_[j]) continue;
      const View& index = *indices_[j];
      const int64_t size = indexed_.shape[int(j)], lowest = attributes_.wraps_negatives ? -size : 0;
      LoopNest nest = outer_loops(index.shape, 0, {&index});
      const LoopNest::Loop inner = nest.pop_loop();
      // Calls `body(values, count)` on some of the index's runs of at most a chunk.
      const int64_t step = inner.strides[0], runs = ceil_div(inner.size, kChunk);
      const auto for_runs = [&](int64_t begin, int64_t end, const auto& body) {
        for (int64_t run = begin; run < end; ++run) {
          const int64_t start = run % runs * kChunk;
          body(index.data<int64_t>() + nest.offset(0, run / runs) + start * step,
               std::min(kChunk, inner.size - start));
        }
      };
      std::atomic<bool> is_valid = true;
      parallel_for(nest.count() * runs, std::min(kChunk, inner.size),
                   [&](int64_t begin, int64_t end) {
                     for_runs(begin, end, [&](const int64_t* values, int64_t count) {
                       uint64_t farthest = 0;
                       for_step(step, [&](auto step) TG_LAMBDA {
                         for (int64_t i = 0; i < count; ++i)
                           farthest = std::max<uint64_t>(farthest, values[i * step] - lowest);
                       });
                       if (farthest >= uint64_t(size - lowest)) is_valid = false;
                     });
                   });
      if (is_valid) continue;
      for_runs(0, nest.count() * runs, [&](const int64_t* values, int64_t count) {
        for (int64_t i = 0; i < count; ++i) {
          const int64_t value = values[i * step];
          if (value < lowest || value >= size) attributes_.reject(value, size);
        }
      });
    }
  }

  // The most slices that could go to one place.
  int64_t most_repeats() const {
    int64_t repeats = 1;
    for (int axis = 0; axis < shape.size(); ++axis) repeats *= is_own(axis) ? 1 : shape[axis];
    return repeats;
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
    if (operand == kOwn) return is_own(axis) ? strides_[axis] : 0;
    const View* index = indices_[operand - 2];
    return index ? broadcast_stride(*index, axis, shape.size()) : 0;
  }

  struct Run {
    int64_t first, step;
  };

  bool visit_by_one_index(int64_t count, const auto& run_of, const auto visit) const {
    const Run own = run_of(kOwn), listed = run_of(kListed), index = run_of(only_index_ + 2);
    const int64_t* values = indices_[only_index_]->data<int64_t>() + index.first;
    const int64_t size = indexed_.shape[only_index_], stride = strides_[only_index_];
    const int64_t wrap = attributes_.wraps_negatives ? size : 0;
    const auto visit_all = [=](auto step, auto listed_step, auto own_step, auto stride) {
      TG_UNROLL(4)
      for (int64_t i = 0; i < count; ++i) {
        int64_t place = values[i * step];
        if (uint64_t(place) >= uint64_t(size)) [[unlikely]] {
          if (place >= 0 || (place += wrap) < 0) return false;
        }
        visit(own.first + i * own_step + place * stride, listed.first + i * listed_step);
      }
      return true;
    };
    const bool is_along_row = index.step == 1 && listed.step == 1 && own.step == 0 && stride == 1;
    return is_along_row ? visit_all(Step<1>(), Step<1>(), Step<0>(), Step<1>())
                        : visit_all(index.step, listed.step, own.step, stride);
  }

  bool visit_in_chunks(int64_t length, const auto& run_of, const auto visit) const {
    const Run own = run_of(kOwn), listed = run_of(kListed);
    for (int64_t start = 0; start < length; start += kChunk) {
      const int64_t count = std::min(kChunk, length - start);
      alignas(64) int64_t offsets[kChunk];
      for (int64_t i = 0; i < count; ++i) offsets[i] = own.first + (start + i) * own.step;
      for (size_t j = 0; j < indices_.size(); ++j) {
        if (!indices_[j]) continue;
        const Run index = run_of(j + 2);
        const int64_t* values = indices_[j]->data<int64_t>() + index.first + start * index.step;
        if (!add_index(int(j), values, index.step, count, offsets)) return false;
      }
      TG_UNROLL(4)
      for (int64_t i = 0; i < count; ++i)
        visit(offsets[i], listed.first + (start + i) * listed.step);
    }
    return true;
  }

  bool add_index(int axis, const int64_t* values, int64_t step, int64_t count,
                 int64_t* TG_RESTRICT offsets) const {
    const int64_t size = indexed_.shape[axis], stride = strides_[axis];
    const int64_t wrap = attributes_.wraps_negatives ? size : 0;
    uint64_t farthest = 0;
    for_step(step, [&](auto step) TG_LAMBDA {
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
  const Dims& strides_;
  Views indices_;
  int only_index_ = -1;  // Which one is not null, if the others are.
};

// For slices of one element, whose offsets would be far larger than the data if they were stored.
template <class Indexed, class Listed, class Move>
void move_elements(const Offsets& offsets, bool writes, Indexed* indexed, Listed* listed,
                   const Move& move) {
  const int axis = offsets.axis_to_share(writes);
  const int64_t size = axis < 0 ? 1 : offsets.shape[axis];
  // A last axis is cut only once for each thread, so that runs stay long.
  const bool cuts_rows = axis == offsets.shape.size() - 1 && size >= 128;
  const int64_t unit =
      cuts_rows ? std::min(round_up(ceil_div(size, host.num_threads()), 16), 4 * kChunk) : 1;
  // They then fight over the cache line at each cut, which only a larger job repays.
  const int64_t work =
      (cuts_rows && offsets.shape.size() > 1 ? 1 : 4) * unit * (offsets.shape.product() / size);
  parallel_for(ceil_div(size, unit), work, [&](int64_t begin, int64_t end) {
    offsets.for_each(axis, begin * unit, std::min(end * unit, size),
                     [=](int64_t a, int64_t b) { move(indexed[a], listed[b]); });
  });
}

// The processor cannot guess which row comes next.
template <class T>
TG_INLINE void prefetch_row(const T* row, int64_t length) {
  for (int64_t j = 0; j < std::min<int64_t>(length, 1024); j += 64 / sizeof(T))
    system::prefetch(row + j);
}

// Longer slices, whose offsets serve for every part of the rest.
class Slices {
 public:
  Slices(const Offsets& offsets, const View& indexed, const View& listed, int axes, bool writes)
      : count_(offsets.shape.product()), indexed_offsets_(count_), listed_offsets_(count_) {
    int64_t next = 0;
    offsets.for_each(-1, 0, 0, [&](int64_t a, int64_t b) {
      indexed_offsets_[next] = a, listed_offsets_[next++] = b;
    });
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

  // Adds the slices that go to crowded places, in double, and leaves the others for `write`.
  void add_crowds(float* indexed, const float* listed) {
    const std::vector<Crowd> crowds =
        take_crowds(indexed_offsets_.data(), listed_offsets_.data(), count_);
    const int64_t bands = ceil_div(run_.size, kChunk), parts = rest_.count() * bands;
    const int64_t a_step = run_.strides[0], b_step = run_.strides[1];
    const int64_t work = kMostPlainAdditions * (2 * std::min(run_.size, kChunk) + 16);
    parallel_for(std::ssize(crowds) * parts, work, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const Crowd& crowd = crowds[task / parts];
        const int64_t outer = task % parts / bands, start = task % bands * kChunk,
                      length = std::min(kChunk, run_.size - start);
        float* place = indexed + crowd.place + rest_.offset(0, outer) + start * a_step;
        const float* first = listed + rest_.offset(1, outer) + start * b_step;
        alignas(64) double totals[kChunk];
        std::fill_n(totals, length, 0);
        for_step(b_step, [&](auto step) TG_LAMBDA {
          for (int64_t offset : crowd.values) {
            for (int64_t j = 0; j < length; ++j) totals[j] += first[offset + j * step];
          }
        });
        for (int64_t j = 0; j < length; ++j)
          place[j * a_step] = float(place[j * a_step] + totals[j]);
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
        prefetch_row(indexed + a_offsets[std::min(i + 2, last - 1)], length);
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
  void run(T* TG_RESTRICT indexed, T* TG_RESTRICT listed, int64_t length) const {
    for (int64_t i = 0; i < length; ++i) (*this)(indexed[i], listed[i]);
  }
};

template <class T, class Move>
void pair_up(const kernel::Gather& attributes, const View& indexed, const View& listed,
             Views indices, Move move, bool checks_first = false) {
  const Offsets offsets(attributes, indexed, listed, indices);
  if (listed.numel() == 0) return offsets.check();
  if (listed.numel() == offsets.shape.product()) {
    if (checks_first) offsets.check();
    return move_elements(offsets, Move::kWrites, indexed.data<T>(), listed.data<T>(), move);
  }
  const Slices slices(offsets, indexed, listed, int(indices.size()), Move::kWrites);
  if constexpr (Move::kWrites) {
    slices.write(indexed.data<T>(), listed.data<T>(), move);
  } else {
    slices.read(indexed.data<T>(), listed.data<T>(), move);
  }
}

// Adds single elements to a copy of all their places in double.
void add_elements_in_double(const kernel::Scatter& scatter, const View& out, const View& values,
                            Views indices) {
  const Scratch<double> totals(out.numel());
  const Dims strides = strides_like(out.shape, out.strides);
  LoopNest nest(2);
  for (int64_t axis : memory_order(out))
    nest.add_loop(out.shape[axis], [&](size_t i) { return (i ? strides : out.strides)[axis]; });
  const LoopNest::Loop columns = nest.pop_loop(), rows = nest.pop_loop();
  const auto copy = [&](bool is_back) {
    for (int64_t i = 0; i < nest.count(); ++i) {
      const Block blocks[] = {
          Block::of(out.data<float>() + nest.offset(0, i), rows.strides[0], columns.strides[0]),
          Block::of(&totals[nest.offset(1, i)], rows.strides[1], columns.strides[1])};
      parallel_for(columns.size, rows.size, [&](int64_t begin, int64_t end) {
        copy_block(rows.size, end - begin, blocks[is_back].at(0, begin),
                   blocks[!is_back].at(0, begin));
      });
    }
  };
  copy(false);
  move_elements(Offsets(scatter, out, values, indices, &strides), true, totals.data(),
                values.data<float>(), [](double& total, float value) { total += value; });
  copy(true);
}

// Looking for crowds costs about as much an element as converting this many places does.
constexpr int64_t kPlacesAnElementIsWorth = 16;

// Says whether so many float32 values could meet that it added them here, with more care.
bool try_adding_crowds(const kernel::Scatter& scatter, const View& out, const View& values,
                       Views indices) {
  if (out.dtype != DType::Float32 || values.numel() <= kMostPlainAdditions) return false;
  const Offsets offsets(scatter, out, values, indices);
  if (offsets.most_repeats() <= kMostPlainAdditions || out.numel() == 0) return false;
  if (values.numel() == offsets.shape.product() &&
      out.numel() <= kPlacesAnElementIsWorth * values.numel()) {
    add_elements_in_double(scatter, out, values, indices);
  } else {
    Slices slices(offsets, out, values, int(indices.size()), true);
    slices.add_crowds(out.data<float>(), values.data<float>());
    slices.write(out.data<float>(), values.data<float>(), Add<float>());
  }
  return true;
}

// A small lookup in a vector or a matrix by a vector of indices needs no plan. Says if it was one.
template <class T>
bool look_up(const kernel::Gather& gather, const View& table, const View& index, const View& out) {
  if (index.ndim() != 1 || table.ndim() > 2 || out.numel() >= 2 * kGrain) return false;
  const int last = table.ndim() - 1;
  const int64_t size = table.shape[0], width = last ? table.shape[1] : 1,
                from_step = table.strides[last], to_step = out.strides[last];
  const bool is_contiguous = from_step == 1 && to_step == 1;
  if (width > 8 ? !is_contiguous : index.shape[0] > (width > 1 ? 1024 : 64)) return false;
  const int64_t count = index.shape[0], index_step = index.strides[0], from_row = table.strides[0],
                to_row = out.strides[0], wrap = gather.wraps_negatives ? size : 0;
  const int64_t* indices = index.data<int64_t>();
  const T* source = table.data<T>();
  const bool is_large = size * width > 16 * kGrain;
  T* to = out.data<T>();
  for (int64_t i = 0; i < count; ++i, to += to_row) {
    const int64_t given = indices[i * index_step], place = given < 0 ? given + wrap : given;
    if (uint64_t(place) >= uint64_t(size)) gather.reject(given, size);
    const T* from = source + place * from_row;
    if (width > 8) {
      const int64_t later = indices[std::min(i + 2, count - 1) * index_step];
      if (is_large && uint64_t(later) < uint64_t(size))
        prefetch_row(source + later * from_row, width);
      std::copy_n(from, width, to);
    } else {
      TG_UNROLL(8)
      for (int64_t j = 0; j < 8; ++j) {
        if (j < width) to[j * to_step] = from[j * from_step];
      }
    }
  }
  return true;
}

}  // namespace

template <>
void run(const kernel::Gather& gather, Views inputs, Views outputs) {
  with_bits_type(outputs[0]->dtype, [&]<class T> {
    if (inputs.size() == 2 && look_up<T>(gather, *inputs[0], *inputs[1], *outputs[0])) return;
    pair_up<T>(gather, *inputs[0], *outputs[0], inputs.subspan(1), Read<T>());
  });
}

template <>
void run(const kernel::Scatter& scatter, Views inputs, Views outputs) {
  const View& out = *outputs[0];
  const auto put = [&]<class T>(auto move) {
    pair_up<T>(scatter, out, *inputs[0], inputs.subspan(1), move, !scatter.is_in_range);
  };
  if (!scatter.adds) {
    with_bits_type(out.dtype, [&]<class T> { put.template operator()<T>(Write<T>()); });
  } else if (out.dtype == DType::Bool) {
    put.operator()<uint8_t>(Add<uint8_t, std::bit_or<>>());
  } else if (!try_adding_crowds(scatter, out, *inputs[0], inputs.subspan(1))) {
    with_compute_type(out.dtype, [&]<class Stored> {
      using T = Signless<Stored>;
      put.template operator()<T>(Add<T>());
    });
  }
}

}  // namespace tg::cpu
