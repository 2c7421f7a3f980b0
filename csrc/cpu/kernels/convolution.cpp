// Convolution and its two gradients, as matrix products over the tables of a ConvolutionPlan.
// A depthwise convolution has no product to speak of, so it runs with vectors along the channels.
#include <atomic>
#include <bit>
#include <numeric>

#include "core/small_vector.h"
#include "cpu/convolution_plan.h"
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/long_sums.h"
#include "cpu/kernels/rows.h"
#include "cpu/kernels/winograd.h"
#include "cpu/run.h"

namespace tg::cpu {
namespace {

using Plan = ConvolutionPlan;

// Copies `count` filters from (channel, tap) order to (tap, channel) order, which is how windows
// lie.
template <class T>
void reorder_filters(const Plan& plan, const T* filters, int64_t count, T* reordered) {
  for (int64_t at = 0; at < count * plan.depth; at += plan.depth) {
    copy_block(plan.taps, plan.group_channels, Block::of(filters + at, 1, plan.taps),
               Block::of(reordered + at, plan.group_channels));
  }
}

// Depthwise weights as (tap, channel).
template <class T>
struct DepthwiseWeights : Scratch<T> {
  DepthwiseWeights(const Plan& plan, const T* weight) : Scratch<T>(plan.taps * plan.channels) {
    copy_block(plan.taps, plan.channels, Block::of(weight, 1, plan.taps),
               Block::of(this->data(), plan.channels));
  }
};

// Calls `body(piece, copy)` with scratch memory for the piece's padded input.
template <class T, class Body>
void for_pieces(const Plan& plan, const Body& body) {
  parallel_for(plan.pieces, plan.work_per_piece() + 1000, [&](int64_t begin, int64_t end) {
    const Scratch<T> copy(plan.copy_size());
    for (int64_t index = begin; index < end; ++index) body(plan.piece(index), copy.data());
  });
}

// Where the sums of each piece of y go, and the epilogue that then takes them while they are
// cached.
template <class T>
class Destination {
 public:
  Destination(const Plan& plan, const Program* epilogue, Views extras, Views outputs)
      : plan_(plan), epilogue_(epilogue) {
    const View& y = *outputs[0];
    for (Views views : {extras, outputs}) {
      for (const View* view : views)
        blocks_.push_back({view->data(), view->dtype, *pixel_stride(*view, y.shape),
                           broadcast_stride(*view, 1, y.ndim())});
    }
    const Block& first = blocks_[extras.size()];
    const bool is_dense = (first.row_stride == plan.filters || y.numel() == plan.filters) &&
                          (first.column_stride == 1 || plan.filters == 1);
    const auto is_y = [&](const View* extra) { return extra->data() == y.data(); };
    if (y.dtype == kDTypeOf<T> && is_dense && std::ranges::none_of(extras, is_y)) y_ = y.data<T>();
  }

  template <class Compute>
  void fill(const Plan::Piece& piece, const Compute& compute) const {
    const int64_t pixels = plan_.pixel_count(piece), first = plan_.first_output(piece);
    const Scratch<T> buffer(y_ ? 0 : pixels * plan_.filters);
    T* sums = y_ ? y_ + first : buffer.data();
    compute(sums);
    if (!epilogue_) return;
    SmallVector<Block, 16> blocks{Block::of(sums, plan_.filters)};
    for (const Block& block : blocks_) blocks.push_back(block.at(first / plan_.filters, 0));
    run_epilogue(*epilogue_, kDTypeOf<T>, blocks.data(), pixels, plan_.filters);
  }

