// The position of the first extreme, or of the first NaN, along the last axes.
//
// Seeing an element twice changes no extreme, so a last, short vector overlaps the one before it.
#include <bit>

#include "cpu/kernels/simd.h"
#include "cpu/lines.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

template <class T, bool kLargest>
struct Extreme {
  static constexpr int64_t kWidth = kLanes<T>, kChunk = 64 * kWidth, kBand = 256, kParts = 8;

  template <class Value>
  TG_INLINE static auto beats(Value value, Value best) {
    if constexpr (std::is_integral_v<T>) {
      return kLargest ? value > best : value < best;
    } else {
      return (!(kLargest ? value <= best : value >= best)) & (best == best);
    }
  }

  TG_INLINE static Vec<T> better(Vec<T> a, Vec<T> b) { return kLargest ? max(a, b) : min(a, b); }

  // A bit for each lane in which either is NaN.
  TG_INLINE static uint64_t nans_in(Vec<T> a, Vec<T> b) {
    if constexpr (std::is_integral_v<T>) return 0;
#if defined(__AVX512F__)
    if constexpr (std::is_same_v<T, float>) return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
    if constexpr (std::is_same_v<T, double>) return _mm512_cmp_pd_mask(a, b, _CMP_UNORD_Q);
#endif
    return ((a != a) | (b != b)).mask();
  }

  // Of at least one vector of elements.
  TG_INLINE static T best_of(const T* x, int64_t length) {
    Vec<T> even = load(x), odd = load(x + length - kWidth);
    uint64_t nans = nans_in(even, odd);
    for (int64_t i = length / kWidth % 2 * kWidth; i + 2 * kWidth <= length; i += 2 * kWidth) {
      const Vec<T> first = load(x + i), second = load(x + i + kWidth);
      even = better(even, first), odd = better(odd, second);
      nans |= nans_in(first, second);
    }
    if (nans) return std::numeric_limits<T>::quiet_NaN();
    return kLargest ? reduce_max(better(even, odd)) : reduce_min(better(even, odd));
  }

  // Finds the first chunk that holds the extreme, and then searches that chunk alone.
  static int64_t along_row(const T* x, int64_t length) {
    int64_t where = 0;
    T best = x[0];
    if (length < kWidth) {
      for (int64_t i = 1; i < length; ++i) {
        const bool wins = beats(x[i], best);
        where = wins ? i : where, best = wins ? x[i] : best;
      }
      return where;
    }
    for (int64_t start = 0; start < length; start += kChunk) {
      const int64_t first = std::min(start, length - kWidth);
      const T found = best_of(x + first, std::min(kChunk, length - first));
      if (beats(found, best)) best = found, where = first;
    }
    for (; where + 4 * kWidth <= length; where += 4 * kWidth) {
      uint64_t hits = 0;
      unrolled<4>([&](int k) TG_LAMBDA {
        hits |= matches(load(x + where + k * kWidth), best) << k * kWidth;
      });
      if (hits) return where + std::countr_zero(hits);
    }
    for (; where + kWidth < length; where += kWidth) {
      if (const uint64_t hits = matches(load(x + where), best))
        return where + std::countr_zero(hits);
    }
    // The bound matters only if another thread writes to x meanwhile.
    return length - kWidth +
           std::min<int64_t>(std::countr_zero(matches(load(x + length - kWidth), best)),
                             kWidth - 1);
  }

  TG_INLINE static uint64_t matches(Vec<T> values, T best) {
    return best == best ? (values == Vec<T>(best)).mask() : nans_in(values, values);
  }

  static int64_t along_long_row(const T* x, int64_t length) {
    int64_t winners[kParts];
    parallel_tasks(kParts, [&](int64_t part) {
      const int64_t begin = length * part / kParts;
      winners[part] = begin + along_row(x + begin, length * (part + 1) / kParts - begin);
    });
    int64_t where = winners[0];
    for (int64_t winner : winners) where = beats(x[winner], x[where]) ? winner : where;
    return where;
  }

