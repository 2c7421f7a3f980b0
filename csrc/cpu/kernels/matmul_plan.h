// Which way round to take a matrix product, and how to share it among threads. The costs are
// estimates, and serve only to rank the choices.
#pragma once

#include "core/small_vector.h"
#include "cpu/kernels/dots.h"

namespace tg::cpu {

// C = A B + addend, then the epilogue.
template <class T>
struct Product {
  int64_t m, n, k;
  Matrix<T> a, b, addend, c;
  const Program* epilogue;
  bool is_packed;
  SmallVector<Block, 8> extras;  // The epilogue's further inputs, then its outputs.

  // Turns this into the product of the transposes, which has the same elements.
  void transpose() {
    std::swap(m, n);
    std::swap(a, b);
    for (Matrix<T>* matrix : {&a, &b, &addend, &c}) *matrix = matrix->transposed();
    for (Block& block : extras) block = block.transposed();
  }
};

// Estimated cycles for C (m, n) with vectors along n.
template <class T>
TG_INLINE double cost(int64_t m, int64_t n, int64_t k, Matrix<T> a, Matrix<T> b, Matrix<T> c) {
  constexpr int kFmasPerCycle = 2, kHorizontalSum = 4;
  constexpr double kNarrowestStep = 0.7;  // Along k, for a row of C that is a single vector.
  // For one vector of B, or of C. A contiguous one takes 1.
  constexpr double kTransposingPack = 4, kGatheringPack = kLanes<T>, kStridedStore = 6;

  if (suits_dots(n, k, a, b))
    return double(m * n) * double(k / kLanes<T> / kFmasPerCycle + kHorizontalSum);
  const double vectors = double(ceil_div(n, kLanes<T>));
  const double strided_pack = b.row_stride == 1 ? kTransposingPack : kGatheringPack;
  const double packing = b.column_stride == 1 || n == 1 ? 1 : strided_pack;
  const double storing = c.column_stride == 1 || n == 1 ? 1 : kStridedStore;
  return double(m) * double(k) * std::max(vectors / kFmasPerCycle, kNarrowestStep) +
         vectors * (double(k) * packing + double(m) * storing);
}

template <class T>
TG_INLINE bool is_cheaper_transposed(const Product<T>& p) {
  constexpr double kClearlyCheaper = 0.95;  // A near tie leaves the product as it came.
  return !p.is_packed && cost(p.n, p.m, p.k, p.b.transposed(), p.a.transposed(), p.c.transposed()) <
                             kClearlyCheaper * cost(p.m, p.n, p.k, p.a, p.b, p.c);
}

// A weight's gradient is small but deep, and each thread has just made its own rows of the factors.
// Likewise in `x @ w` with a small batch, each has just updated its own rows of w. So there threads
// take parts of k, each with its own sums for all of C.
template <class T>
static bool should_share_depth(const Product<T>& p) {
  constexpr int64_t kSmallBatchRatio = 2;     // Of n to m, from which w outweighs x.
  constexpr int64_t kUnevenPartsEach = 4;     // From here on, a thread may have one part more.
  constexpr int64_t kSmallestResult = 256;    // Elements of C that repay a task for each part.
  constexpr int64_t kMostPartSums = 1 << 20;  // Elements of working space.

  if (p.k <= std::max({kDepth, p.m, p.n})) return false;
  const int64_t parts = ceil_div(p.k, block_depth(p.k)), threads = host.num_threads();
  const bool has_rows_along_k =
      (p.a.column_stride != 1 || kSmallBatchRatio * p.m <= p.n) && p.b.row_stride != 1;
  const bool is_balanced = parts % threads == 0 || parts >= kUnevenPartsEach * threads;
  return threads > 1 && has_rows_along_k && is_balanced && p.m * p.n >= kSmallestResult &&
         parts * p.m * p.n <= kMostPartSums && !suits_dots(p.n, p.k, p.a, p.b);
}

// Blocks of C. An element's value does not depend on the cuts, so they may follow the threads.
struct Grid {
  int64_t down = 1, across = 1;
};
inline constexpr int64_t kRowUnit = 2;  // Rows are cut in pairs, and columns in panels.

// The `index`-th of `parts` nearly equal ranges of whole units: its start and its length. Ranges of
// one rounded-up size would leave a thread with up to a tenth more work.
inline std::pair<int64_t, int64_t> cut(int64_t size, int64_t unit, int64_t parts, int64_t index) {
  const int64_t units = ceil_div(size, unit), start = units * index / parts * unit;
  return {start, std::min(units * (index + 1) / parts * unit, size) - start};
}

// Multiplications, with idle lanes and overheads counted as such.
template <class T>
TG_INLINE int64_t work_of(const Product<T>& p) {
  constexpr int64_t kDotWeight = 3;   // Dots fill their lanes, but load for every multiplication.
  constexpr int64_t kShallowest = 8;  // A tile's start and its stores, in steps along k.
  const int64_t lanes =
      suits_dots(p.n, p.k, p.a, p.b) ? kDotWeight * p.n : std::max<int64_t>(p.n, kLanes<T>);
  return p.m * lanes * std::max(p.k, kShallowest);
}

// One block for each thread, in the shape with which the slowest ends first.
template <class T>
static Grid fastest_grid(const Product<T>& p, int64_t threads) {
  // Cutting the rows makes each task pack B again, which counts as this many more rows. It counts
  // for less while C is the larger: the next kernel cuts C by rows too, and then finds its part in
  // its own cache.
  constexpr double kRepacking = 48, kRepackingForLargeC = 8;
  constexpr double kColumnCutPenalty = 1.02;  // A near tie goes to cutting the rows alone.
  constexpr int64_t kShortestTile = 4;        // Fewer rows count as this many.

  const bool packs = !p.is_packed && !reads_in_place(p.m, p.n, p.k, p.b);
  const double repacking = !packs ? 0 : p.m > std::min(p.n, p.k) ? kRepackingForLargeC : kRepacking;
  const int64_t panels = ceil_div(p.n, kPanelWidth<T>);
  Grid best;
  double least = kInfinity<double>;
  for (int64_t across = 1; across <= std::min(threads, panels); ++across) {
    const int64_t down = ceil_div(threads, across);
    const double rows = double(std::max(ceil_div(p.m, down), kShortestTile)),
                 columns = double(std::min(ceil_div(panels, across) * kPanelWidth<T>, p.n));
    const double time = (rows + repacking) * columns * (across > 1 ? kColumnCutPenalty : 1);
    if (time >= least) continue;
    least = time;
    best = {down, across};
  }
  return best;
}

template <class T>
static Grid choose_grid(const Product<T>& p, int64_t batch) {
  constexpr int64_t kWorkPerThread = 1 << 17;    // The least for which another thread is used.
  constexpr int64_t kLargestBuffer = 128 << 10;  // Elements of a block that cannot be summed in C.

  const int64_t useful_threads = work_of(p) / kWorkPerThread;
  if (useful_threads < 2) return {};
  Grid grid =
      fastest_grid(p, ceil_div(std::min<int64_t>(host.num_threads(), useful_threads), batch));
  // Finer cuts, so that a block's columns of B fit the L2 cache and its buffer stays small.
  grid.across = std::min(round_up(ceil_div(p.n, block_columns<T>(p.k)), grid.across),
                         ceil_div(p.n, kPanelWidth<T>));
  if (!p.c.data || p.c.column_stride != 1)
    grid.down *= ceil_div(ceil_div(p.m, grid.down) * ceil_div(p.n, grid.across), kLargestBuffer);
  grid.down = std::min(grid.down, ceil_div(p.m, kRowUnit));
  return grid;
}

}  // namespace tg::cpu
