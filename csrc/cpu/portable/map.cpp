// Runs an elementwise program: step by step, over tiles small enough to stay in the L1 cache.
#include "core/loop_nest.h"
#include "cpu/block.h"
#include "cpu/loops.h"
#include "cpu/parallel.h"
#include "cpu/run.h"
#include "system/processor.h"

namespace tg::cpu {
namespace {

std::array<LoopTable, kDTypeCount> tables_of(const auto&... add) {
  std::array<LoopTable, kDTypeCount> tables{};
  for (int i = 0; i < kDTypeCount; ++i) (add(tables[i], compute_type(DType(i))), ...);
  return tables;
}
const auto kLoops = tables_of(add_integer_loops, add_float_loops),
           kComparisonLoops = tables_of(add_comparison_loops);

constexpr int64_t kTileBudgetBytes = 24 << 10, kStackBytes = 16 << 10;

// Whether the program can run over all elements at once, with its temporaries on the stack.
bool fits_stack(const Program& program, DType compute, int64_t count) {
  const int64_t bytes = round_up(count * size_of(compute), 64);
  return program.steps.size() == 1 || (bytes <= 4096 && program.temporaries * bytes <= kStackBytes);
}

// The number of elements if they are contiguous, 1 if they are all the same one, else 0.
int64_t flat_size(const View& view) {
  int64_t count = 1;
  bool contiguous = true, repeats = true;
  for (int axis = view.ndim() - 1; axis >= 0; --axis) {
    if (view.shape[axis] == 1) continue;
    contiguous &= view.strides[axis] == count;
    repeats &= view.strides[axis] == 0;
    count *= view.shape[axis];
  }
  return repeats ? 1 : contiguous ? count : 0;
}

class Interpreter {
 public:
  Interpreter(const Program& program, DType compute, const Block* blocks, int64_t rows,
              int64_t columns)
      : program_(program), compute_(compute), blocks_(blocks), rows_(rows), columns_(columns) {
    for (size_t i = 0; i < program.constants.size(); ++i) {
      set_single(program.first_constant() + int(i), &program.constants[i], DType::Float64);
    }
  }

  void run() {
    const int ports = program_.first_constant();
    int live = program_.temporaries;
    bool packed = true, transposed = false, typed = true;
    for (int slot = 0; slot < ports; ++slot) {
      const Block& block = blocks_[slot];
      const bool repeats =
          (columns_ == 1 || block.column_stride == 0) && (rows_ == 1 || block.row_stride == 0);
      if ((fixed_[slot] = repeats && slot < program_.inputs)) {
        set_single(slot, block.data, block.dtype);
        continue;
      }
      ++live;
      data_[slot] = block.data;
      single_[slot] = false;
      typed &= block.dtype == compute_;
      packed &= block.is_packed(rows_, columns_);
      transposed |= rows_ > 1 && block.row_stride == 1 && std::abs(block.column_stride) > 1;
    }
    if (packed && typed && fits_stack(program_, compute_, rows_ * columns_)) return run_whole();

    const int64_t budget = std::max<int64_t>(
        kTileBudgetBytes / (live + (program_.steps.size() > 2 ? live - program_.temporaries : 0)) /
            256 * 256,
        2048);
    const int64_t tile = std::min(budget / size_of(compute_), round_up(rows_ * columns_, 64));
    int64_t width = std::min(columns_, transposed ? std::max<int64_t>(tile / 256 * 16, 16) : tile);
    int64_t height = !packed && !transposed && width >= 256 ? 1 : std::min(tile / width, rows_);
    if (transposed && height > 16) height -= height % 16;

    tile_bytes_ = tile * size_of(compute_);
    const Scratch<char> buffers((ports + program_.temporaries) * tile_bytes_);
    buffers_ = buffers.data();
    for (int i = 0; i < program_.temporaries; ++i) {
      data_[program_.first_temporary() + i] = buffer(ports + i);
    }
    std::fill_n(gathered_, program_.inputs, nullptr);
    for (int64_t r = 0; r < rows_; r += height) {
      for (int64_t c = 0; c < columns_; c += width) {
        run_tile(r, c, std::min(height, rows_ - r), std::min(width, columns_ - c),
                 c == 0 && width == columns_);
      }
    }
  }