  // Among elements that are strided or must be converted: copies them a tile at a time.
  static int64_t in_tiles(const char* data, DType dtype, LoopNest nest) {
    constexpr int64_t kTile = 8192;
    const LoopNest::Loop across = nest.pop_loop(), down = nest.pop_loop();
    const Block first{const_cast<char*>(data), dtype, down.strides[0], across.strides[0]};
    // A transposed tile must be tall as well, to use whole cache lines.
    const bool is_transposed = std::abs(first.row_stride) < std::abs(first.column_stride);
    const int64_t width = std::min(across.size,
                                   kTile / (is_transposed ? std::min<int64_t>(down.size, 64) : 1)),
                  height = std::min(down.size, kTile / width);
    const int64_t strips = ceil_div(across.size, width), bands = ceil_div(down.size, height),
                  tiles = nest.count() * bands * strips,
                  parts = std::clamp<int64_t>(tiles * height * width / kGrain, 1, 8 * kParts);
    struct Found {
      T value;
      int64_t position;

      void take(const Found& other) {
        if (beats(other.value, value) || (!beats(value, other.value) && other.position < position))
          *this = other;
      }
    } winners[8 * kParts];
    parallel_tasks(parts, [&](int64_t part) {
      const Scratch<T> copy(height * width);
      const int64_t begin = tiles * part / parts, end = tiles * (part + 1) / parts;
      Found best{};
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t outer = tile / strips / bands, row = tile / strips % bands * height,
                      column = tile % strips * width;
        const int64_t rows = std::min(height, down.size - row),
                      columns = std::min(width, across.size - column);
        copy_block(rows, columns, first.at(row, column).shifted(nest.offset(0, outer)),
                   Block::of(copy.data(), columns));
        const int64_t i = along_row(copy.data(), rows * columns);
        const Found found{
            copy[i], (outer * down.size + row + i / columns) * across.size + column + i % columns};
        tile == begin ? void(best = found) : best.take(found);
      }
      winners[part] = best;
    });
    for (int64_t part = 1; part < parts; ++part) winners[0].take(winners[part]);
    return winners[0].position;
  }

  // For `width` neighbouring columns, at least a vector of them.
  static void down_columns(const Block& block, int64_t length, int64_t width, int64_t* out) {
    using Position = IntegerOf<T>;
    const T* x = reinterpret_cast<const T*>(block.data);
    const int64_t stride = block.column_stride, vectors = ceil_div(width, kWidth);
    const auto column = [&](int64_t v) { return std::min(v * kWidth, width - kWidth); };
    Vec<T> bests[kBand / kWidth];
    Vec<Position> positions[kBand / kWidth];
    for (int64_t v = 0; v < vectors; ++v) bests[v] = load(x + column(v)), positions[v] = 0;
    for (int64_t row = 1; row < length; row += 2) {
      const int64_t next = std::min(row + 1, length - 1);
      for (int64_t v = 0; v < vectors; ++v) {
        Vec<T> best = bests[v];
        Vec<Position> where = positions[v];
        unrolled<2>([&](int second) TG_LAMBDA {
          const Vec<T> value = load(x + (second ? next : row) * stride + column(v));
          const auto wins = beats(value, best);
          best = select(wins, value, best);
          where = select(xsimd::batch_bool_cast<Position>(wins),
                         Vec<Position>(Position(second ? next : row)), where);
        });
        bests[v] = best, positions[v] = where;
      }
    }
    Position found[kBand];
    for (int64_t v = 0; v < vectors; ++v) store(found + column(v), positions[v]);
    std::copy_n(found, width, out);
  }

  // The first `kept` axes of x are those of the result.
  static void find(const View& x, int kept, int64_t* out) {
    const int64_t length = x.shape.from(kept).product(), count = x.numel();
    if (count < 2 * kGrain && x.dtype == kDTypeOf<T> && x.is_contiguous()) {
      for (int64_t start = 0; start < count; start += length)
        *out++ = along_row(x.data<T>() + start, length);
      return;
    }
    LoopNest line(1);
    for (int axis = kept; axis < x.ndim(); ++axis)
      line.add_loop(x.shape[axis], [&](size_t) { return x.strides[axis]; });
    const bool is_long = length >= 8 * kGrain,
               is_plain = x.dtype == kDTypeOf<T> && line.depth() == 1 && line.strides[0][0] == 1;
    const auto along_line = [&](const char* first) {
      if (!is_plain) return in_tiles(first, x.dtype, line);
      return (is_long ? along_long_row : along_row)(reinterpret_cast<const T*>(first), length);
    };
    if (x.ndim() != kept + 1) {
      const LoopNest outer = outer_loops(x.shape, x.ndim() - kept, {&x});
      return parallel_for(outer.count(), length + 32, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i)
          out[i] = along_line(x.data() + outer.offset(0, i) * size_of(x.dtype));
      });
    }
    const Lines lines{&x};
    const bool by_columns = x.dtype == kDTypeOf<T> && lines.spacing(0) == 1 && length <= INT32_MAX;
    const int64_t height = by_columns && lines.neighbours() >= kWidth ? kBand : band_height(length);
    lines.for_bands(height, length + 32, [&](const Lines::Band& band) {
      int64_t* positions = out + band.outer * lines.neighbours() + band.first;
      if (by_columns && band.height >= kWidth)
        return down_columns(band[0], length, band.height, positions);
      const PlainRows<T> rows(band[0], is_long ? 0 : band.height, length);
      for (int64_t row = 0; row < band.height; ++row)
        positions[row] =
            is_long ? along_line(band[0].at(row, 0).data) : along_row(rows[row], length);
    });
  }
};

}  // namespace

template <>
void run(const kernel::ArgReduce& extreme, Views inputs, Views outputs) {
  const View& x = *inputs[0];
  if (x.numel() == 0) return;
  int64_t* out = outputs[0]->data<int64_t>();
  with_compute_type(x.dtype, [&]<class Stored> {
    using T = std::conditional_t<(sizeof(Stored) < 4), int32_t, Stored>;
    (extreme.largest ? Extreme<T, true>::find : Extreme<T, false>::find)(x, outputs[0]->ndim(),
                                                                         out);
  });
}

}  // namespace tg::cpu