 private:
  const Plan& plan_;
  const Program* epilogue_;
  SmallVector<Block, 8> blocks_;
  T* y_ = nullptr;  // Null if the first output cannot hold the sums.
};

template <class T>
void depthwise_output(const Plan& plan, const View& x, const T* weight, const T* bias,
                      const Destination<T>& y) {
  const DepthwiseWeights<T> weights(plan, weight);
  const int64_t channels = plan.channels, taps = plan.taps, *reads = plan.reads.data();
  for_pieces<T>(plan, [&](const Plan::Piece& piece, T* copy) {
    const T* input = reinterpret_cast<T*>(plan.gather(x, piece, copy));
    const int64_t count = plan.pixel_count(piece);
    y.fill(piece, [&](T* out) {
      // Four pixels share each load of a weight.
      for (int64_t first = 0; first < count; first += 4) {
        int64_t pixel[4];
        const T* window[4];
        unrolled<4>([&](int i) TG_LAMBDA {
          window[i] = input + plan.windows[pixel[i] = std::min(first + i, count - 1)];
        });
        for_vectors<T>(channels, [&](int64_t c, int64_t n) TG_LAMBDA {
          const Vec<T> start = bias ? load(bias + c, n) : Vec<T>(0);
          Vec<T> sums[4] = {start, start, start, start};
          for (int64_t tap = 0; tap < taps; ++tap) {
            const Vec<T> w = load(&weights[tap * channels + c], n);
            unrolled<4>([&](int i) TG_LAMBDA {
              sums[i] = fma(load(window[i] + reads[tap] + c, n), w, sums[i]);
            });
          }
          unrolled<4>([&](int i) TG_LAMBDA { store(out + pixel[i] * channels + c, sums[i], n); });
        });
      }
    });
  });
}

// y (pixels, filters) = windows (pixels, depth) @ weight^T
template <class T>
void output(const Plan& plan, const View& x, const T* weight, const T* bias,
            const Destination<T>& y) {
  if (plan.is_depthwise()) return depthwise_output(plan, x, weight, bias, y);
  if constexpr (std::is_same_v<T, float>) {
    if (winograd::suits(plan)) {
      const winograd::Filters filters(plan, weight, false);
      return for_pieces<T>(plan, [&](const Plan::Piece& piece, T* copy) {
        const T* input = reinterpret_cast<T*>(plan.gather(x, piece, copy));
        y.fill(piece, [&](T* sums) { filters.output(piece, input, bias, sums); });
      });
    }
  }
  const int64_t n = plan.group_filters, k = plan.depth, panels = ceil_div(n, kPanelWidth<T>);
  const int64_t panel_size = packed_size<T>(k, std::min(n, kPanelWidth<T>)),
                blocks = plan.groups * panels;
  const auto first_filter = [&](int64_t block) {
    return block / panels * n + block % panels * kPanelWidth<T>;
  };
  const auto width_of = [&](int64_t block) {
    return std::min(kPanelWidth<T>, n - block % panels * kPanelWidth<T>);
  };
  const auto pack = [&](int64_t block, T* memory) {
    const Scratch<T> reordered(width_of(block) * k);
    reorder_filters(plan, weight + first_filter(block) * k, width_of(block), reordered.data());
    return pack_panels<T>(k, width_of(block), {reordered.data(), 1, k}, memory);
  };
  const auto multiply_block = [&](const Plan::Piece& piece, const T* input, int64_t block,
                                  Panels<T> b, T* sums) {
    multiply_indexed<T>(
        plan.pixel_count(piece), width_of(block), k,
        {input + block / panels * plan.group_channels, plan.windows.data(), plan.reads.data()}, b,
        {sums + first_filter(block), plan.pixels.data()}, false,
        bias ? bias + first_filter(block) : nullptr);
  };

  if (plan.pieces == 1 && blocks > 1) {  // One small image: share out the filters instead.
    const Scratch<T> copy(plan.copy_size());
    const T* input = reinterpret_cast<T*>(plan.gather(x, plan.piece(0), copy.data()));
    return y.fill(plan.piece(0), [&](T* sums) {
      parallel_for(blocks, plan.work_per_piece() / blocks + panel_size,
                   [&](int64_t begin, int64_t end) {
                     const Scratch<T> panel(panel_size);
                     for (int64_t block = begin; block < end; ++block)
                       multiply_block(plan.piece(0), input, block, pack(block, panel.data()), sums);
                   });
    });
  }
  const Scratch<T> memory(blocks * panel_size);
  const Scratch<Panels<T>> packed(blocks);
  parallel_for(blocks, 2 * panel_size, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block)
      packed[block] = pack(block, &memory[block * panel_size]);
  });
  for_pieces<T>(plan, [&](const Plan::Piece& piece, T* copy) {
    const T* input = reinterpret_cast<T*>(plan.gather(x, piece, copy));
    y.fill(piece, [&](T* sums) {
      for (int64_t block = 0; block < blocks; ++block)
        multiply_block(piece, input, block, packed[block], sums);
    });
  });
}

