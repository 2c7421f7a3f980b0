// Attention, a few queries at a time. Their scores live in scratch memory and are computed again
// for the gradient, so memory is linear in the length.
#include "core/loop_nest.h"
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/random.h"
#include "cpu/kernels/rows.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

using enum kernel::Attention::In;
using enum kernel::AttentionBackward::In;
using enum kernel::AttentionBackward::Out;

// A matrix packed as the right-hand factor of many products.
template <class T>
struct Packed {
  Scratch<T> memory;
  Panels<T> panels;

  Packed(int64_t k, int64_t n, Matrix<T> b)
      : memory(packed_size<T>(k, n)), panels(pack_panels(k, n, b, memory.data())) {}
};

template <class T>
Matrix<T> head_of(const View& view, int64_t head) {
  return {view.data<T>() + outer_loops(view.shape, 2, {&view}).offset(0, head),
          view.strides[view.ndim() - 2]};
}

struct Sizes {
  int64_t heads, queries, keys, width, value_width, block, pitch;

  Sizes(Views inputs, bool is_causal) {
    const View& q = *inputs[kQ];
    heads = q.shape.first(q.ndim() - 2).product();
    queries = q.shape[q.ndim() - 2];
    keys = inputs[kK]->shape[q.ndim() - 2];
    width = q.shape.back();
    value_width = inputs[kV]->shape.back();
    // Small blocks skip more of a causal mask; large ones reuse the keys more.
    block = is_causal && keys <= 128 ? 16 : 48;
    pitch = round_up(keys, 16) | 16;  // Not a large power of two, or rows would evict each other.
  }
  int64_t work_per_query() const { return keys * (width + value_width + 64) / 8; }
};

// A head is short pieces of long rows, which the processor would fetch one miss at a time. So each
// query of a head asks for one row of the next.
template <class T>
class NextHead {
 public:
  NextHead(const Sizes& sizes, int64_t index, std::initializer_list<const View*> views) {
    if (index + 1 == sizes.heads || std::max(sizes.queries, sizes.keys) > 256) return;
    for (const View* view : views)
      parts_.push_back({head_of<T>(*view, index + 1), view->shape.back()});
  }

  void prefetch(int64_t row) const {
    for (const auto& [matrix, width] : parts_) {
      for (int64_t column = 0; column < width; column += 64 / sizeof(T))
        system::prefetch_to_l2(matrix.data + row * matrix.row_stride + column);
    }
  }

 private:
  SmallVector<std::pair<Matrix<T>, int64_t>, 8> parts_;
};

// One head's inputs.
template <class T>
class Head {
 public:
  Head(const kernel::Attention& attention, const Sizes& sizes, Views inputs, int64_t index)
      : q(head_of<T>(*inputs[kQ], index)),
        k(head_of<T>(*inputs[kK], index)),
        v(head_of<T>(*inputs[kV], index)),
        attention_(attention),
        sizes_(sizes),
        inputs_(inputs),
        index_(index),
        keys_(sizes.width, sizes.keys, k.transposed()),
        line_(sizes.keys),
        bools_(sizes.keys) {
    if (const View* mask = inputs[kMask]) {
      const Block first{mask->data(), mask->dtype, mask->strides[mask->ndim() - 2],
                        mask->strides.back()};
      mask_ = first.shifted(outer_loops(mask->shape, 2, {mask}).offset(0, index));
    }
  }

  // How many keys the queries before `end` can see.
  int64_t visible(int64_t end) const {
    return attention_.is_causal ? std::min(end, sizes_.keys) : sizes_.keys;
  }

  // Scaled and masked scores of `count` queries, as far as any of them can see.
  void find_scores(int64_t first, int64_t count, Matrix<T> scores) const {
    const int64_t keys = visible(first + count);
    const T scale = T(attention_.scale);
    multiply_panels(count, keys, sizes_.width, q.at(first, 0), keys_.panels, scores);
    for (int64_t i = 0; i < count; ++i) {
      T* row = scores.at(i, 0).data;
      const int64_t seen = visible(first + i + 1);
      for_vectors<T>(keys, [&](int64_t j, int64_t) TG_LAMBDA {
        store(row + j,
              select(first_lanes<T>(seen - j), load(row + j) * scale, Vec<T>(-kInfinity<T>)));
      });
      if (!mask_.data) continue;
      copy_block(1, seen, mask_.at(first + i, 0), Block::of(line_.data(), 0));
      if (mask_.dtype == DType::Bool) {
        map_row(
            seen, row,
            [](Vec<T> s, Vec<T> m) { return select(m == Vec<T>(0), Vec<T>(-kInfinity<T>), s); },
            row, line_.data());
      } else {
        map_row(seen, row, std::plus<>(), row, line_.data());
      }
    }
  }

