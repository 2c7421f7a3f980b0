// Sums, means, norms, products, maxima and minima over any axes.
//
// Floats are combined in their own type for at most 16 steps in a row, then in double. So a float32
// sum of any length keeps a relative error near 1e-7, at the speed of a plain one.
#include "core/loop_nest.h"
#include "cpu/block.h"
#include "cpu/kernels/bools.h"
#include "cpu/kernels/rescaling.h"
#include "cpu/kernels/vector_math.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

using kernel::Reducer;

constexpr int64_t kSteps = 16;    // Values combined in the narrow type.
constexpr int64_t kStrip = 1024;  // Outputs, or converted inputs, handled at a time.

// Below, Sum stands for every reducer that adds values, and Norm for every one that adds squares.
constexpr bool adds(Reducer reducer) { return reducer == Reducer::Sum || reducer == Reducer::Norm; }

template <Reducer kReducer, class T>
constexpr T identity() {
  using Limits = std::numeric_limits<T>;
  if (kReducer == Reducer::Max) return Limits::has_infinity ? -Limits::infinity() : Limits::min();
  if (kReducer == Reducer::Min) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return kReducer == Reducer::Product;
}

template <Reducer kReducer, class Value>
TG_INLINE Value combine(Value a, Value b) {
  if constexpr (adds(kReducer)) {
    return a + b;
  } else if constexpr (kReducer == Reducer::Product) {
    return a * b;
  } else if constexpr (!std::is_arithmetic_v<Value>) {
    return kReducer == Reducer::Max ? math::maximum(a, b) : math::minimum(a, b);
  } else {
    return (kReducer == Reducer::Max ? a > b : a < b) || a != a ? a : b;
  }
}

// T is the type in which elements are read: float, double or int64.
template <Reducer kReducer, class T>
struct Reduction {
  static constexpr bool kIsFloat = std::is_floating_point_v<T>;
  using Total = std::conditional_t<kIsFloat, double, int64_t>;
  static constexpr T kIdentity = identity<kReducer, T>();

  // Takes new elements into a partial result.
  TG_INLINE static Vec<T> take(Vec<T> partial, Vec<T> elements) {
    if constexpr (kReducer == Reducer::Norm) return fma(elements, elements, partial);
    return combine<kReducer>(elements, partial);
  }

  TG_INLINE static T across_lanes(Vec<T> values) {
    if constexpr (adds(kReducer)) return reduce_add(values);
    if constexpr (kReducer == Reducer::Product) return reduce_mul(values);
    if (any(values != values)) return std::numeric_limits<T>::quiet_NaN();
    return kReducer == Reducer::Max ? reduce_max(values) : reduce_min(values);
  }

  TG_INLINE static Total along_row(const T* x, int64_t length, Total total) {
    if constexpr (kIsFloat) {
      constexpr int64_t kStride = 4 * kLanes<T>;
      for (int64_t i = 0; i < length;) {
        const int64_t end = std::min(length, i + kSteps * kStride);
        Vec<T> parts[4] = {kIdentity, kIdentity, kIdentity, kIdentity};
        for (; i + kStride <= end; i += kStride) {
          unrolled<4>([&](int k)
                          TG_LAMBDA { parts[k] = take(parts[k], load(x + i + k * kLanes<T>)); });
        }
        Vec<T> all = combine<kReducer>(combine<kReducer>(parts[0], parts[1]),
                                       combine<kReducer>(parts[2], parts[3]));
        for (; i < end; i += kLanes<T>) {
          all = take(all, load(x + i, std::min<int64_t>(end - i, kLanes<T>), kIdentity));
        }
        total = combine<kReducer, Total>(total, across_lanes(all));
      }
    } else {
      for (int64_t i = 0; i < length; ++i) total = combine<kReducer>(total, x[i]);
    }
    return total;
  }

  // Takes `height` rows into `parts`, which start afresh if `is_first`.
  TG_INLINE static void sweep(const T* top, int64_t stride, int64_t height, int64_t columns,
                              T* parts, bool is_first) {
    const auto take_rows = [&](int64_t c, int64_t n) TG_LAMBDA {
      const auto row = [&](int64_t r) TG_LAMBDA { return load(top + r * stride + c, n); };
      Vec<T> even = is_first ? Vec<T>(kIdentity) : load(parts + c), odd = kIdentity;
      if (height % 2) odd = take(odd, row(height - 1));
      for (int64_t r = 0; r + 1 < height; r += 2)
        even = take(even, row(r)), odd = take(odd, row(r + 1));
      store(parts + c, combine<kReducer>(even, odd));
    };
    for_vectors<T>(columns, take_rows);
  }