// Calls `add(piece of y, layer, sums)` on zeroed, padded images, and stores them in `dx`.
template <class T, class Add>
void accumulate_images(const Plan& plan, const View& dx, const Add& add) {
  for_pieces<T>(plan, [&](const Plan::Piece& piece, T* copy) {
    T* sums = plan.in_place ? dx.data<T>() + piece.image * plan.image_pitch : copy;
    std::fill_n(sums, piece.images * plan.image_pitch, 0);
    for (const Plan::Readers& readers : plan.readers_of(piece))
      add(readers.piece, readers.layer, sums + readers.start);
    if (!plan.in_place) plan.scatter(dx, piece, copy);
  });
}

// windows of dx (pixels, depth) += g (pixels, filters) @ weight
template <class T>
void input_gradient(const Plan& plan, const T* g, const T* weight, const View& dx) {
  if (plan.is_depthwise()) {
    const DepthwiseWeights<T> weights(plan, weight);
    return accumulate_images<T>(plan, dx, [&](const Plan::Piece& piece, int64_t layer, T* sums) {
      const int64_t channels = plan.channels, taps = plan.taps / plan.layers,
                    *reads = plan.reads.data();
      const T* w = &weights[layer * taps * channels];
      for (int64_t pixel = 0; pixel < plan.pixel_count(piece); ++pixel) {
        const T* from = g + plan.first_output(piece) + pixel * channels;
        T* window = sums + plan.windows[pixel];
        for_vectors<T>(channels, [&](int64_t c, int64_t n) TG_LAMBDA {
          const Vec<T> gradient = load(from + c, n);
          for (int64_t tap = 0; tap < taps; ++tap) {
            T* at = window + reads[tap] + c;
            store(at, fma(gradient, load(w + tap * channels + c, n), load(at, n)), n);
          }
        });
      }
    });
  }
  if constexpr (std::is_same_v<T, float>) {
    if (winograd::suits(plan)) {
      const winograd::Filters filters(plan, weight, true);
      std::atomic<bool> is_finite = true;
      accumulate_images<T>(plan, dx, [&](const Plan::Piece& piece, int64_t layer, T* sums) {
        if (!filters.add_input_gradient(piece, layer, g + plan.first_output(piece), sums))
          is_finite = false;
      });
      if (is_finite) return;
    }
  }
  // A run is a part of a window that is contiguous in x: a whole row of taps where possible.
  const bool by_rows = plan.groups == 1 && plan.window.dilation[2] == 1;
  const int64_t k = plan.group_filters,
                n = plan.group_channels * (by_rows ? plan.window.size[2] : 1);
  const int64_t runs = plan.depth / n, layer_runs = runs / plan.layers,
                run_size = packed_size<T>(k, n);
  const Scratch<T> reordered(plan.filters * plan.depth), memory(plan.groups * runs * run_size);
  const Scratch<Panels<T>> packed(plan.groups * runs);
  parallel_for(plan.filters, 2 * plan.depth, [&](int64_t begin, int64_t end) {
    reorder_filters(plan, weight + begin * plan.depth, end - begin, &reordered[begin * plan.depth]);
  });
  parallel_for(plan.groups * runs, run_size, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      T* corner = &reordered[i / runs * k * plan.depth + i % runs * n];
      packed[i] = pack_panels<T>(k, n, {corner, plan.depth}, &memory[i * run_size]);
    }
  });
  const Scratch<int64_t> filters(k);
  std::iota(filters.data(), filters.data() + k, 0);
  accumulate_images<T>(plan, dx, [&](const Plan::Piece& piece, int64_t layer, T* sums) {
    const int64_t count = plan.pixel_count(piece), chunk = ceil_div(count, ceil_div(count, 256));
    for (int64_t first = 0; first < count; first += chunk) {
      for (int64_t group = 0; group < plan.groups; ++group) {
        for (int64_t run = layer * layer_runs; run < (layer + 1) * layer_runs; ++run) {
          multiply_indexed<T>(
              std::min(chunk, count - first), n, k,
              {g + plan.first_output(piece) + group * k, &plan.pixels[first], filters.data()},
              packed[group * runs + run],
              {sums + group * plan.group_channels + plan.reads[run * n], &plan.windows[first]},
              true);
        }
      }
    }
  });
}