  // What dropout multiplies a query's weights by; null without dropout.
  const T* dropout_factors(int64_t query, int64_t keys) const {
    const double p = attention_.dropout;
    if (p == 0) return nullptr;
    draw_bools(inputs_[4]->integer, inputs_[5]->integer, 1 - p,
               (index_ * sizes_.queries + query) * sizes_.keys, keys, bools_.data());
    const T scale = p < 1 ? T(1 / (1 - p)) : 0;
    for (int64_t j = 0; j < keys; ++j) line_[j] = bools_[j] * scale;
    return line_.data();
  }

  const Matrix<T> q, k, v;

 private:
  const kernel::Attention& attention_;
  const Sizes& sizes_;
  Views inputs_;
  int64_t index_;
  Block mask_{};
  Packed<T> keys_;
  Scratch<T> line_;
  Scratch<uint8_t> bools_;
};

// A query's statistics are its largest score and the inverse of its sum of exponentials. For one
// that sees no key both are 0, which makes all its weights 0.
template <class T>
void attend(const Head<T>& head, const NextHead<T>& next, const Sizes& sizes, int64_t begin,
            int64_t end, Matrix<T> y, T* statistics) {
  const Packed<T> values(sizes.keys, sizes.value_width, head.v);
  const Scratch<T> memory(sizes.block * sizes.pitch);
  const Matrix<T> weights{memory.data(), sizes.pitch};
  for (int64_t first = begin; first < end; first += sizes.block) {
    const int64_t count = std::min(sizes.block, end - first), keys = head.visible(first + count);
    T* own = statistics + 2 * first;
    head.find_scores(first, count, weights);
    // In separate passes, so that the rows' slow horizontal steps overlap.
    for (int64_t i = 0; i < count; ++i) {
      const T largest = row_max(weights.at(i, 0).data, keys);
      own[2 * i] = largest == -kInfinity<T> ? 0 : largest;
    }
    for (int64_t i = 0; i < count; ++i) {
      T* row = weights.at(i, 0).data;
      next.prefetch(first + i);
      const T sum = sum_exponentials(row, keys, own[2 * i], row);
      own[2 * i + 1] = sum == 0 ? 0 : 1 / sum;
      if (const T* factors = head.dropout_factors(first + i, keys))
        map_row(keys, row, std::multiplies<>(), row, factors);
    }
    multiply_panels(count, sizes.value_width, keys, weights, values.panels, y.at(first, 0));
    for (int64_t i = 0; i < count; ++i) {
      T* row = y.at(first + i, 0).data;
      map_row(
          sizes.value_width, row, [scale = own[2 * i + 1]](Vec<T> v) { return v * scale; }, row);
    }
  }
}

// With weights P: dV = P^T g, and the scores' gradient is dS = P * (g V^T - sum(g * y)).
template <class T>
void attend_backward(const Head<T>& head, const NextHead<T>& next, const Sizes& sizes, T scale,
                     Matrix<T> y, const T* statistics, Matrix<T> g, Matrix<T> dq, Matrix<T> dk,
                     Matrix<T> dv, bool adds) {
  const Packed<T> values(sizes.value_width, sizes.keys, head.v.transposed()),
      keys(sizes.keys, sizes.width, head.k);
  const Scratch<T> memory(2 * sizes.block * sizes.pitch);
  const Matrix<T> weights{memory.data(), sizes.pitch}, slopes = weights.at(sizes.block, 0);
  for (int64_t key = head.visible(sizes.queries); !adds && key < sizes.keys; ++key) {
    std::fill_n(dk.at(key, 0).data, sizes.width, 0);
    std::fill_n(dv.at(key, 0).data, sizes.value_width, 0);
  }
  // From the last block, which sees the most keys and so can start the sums.
  for (int64_t first = (sizes.queries - 1) / sizes.block * sizes.block; first >= 0;
       first -= sizes.block) {
    const int64_t count = std::min(sizes.block, sizes.queries - first),
                  seen = head.visible(first + count);
    const bool starts = !adds && first + count == sizes.queries;
    head.find_scores(first, count, weights);
    multiply_panels(count, seen, sizes.value_width, g.at(first, 0), values.panels, slopes);
    for (int64_t i = 0; i < count; ++i) {
      const T *own_g = g.at(first + i, 0).data, *own_y = y.at(first + i, 0).data,
              *factors = head.dropout_factors(first + i, seen);
      next.prefetch(first + i);
      const T largest = statistics[2 * (first + i)], inverse = statistics[2 * (first + i) + 1];
      const T expected = row_sum<T>(sizes.value_width, [&](int64_t j, int64_t n) TG_LAMBDA {
        return load(own_g + j, n) * load(own_y + j, n);
      });
      T *weight = weights.at(i, 0).data, *slope = slopes.at(i, 0).data;
      for_vectors<T>(seen, [&](int64_t j, int64_t n) TG_LAMBDA {
        const Vec<T> p = math::exp(load(weight + j) - largest) * inverse,
                     factor = factors ? load(factors + j, n) : Vec<T>(1);
        store(slope + j, p * (load(slope + j, n) * factor - expected) * scale);
        store(weight + j, p * factor);
      });
    }
    multiply_panels(count, sizes.width, seen, slopes, keys.panels, dq.at(first, 0));
    multiply(seen, sizes.width, count, slopes.transposed(), head.q.at(first, 0), dk,
             starts ? Matrix<T>() : dk);
    multiply(seen, sizes.value_width, count, weights.transposed(), g.at(first, 0), dv,
             starts ? Matrix<T>() : dv);
  }
}