  // The usual small op, in as few steps as can be: every view is one value or ready for the loops.
  bool try_running(Views inputs, Views outputs) {
    int slot = 0;
    for (const View* view : inputs) {
      const int64_t count = flat_size(*view);
      if (count == 1) {
        set_single(slot++, view->data(), view->dtype);
        continue;
      }
      if (count != columns_ || view->dtype != compute_) return false;
      data_[slot] = view->data();
      single_[slot++] = false;
    }
    for (const View* view : outputs) {
      if (flat_size(*view) != columns_ || view->dtype != compute_) return false;
      data_[slot++] = view->data();
    }
    run_whole();
    return true;
  }

 private:
  void run_whole() {
    alignas(64) char temporaries[kStackBytes];
    const int64_t count = rows_ * columns_, pitch = round_up(count * size_of(compute_), 64);
    for (int i = 0; i < program_.temporaries; ++i)
      data_[program_.first_temporary() + i] = temporaries + i * pitch;
    run_steps(count, [] {});
  }

  char* buffer(int index) const { return buffers_ + index * tile_bytes_; }

  void set_single(int slot, const void* value, DType dtype) {
    data_[slot] = &cells_[slot];
    single_[slot] = true;
    if (dtype == DType::Float64 && compute_ == DType::Float32) {
      const float narrow = float(*static_cast<const double*>(value));
      std::memcpy(data_[slot], &narrow, sizeof narrow);
    } else if (dtype == DType::Float32 && compute_ == dtype) {
      std::memcpy(data_[slot], value, sizeof(float));
    } else {
      convert(1, value, dtype, data_[slot], compute_);
    }
  }

  void run_tile(int64_t row, int64_t column, int64_t height, int64_t width, bool whole_rows) {
    const int ports = program_.first_constant();
    for (int slot = 0; slot < ports; ++slot) {
      if (fixed_[slot]) continue;
      const Block block = blocks_[slot].at(row, column);
      const bool is_output = slot >= program_.inputs;
      if (!is_output && height == 1 && block.column_stride == 0) {
        set_single(slot, block.data, block.dtype);
        continue;
      }
      single_[slot] = false;
      const bool direct = block.dtype == compute_ && block.is_packed(height, width);
      data_[slot] = direct ? block.data : buffer(slot);
      // A broadcast row, such as a bias, is the same in every tile.
      if (direct || is_output || (whole_rows && gathered_[slot] == block.data)) continue;
      copy_block(height, width, block, {buffer(slot), compute_, width, 1});
      gathered_[slot] = block.data;
    }
    // A step touches few arrays, so on their own they would come from memory one after another.
    // Each step therefore asks for its share of the next tile of all of them.
    const bool wraps = column + width >= columns_;
    const int64_t next_row = wraps ? row + height : row, next_column = wraps ? 0 : column + width;
    SmallVector<const char*, 24> upcoming;
    const bool is_one_run = height == 1 || width == columns_;
    for (int slot = 0; slot < ports && next_row < rows_ && is_one_run && program_.steps.size() > 2;
         ++slot) {
      if (!fixed_[slot] && blocks_[slot].dtype == compute_ &&
          blocks_[slot].is_packed(height, width)) {
        upcoming.push_back(blocks_[slot].at(next_row, next_column).data);
      }
    }
    const int64_t share =
        round_up(height * width * size_of(compute_) / int64_t(program_.steps.size()), 64);
    run_steps(height * width, [&] {
      for (const char*& next : upcoming) {
        for (int64_t at = 0; at < share; at += 64) system::prefetch(next + at);
        next += share;
      }
    });
    for (int slot = program_.inputs; slot < ports; ++slot) {
      if (data_[slot] != buffer(slot)) continue;
      copy_block(height, width, {buffer(slot), compute_, width, 1}, blocks_[slot].at(row, column));
    }
  }