  static void down_columns(const T* x, int64_t stride, int64_t rows, int64_t columns,
                           Total* totals) {
    alignas(64) T parts[kStrip];
    for (int64_t first = 0; first < rows; first += kSteps) {
      const int64_t end = std::min(first + kSteps, rows);
      int64_t row = first;
      // Long rows go four at a time: more streams than that overrun the prefetcher.
      for (; columns >= 256 && row + 4 <= end; row += 4)
        sweep(x + row * stride, stride, 4, columns, parts, row == first);
      if (row < end) sweep(x + row * stride, stride, end - row, columns, parts, row == first);
      for (int64_t c = 0; c < columns; ++c)
        totals[c] = combine<kReducer, Total>(totals[c], parts[c]);
    }
  }

  // Every reducer's result for bools follows from how many are true, and bytes can count those.
  TG_NOINLINE static void accumulate_bools(const Block& block, int64_t steps, int64_t width,
                                           Total* totals) {
    const auto add = [&](int64_t c, int64_t trues, int64_t seen) {
      const int64_t value = kReducer == Reducer::Sum   ? trues
                            : kReducer == Reducer::Max ? trues > 0
                                                       : trues == seen;
      totals[c] = combine<kReducer, Total>(totals[c], value);
    };
    const uint8_t* x = reinterpret_cast<const uint8_t*>(block.data);
    if (block.row_stride == 1) {
      for (int64_t c = 0; c < width; ++c)
        add(c, count_true(x + c * block.column_stride, steps), steps);
      return;
    }
    for (int64_t first = 0; first < steps; first += 255) {
      const int64_t height = std::min<int64_t>(255, steps - first);
      uint8_t trues[kStrip];
      std::fill_n(trues, width, 0);
      for (int64_t r = first; r < first + height; ++r) {
        for (int64_t c = 0; c < width; ++c) trues[c] += x[r * block.row_stride + c] != 0;
      }
      for (int64_t c = 0; c < width; ++c) add(c, trues[c], height);
    }
  }

  // Combines the `steps` rows of `block` into one total for each of its `width` columns.
  static void accumulate(const Block& block, int64_t steps, int64_t width, Total* totals) {
    const T* x = reinterpret_cast<const T*>(block.data);
    if (block.dtype == kDTypeOf<T> && block.row_stride == 1 && (steps > 4 || width == 1)) {
      for (int64_t c = 0; c < width; ++c) {
        totals[c] = along_row(x + c * block.column_stride, steps, totals[c]);
      }
    } else if (block.dtype == kDTypeOf<T> && block.column_stride == 1 && width > 1) {
      down_columns(x, block.row_stride, steps, width, totals);
    } else if (!kIsFloat && block.dtype == DType::Bool && steps > 0 &&
               (block.row_stride == 1 || (block.column_stride == 1 && width > 1))) {
      accumulate_bools(block, steps, width, totals);
    } else {
      accumulate_copies(block, steps, width, totals);
    }
  }

  TG_NOINLINE static void accumulate_copies(const Block& block, int64_t steps, int64_t width,
                                            Total* totals, T unit = 1) {
    alignas(64) T copy[4 * kStrip];
    const bool by_column = width == 1 || (steps >= 32 && std::abs(block.row_stride) == 1);
    const int64_t span = by_column ? 1 : width, height = 4 * kStrip / span;
    for (int64_t c = 0; c < width; c += span) {
      for (int64_t r = 0; r < steps; r += height) {
        const int64_t count = std::min(height, steps - r);
        copy_block(count, span, block.at(r, c), Block::of(copy, span));
        for (int64_t i = 0; unit != 1 && i < count * span; ++i) copy[i] *= unit;
        accumulate(Block::of(copy, span), count, span, totals + c);
      }
    }
  }

  static constexpr bool kMayRescale = kIsFloat && adds(kReducer);
  static T unit_of(double total) { return unit_for<T>(total, kReducer == Reducer::Norm); }