// The heads that add into one head of the keys' gradient, in order. Along each batch axis, they are
// as far apart as that gradient is long.
struct Sharers {
  Dims batch, slots;

  int64_t first(int64_t slot) const {
    int64_t head = 0, weight = 1;
    for (int axis = batch.size() - 1; axis >= 0; slot /= slots[axis], weight *= batch[axis--])
      head += slot % slots[axis] * weight;
    return head;
  }
  // Negative after the last.
  int64_t next(int64_t head) const {
    int64_t weight = 1;
    for (int axis = batch.size() - 1; axis >= 0; weight *= batch[axis--]) {
      if (slots[axis] == batch[axis]) continue;
      const int64_t place = head / weight % batch[axis];
      if (place + slots[axis] < batch[axis]) return head + slots[axis] * weight;
      head -= (place - place % slots[axis]) * weight;
    }
    return -1;
  }
};

}  // namespace

template <>
void run(const kernel::Attention& attention, Views inputs, Views outputs) {
  const Sizes sizes(inputs, attention.is_causal);
  const int64_t span = 8 * sizes.block, spans = ceil_div(sizes.queries, span);
  with_float_type(inputs[kQ]->dtype, [&]<class T> {
    parallel_for(sizes.heads * spans, std::min(span, sizes.queries + 8) * sizes.work_per_query(),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t task = begin; task < end; ++task) {
                     const int64_t index = task / spans, first = task % spans * span;
                     attend(
                         Head<T>(attention, sizes, inputs, index),
                         NextHead<T>(sizes, index,
                                     {inputs[kQ], inputs[kK], inputs[kV], outputs[attention.kY]}),
                         sizes, first, std::min(first + span, sizes.queries),
                         head_of<T>(*outputs[attention.kY], index),
                         outputs[attention.kStatistics]->data<T>() + 2 * index * sizes.queries);
                   }
                 });
  });
}

template <>
void run(const kernel::AttentionBackward& attention, Views inputs, Views outputs) {
  const Sizes sizes(inputs, attention.is_causal);
  const int axes = inputs[kQ]->ndim() - 2;
  const Sharers sharers{inputs[kQ]->shape.first(axes), outputs[kDK]->shape.first(axes)};
  const int64_t slots = sharers.slots.product();
  with_float_type(inputs[kQ]->dtype, [&]<class T> {
    const auto run_head = [&](int64_t index, int64_t slot, bool adds) {
      const auto part = [=](const View* view) { return head_of<T>(*view, index); };
      // Shared gradients are in the cache already, and have fewer heads.
      const NextHead<T> next =
          slots == sizes.heads
              ? NextHead<T>(sizes, index,
                            {inputs[kQ], inputs[kK], inputs[kV], inputs[kY], inputs[kDY],
                             outputs[kDQ], outputs[kDK], outputs[kDV]})
              : NextHead<T>(sizes, index, {inputs[kQ], inputs[kY], inputs[kDY], outputs[kDQ]});
      attend_backward(Head<T>(attention, sizes, inputs, index), next, sizes, T(attention.scale),
                      part(inputs[kY]), inputs[kStatistics]->data<T>() + 2 * index * sizes.queries,
                      part(inputs[kDY]), part(outputs[kDQ]), head_of<T>(*outputs[kDK], slot),
                      head_of<T>(*outputs[kDV], slot), adds);
    };
    parallel_for(slots, sizes.heads / slots * 2 * sizes.queries * sizes.work_per_query(),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t slot = begin; slot < end; ++slot) {
                     const int64_t first = sharers.first(slot);
                     for (int64_t head = first; head >= 0; head = sharers.next(head))
                       run_head(head, slot, head != first);
                   }
                 });
  });
}

}  // namespace tg::cpu