// sums (depth, filters) += windows^T (depth, pixels) @ g (pixels, filters), for some of the rows.
template <class T>
void add_weight_gradient(const Plan& plan, const T* input, const T* g, int64_t count,
                         int64_t first_row, int64_t rows, const int64_t* row_offsets, T* sums) {
  if (plan.is_depthwise()) {
    for (int64_t row = 0; row < rows; ++row) {
      const T* at = input + plan.reads[first_row + row];
      add_column_sums(count, plan.channels, sums + row_offsets[row],
                      [&](int64_t pixel, int64_t c, int64_t n) TG_LAMBDA {
                        return load(at + plan.windows[pixel] + c, n) *
                               load(g + pixel * plan.channels + c, n);
                      });
    }
    return;
  }
  const int64_t n = plan.group_filters;
  const bool packs = n % kLanes<T> != 0 || plan.filters > 2 * kPanelWidth<T>;
  const Scratch<T> memory(packs ? packed_size<T>(count, n) : 0);
  for (int64_t group = 0; group < plan.groups; ++group) {
    const Matrix<T> b{const_cast<T*>(g) + group * n, plan.filters};
    multiply_indexed<T>(
        rows, n, count,
        {input + group * plan.group_channels, &plan.reads[first_row], plan.windows.data()},
        packs ? pack_panels(count, n, b, memory.data())
              : Panels<T>{b.data, b.row_stride, kPanelWidth<T>},
        {sums + group * n, row_offsets}, true);
  }
}

// The weight's gradient is one long sum over the pixels. Parts of the batch get sums of their own,
// as (depth, filters) with a last row for the bias. Large filters would need too much memory for
// that, so slices of their rows are shared out instead.
struct Division {
  static constexpr int64_t kMostTasks = 16, kMostSlices = 8, kMostSums = 1 << 19;
  int64_t part_size, parts, slices;

  Division(const Plan& plan, bool by_tiles)
      : part_size(round_up((plan.depth + 1) * plan.filters, 16)) {
    const int64_t tasks =
        std::clamp<int64_t>(plan.pieces * plan.work_per_piece() / (16 * kGrain), 1, kMostTasks);
    // Winograd's sums must be transformed back for each part, so it takes fewer.
    const int64_t most_parts =
        by_tiles ? int64_t(std::bit_floor(uint64_t(plan.pieces / 4))) : plan.pieces;
    // A part is summed in the weight's own type, so it must not be long.
    parts = std::max(std::clamp<int64_t>(std::min(most_parts, kMostSums / part_size), 1, tasks),
                     plan.pieces / kPartsInARun & ~1);
    // Every slice reads all the pixels, so it must have enough rows to pay for that.
    const int64_t least_rows = by_tiles ? 9 * 64 : 96;
    slices = std::clamp<int64_t>(std::min(tasks / parts, plan.depth / least_rows), 1, kMostSlices);
  }
};

// One task: a slice of one part's sums.
template <class T>
struct Share {
  int64_t first_piece, end_piece, slice, slices;
  T *sums, *bias_sums;  // The second is null unless it is this task's to find.

  void add_to_bias(const Plan& plan, const Plan::Piece& piece, const T* g) const {
    if (!bias_sums) return;
    add_column_sums(plan.pixel_count(piece), plan.filters, bias_sums,
                    [g, filters = plan.filters](int64_t pixel, int64_t c, int64_t n)
                        TG_LAMBDA { return load(g + pixel * filters + c, n); });
  }
};

template <class T>
void sum_plainly(const Plan& plan, const View& x, const T* g, const Share<T>& share) {
  const int64_t first_row = plan.depth * share.slice / share.slices,
                rows = plan.depth * (share.slice + 1) / share.slices - first_row;
  std::fill_n(share.sums + first_row * plan.filters, rows * plan.filters, 0);
  const Scratch<int64_t> row_offsets(rows);
  for (int64_t i = 0; i < rows; ++i) row_offsets[i] = (first_row + i) * plan.filters;

  const Scratch<T> copy(plan.copy_size());
  for (int64_t index = share.first_piece; index < share.end_piece; ++index) {
    const Plan::Piece piece = plan.piece(index);
    const T* input = reinterpret_cast<T*>(plan.gather(x, piece, copy.data()));
    add_weight_gradient(plan, input, g + plan.first_output(piece), plan.pixel_count(piece),
                        first_row, rows, row_offsets.data(), share.sums);
    share.add_to_bias(plan, piece, g + plan.first_output(piece));
  }
}