  template <class BeforeStep>
  void run_steps(int64_t count, const BeforeStep& before_step) {
    const LoopTable& loops = kLoops[int(compute_)];
    for (const Program::Step& step : program_.steps) {
      before_step();
      const auto [a, b, c] = step.arguments;
      const int all = (1 << arity_of(step.opcode)) - 1;
      const int singles = (single_[a] | single_[b] << 1 | single_[c] << 2) & all;
      char* result = static_cast<char*>(data_[step.result]);
      const bool single = singles == all;
      loops[int(step.opcode)][single ? 0 : singles](single ? 1 : count, result, data_[a], data_[b],
                                                    data_[c]);
      single_[step.result] = single;
      if (single && count > 1 && step.result < program_.first_constant()) {
        copy_block(1, count, {result, compute_, 0, 0}, {result, compute_, 0, 1});
      }
    }
  }

  const Program& program_;
  const DType compute_;
  const Block* blocks_;
  const int64_t rows_, columns_;
  char* buffers_ = nullptr;
  int64_t tile_bytes_ = 0;

  void* data_[Program::kMaxSlots];
  bool single_[Program::kMaxSlots];  // The slot holds one value for the whole tile.
  bool fixed_[Program::kMaxSlots];   // ... and for every tile.
  const char* gathered_[Program::kMaxSlots];
  int64_t cells_[Program::kMaxSlots];
};

using Blocks = SmallVector<Block, 16>;

// The usual case, which needs no loop nest: every view is one value or contiguous.
bool as_flat_blocks(Views views, int64_t count, Blocks& blocks) {
  for (const View* view : views) {
    const int64_t own = flat_size(*view);
    if (own != 1 && own != count) return false;
    blocks.push_back({view->data(), view->dtype, 0, own != 1});
  }
  return true;
}

// Calls `map_block` on pieces of `outer` x `rows` x `columns`, on several threads if it pays.
void map_in_pieces(const kernel::Map& map, const Blocks& blocks, const LoopNest& outer,
                   int64_t rows, int64_t columns) {
  const Program& program = *map.program;
  const auto piece = [&](int64_t position, int64_t row, int64_t column, int64_t h, int64_t w) {
    Blocks moved;
    for (size_t i = 0; i < blocks.size(); ++i) {
      moved.push_back(blocks[i].at(row, column).shifted(outer.offset(i, position)));
    }
    map_block(program, map.compute, moved.data(), h, w);
  };
  // The unit is a band of rows, or a run of a long row.
  const bool by_rows = rows >= 64 || columns < 1024;
  const int64_t length = by_rows ? rows : columns;
  const int64_t unit = by_rows ? (rows >= 64 ? 16 : 1) : 256, units = ceil_div(length, unit);
  const int64_t work = unit * (by_rows ? columns : rows) * program.cost;
  parallel_for(outer.count() * units, work, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t position = begin / units, first = begin % units;
      const int64_t taken = std::min(units - first, end - begin), start = first * unit;
      const int64_t size = std::min(taken * unit, length - start);
      by_rows ? piece(position, start, 0, size, columns) : piece(position, 0, start, rows, size);
      begin += taken;
    }
  });
}

TG_NOINLINE void map_strided(const kernel::Map& map, Views inputs, Views outputs) {
  SmallVector<const View*, 16> views;
  views.append(inputs);
  views.append(outputs);
  const View& leader = *outputs[0];
  LoopNest nest(views.size());
  for (int64_t axis : memory_order(leader)) {
    nest.add_loop(leader.shape[axis],
                  [&](size_t i) { return broadcast_stride(*views[i], axis, leader.ndim()); });
  }
  const LoopNest::Loop columns = nest.pop_loop();
  // If an input runs along another axis, take that one for the rows: the block is then a transpose.
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Dims& strides = nest.strides[i];
    const int level = int(std::find(strides.begin(), strides.end(), 1) - strides.begin());
    if (std::abs(columns.strides[i]) <= 1 || level >= nest.depth() - 1) continue;
    std::swap(nest.shape[level], nest.shape.back());
    for (Dims& each : nest.strides) std::swap(each[level], each.back());
    break;
  }
  const LoopNest::Loop rows = nest.pop_loop();
  Blocks blocks;
  for (size_t i = 0; i < views.size(); ++i) {
    blocks.push_back({views[i]->data(), views[i]->dtype, rows.strides[i], columns.strides[i]});
  }
  map_in_pieces(map, blocks, nest, rows.size, columns.size);
}