  static bool are_in_range(const Total* totals, int64_t count) {
    int64_t failures = 0;
    if constexpr (kMayRescale) {
      for (int64_t c = 0; c < count; ++c) failures += unit_of(totals[c]) != 1;
    }
    return failures == 0;
  }

  // Turns the totals of `length` values each into results.
  static void conclude(const kernel::Reduce& reduction, int64_t length, Total* totals,
                       int64_t count) {
    if constexpr (kMayRescale) {
      const double divisor = reduction.divisor(length);
      for (int64_t c = 0; divisor != 1 && c < count; ++c) totals[c] /= divisor;
      for (int64_t c = 0; takes_root(reduction.reducer) && c < count; ++c)
        totals[c] = std::sqrt(totals[c]);
    }
  }

  // The same, where some totals are out of range. `sum_again(unit, totals)` gives all of them anew.
  template <class SumAgain>
  TG_NOINLINE static void conclude_rescaled(const kernel::Reduce& reduction, int64_t length,
                                            Total* totals, int64_t count,
                                            const SumAgain& sum_again) {
    T units[kStrip];
    std::transform(totals, totals + count, units, unit_of);
    for (const T unit : {kShrink<T>, kGrow<T>}) {
      if (std::count(units, units + count, unit) == 0) continue;
      alignas(64) Total again[kStrip];
      sum_again(unit, again);
      for (int64_t c = 0; c < count; ++c) totals[c] = units[c] == unit ? again[c] : totals[c];
    }
    conclude(reduction, length, totals, count);
    for (int64_t c = 0; c < count; ++c) {
      totals[c] /= units[c];
      if (reduction.reducer == Reducer::MeanSquare) totals[c] /= units[c];
    }
  }
};

// The loops of a reduction. Operand 0 is the input, and 1 the output.
struct ReduceLoops {
  LoopNest kept{2}, reduced{1};
  LoopNest::Loop strip, steps;  // The innermost of each, taken out.

  ReduceLoops(const View& x, AxisSet axes) {
    Dims kept_shape = x.shape;
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (contains(axes, axis)) kept_shape[axis] = 1;
    }
    const Dims output_strides = contiguous_strides(kept_shape);
    for (int64_t axis : memory_order(x)) {
      const auto stride_of = [&](size_t i) { return i ? output_strides[axis] : x.strides[axis]; };
      (contains(axes, axis) ? reduced : kept).add_loop(x.shape[axis], stride_of);
    }
    strip = kept.pop_loop();
    steps = reduced.pop_loop();
  }
};