// The same by Winograd's method, whose slices are channels. Returns whether all sums are finite.
bool sum_by_tiles(const Plan& plan, const View& x, const float* g, const Share<float>& share) {
  const auto first_channel = [&](int64_t slice) {
    return std::min(round_up(plan.pixel_pitch * slice / share.slices, 16), plan.pixel_pitch);
  };
  const int64_t first = first_channel(share.slice);
  const Scratch<float> copy(plan.copy_size());
  winograd::WeightGradient gradient(plan, first, first_channel(share.slice + 1) - first);
  for (int64_t index = share.first_piece; index < share.end_piece; ++index) {
    const Plan::Piece piece = plan.piece(index);
    const float* input = reinterpret_cast<float*>(plan.gather(x, piece, copy.data()));
    gradient.add(piece, input, g + plan.first_output(piece));
    share.add_to_bias(plan, piece, g + plan.first_output(piece));
  }
  return gradient.finish(share.sums);
}

constexpr int64_t kBand = 64;

// Adds up the parts for kBand numbers of every filter, from `first` on. The sums' rows go by
// (tap, channel), and a filter by (channel, tap).
template <class T>
void write_band(const Plan& plan, const Division& division, T* sums, int64_t first, T* dw) {
  const int64_t filters = plan.filters, count = std::min(kBand, plan.depth - first);
  const Scratch<T> band(count * filters);
  for (int64_t i = first; i < first + count; ++i) {
    T* row = sums + (i % plan.taps * plan.group_channels + i / plan.taps) * filters;
    add_parts(row, filters, division.parts, division.part_size);
    std::copy_n(row, filters, &band[(i - first) * filters]);
  }
  copy_block(filters, count, Block::of(band.data(), 1, filters), Block::of(dw + first, plan.depth));
}

template <class T>
void weight_gradient(const Plan& plan, const View& x, const T* g, T* dw, T* db, bool by_tiles) {
  // Divide the work.
  const Division division(plan, by_tiles);
  const int64_t part_size = division.part_size, parts = division.parts, slices = division.slices;
  const int64_t bias_row = plan.depth * plan.filters;
  const Scratch<T> sums(parts * part_size);

  // Sum each share.
  std::atomic<bool> is_finite = true;
  parallel_tasks(parts * slices, [&](int64_t task) {
    const int64_t part = task / slices, slice = task % slices;
    T *own = &sums[part * part_size], *bias = db && slice == slices - 1 ? own + bias_row : nullptr;
    if (bias) std::fill_n(bias, plan.filters, 0);
    const Share<T> share{
        plan.pieces * part / parts, plan.pieces * (part + 1) / parts, slice, slices, own, bias};
    if (!by_tiles) return sum_plainly(plan, x, g, share);
    if constexpr (std::is_same_v<T, float>) {
      if (!sum_by_tiles(plan, x, g, share)) is_finite = false;
    }
  });

  // Winograd's differences may have made NaN of an infinity, so start again without them.
  if (!is_finite) return weight_gradient(plan, x, g, dw, db, false);

  // Add up the parts.
  if (db) {
    add_parts(&sums[bias_row], plan.filters, parts, part_size);
    std::copy_n(&sums[bias_row], plan.filters, db);
  }
  const int64_t bands = ceil_div(plan.depth, kBand);
  parallel_for(bands, kBand * plan.filters * (parts + 2), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) write_band(plan, division, sums.data(), i * kBand, dw);
  });
}

}  // namespace

template <>
void run(const kernel::Convolution& convolution, Views inputs, Views outputs) {
  const View &a = *inputs[0], &b = *inputs[1], &result = *outputs[0];
  with_float_type(a.dtype, [&]<class T> {
    if (convolution.unknown == kernel::Convolution::Output) {
      const Plan plan(convolution, a, result);
      output(plan, a, b.data<T>(), data_or_null<T>(inputs[2]),
             Destination<T>(plan, convolution.epilogue, inputs.subspan(3), outputs));
    } else if (convolution.unknown == kernel::Convolution::Input) {
      input_gradient(Plan(convolution, result, a), a.data<T>(), b.data<T>(), result);
    } else {
      const Plan plan(convolution, a, b);
      weight_gradient(plan, a, b.data<T>(), result.data<T>(), data_or_null<T>(outputs[1]),
                      std::is_same_v<T, float> && winograd::suits(plan));
    }
  });
}

}  // namespace tg::cpu