// A small matrix of any strides is one block, with its rows along the output's.
void map_matrix(const kernel::Map& map, Views inputs, Views outputs) {
  const View& leader = *outputs[0];
  const int across =
                leader.shape[1] > 1 && (leader.shape[0] == 1 ||
                                        std::abs(leader.strides[1]) <= std::abs(leader.strides[0])),
            down = 1 - across;
  Blocks blocks;
  for (Views views : {inputs, outputs}) {
    for (const View* view : views) {
      blocks.push_back({view->data(), view->dtype, broadcast_stride(*view, down, 2),
                        broadcast_stride(*view, across, 2)});
    }
  }
  map_block(*map.program, map.compute, blocks.data(), leader.shape[down], leader.shape[across]);
}

// Runs a lone comparison of contiguous rows or numbers, if that is what the program is.
bool try_comparing(const Program& program, DType compute, const Block* blocks, int64_t rows,
                   int64_t columns) {
  const Block& out = blocks[program.inputs];
  if (out.dtype != DType::Bool || program.steps.size() > 1 || !program.constants.empty())
    return false;
  const Program::Step& step = program.steps[0];
  const auto& loops = kComparisonLoops[int(compute)][int(step.opcode)];
  if (!loops[0] || out.column_stride != 1 || (rows > 1 && columns < 64)) return false;
  Block sides[2];
  int64_t numbers[2];
  int singles = 0;
  for (int i : {0, 1}) {
    Block& side = sides[i] = blocks[step.arguments[i]];
    if (side.dtype != compute && side.row_stride == 0 && side.column_stride == 0) {
      convert(1, side.data, side.dtype, &numbers[i], compute);
      side = {reinterpret_cast<char*>(&numbers[i]), compute, 0, 0};
    }
    if (side.dtype != compute || uint64_t(side.column_stride) > 1) return false;
    singles |= (side.column_stride == 0) << i;
  }
  if (singles == 3) return false;
  for (int64_t r = 0; r < rows; ++r) {
    loops[singles](columns, out.at(r, 0).data, sides[0].at(r, 0).data, sides[1].at(r, 0).data,
                   nullptr);
  }
  return true;
}

}  // namespace

void map_block(const Program& program, DType compute, const Block* blocks, int64_t rows,
               int64_t columns) {
  if (program.is_copy()) return copy_block(rows, columns, blocks[0], blocks[1]);
  if (try_comparing(program, compute, blocks, rows, columns)) return;
  Interpreter(program, compute, blocks, rows, columns).run();
}

void run_epilogue(const Program& program, DType compute, const Block* blocks, int64_t rows,
                  int64_t columns) {
  const system::FlushSubnormals mode(program.flushes_subnormals);
  map_block(program, compute, blocks, rows, columns);
}

template <>
void run(const kernel::Map& map, Views inputs, Views outputs) {
  const int64_t count = outputs[0]->numel();
  if (count == 0) return;
  const Program& program = *map.program;
  const bool is_small = count * program.cost < 2 * kGrain;
  if (is_small && program.is_copy()) {
    const View &from = *inputs[0], &to = *outputs[0];
    if (const int64_t given = flat_size(to) == count ? flat_size(from) : 0; given == count) {
      return convert(count, from.data(), from.dtype, to.data(), to.dtype);
    } else if (given == 1) {
      return copy_block(1, count, {from.data(), from.dtype, 0, 0}, {to.data(), to.dtype, 0, 1});
    }
  } else if (is_small && fits_stack(program, map.compute, count) &&
             Interpreter(program, map.compute, nullptr, 1, count).try_running(inputs, outputs)) {
    return;
  }
  Blocks blocks;
  if (!as_flat_blocks(inputs, count, blocks) || !as_flat_blocks(outputs, count, blocks)) {
    return (is_small && outputs[0]->ndim() == 2 ? map_matrix : map_strided)(map, inputs, outputs);
  }
  if (is_small) return map_block(program, map.compute, blocks.data(), 1, count);
  map_in_pieces(map, blocks, LoopNest(blocks.size()), 1, count);
}

}  // namespace tg::cpu