template <Reducer kReducer, class T>
void reduce(const kernel::Reduce& reduction, const View& x, const View& out) {
  const AxisSet axes = reduction.axes;
  using Kernel = Reduction<kReducer, T>;
  using Total = typename Kernel::Total;
  // A small sum over the first axes, as of a loss or a bias's gradient, needs no planning.
  const int64_t count = x.numel(), kept = out.numel();
  if ((axes & (axes + 1)) == 0 && count < 2 * kGrain && kept <= kStrip && x.is_contiguous()) {
    alignas(64) Total totals[kStrip];
    std::fill_n(totals, kept, Total(Kernel::kIdentity));
    Kernel::accumulate({x.data(), x.dtype, kept, 1}, count / kept, kept, totals);
    if (Kernel::are_in_range(totals, kept)) [[likely]] {
      Kernel::conclude(reduction, count / kept, totals, kept);
      return convert(kept, totals, kDTypeOf<Total>, out.data(), out.dtype);
    }
  }

  const ReduceLoops loops(x, axes);
  const LoopNest::Loop &strip = loops.strip, &steps = loops.steps;
  const int64_t length = loops.reduced.count() * steps.size;
  const Block source{x.data(), x.dtype, steps.strides[0], strip.strides[0]};
  const Block destination{out.data(), out.dtype, 0, strip.strides[1]};

  // A task is a strip of outputs and a part of the reduced range. Both are cut by shape alone.
  const int64_t widest =
      steps.strides[0] == 1 ? std::clamp<int64_t>(kGrain / (length + 1), 1, kStrip) : kStrip;
  const int64_t strips = ceil_div(strip.size, widest),
                width = std::min(widest, round_up(ceil_div(strip.size, strips), 16));
  const int64_t groups = loops.kept.count() * strips, work = std::min(width, strip.size) * length;
  // One thread adds up the parts' totals from the others' caches, so wide parts must be few.
  const int64_t shortest =
      std::clamp<int64_t>(length / 2, 32, 32 + std::min(width, strip.size) / 4);
  const int64_t most = std::min(work / (2 * kGrain), length / shortest);
  const int64_t parts = groups >= 32 ? 1 : std::clamp<int64_t>(most & ~1, 1, 64 / groups);

  const auto width_of = [&](int64_t group) {
    return std::min(width, strip.size - group % strips * width);
  };
  const auto locate = [&](const Block& block, int operand, int64_t group) {
    return block.at(0, group % strips * width).shifted(loops.kept.offset(operand, group / strips));
  };
  const auto accumulate = [&](int64_t group, int64_t begin, int64_t end, Total* totals,
                              T unit = 1) {
    std::fill_n(totals, width_of(group), Total(Kernel::kIdentity));
    const Block origin = locate(source, 0, group);
    while (begin < end) {
      const int64_t step = begin % steps.size, count = std::min(steps.size - step, end - begin);
      const Block block = origin.at(step, 0).shifted(loops.reduced.offset(0, begin / steps.size));
      unit == 1 ? Kernel::accumulate(block, count, width_of(group), totals)
                : Kernel::accumulate_copies(block, count, width_of(group), totals, unit);
      begin += count;
    }
  };
  const auto finish = [&](int64_t group, Total* totals) {
    const int64_t count = width_of(group);
    if (Kernel::are_in_range(totals, count)) [[likely]] {
      Kernel::conclude(reduction, length, totals, count);
    } else if constexpr (Kernel::kMayRescale) {
      Kernel::conclude_rescaled(reduction, length, totals, count, [&](T unit, Total* again) {
        accumulate(group, 0, length, again, unit);
      });
    }
    copy_block(1, count, Block::of(totals, 0), locate(destination, 1, group));
  };

  if (parts == 1) {
    return parallel_for(groups, work + width, [&](int64_t begin, int64_t end) {
      alignas(64) Total totals[kStrip];
      for (int64_t group = begin; group < end; ++group) {
        accumulate(group, 0, length, totals);
        finish(group, totals);
      }
    });
  }
  const int64_t pitch = round_up(width, 8), part_length = ceil_div(length, parts);
  const Scratch<Total> partials(groups * parts * pitch);
  parallel_tasks(groups * parts, [&](int64_t task) {
    const int64_t begin = task / groups * part_length;
    accumulate(task % groups, begin, std::min(begin + part_length, length),
               &partials[task * pitch]);
  });
  for (int64_t group = 0; group < groups; ++group) {
    Total* totals = &partials[group * pitch];
    for (int64_t part = 1; part < parts; ++part) {
      const Total* other = totals + part * groups * pitch;
      for (int64_t c = 0; c < width_of(group); ++c)
        totals[c] = combine<kReducer>(totals[c], other[c]);
    }
    finish(group, totals);
  }
}

template <class T>
void reduce_as(const kernel::Reduce& reduction, const View& x, const View& out) {
  switch (reduction.reducer) {
    case Reducer::Product:  // In double: a part of a float32 product can overflow by itself.
      using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;
      return reduce<Reducer::Product, Wide>(reduction, x, out);
    case Reducer::Max:
      return reduce<Reducer::Max, T>(reduction, x, out);
    case Reducer::Min:
      return reduce<Reducer::Min, T>(reduction, x, out);
    default:
      return reduce<Reducer::Sum, T>(reduction, x, out);
  }
}

}  // namespace

template <>
void run(const kernel::Reduce& reduction, Views inputs, Views outputs) {
  const View &x = *inputs[0], &out = *outputs[0];
  if (out.numel() == 0) return;
  if (squares(reduction.reducer))
    return with_float_type(x.dtype, [&]<class T> { reduce<Reducer::Norm, T>(reduction, x, out); });
  if (!is_float(out.dtype)) return reduce_as<int64_t>(reduction, x, out);
  with_float_type(out.dtype, [&]<class T> { reduce_as<T>(reduction, x, out); });
}

}  // namespace tg::cpu
