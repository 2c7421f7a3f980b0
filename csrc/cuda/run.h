// The kernel families, in families/, and the building blocks that they share.
#pragma once

#include "core/instruction.h"
#include "cuda/launch.h"

namespace tg::cuda {

// Specialised for each struct of core/instruction.h that is OnGpu. Indices have been checked.
template <class Kind>
  requires(Kind::kTraits.has(kernel::OnGpu))
void run(Gpu& gpu, const Kind& attributes, Arrays inputs, Arrays outputs);
void dispatch(Gpu& gpu, const Kernel& kernel, Arrays inputs, Arrays outputs);

// The inputs broadcast to the outputs. There may be fewer outputs than the formula has.
void map(Gpu& gpu, const Formula& formula, Arrays inputs, Arrays outputs);
void copy(Gpu& gpu, const Array& source, const Array& destination);

// Maps that do not depend on each other, in as few launches as can be.
struct MapCall {
  kernel::Map attributes;
  ArrayList inputs, outputs;
};
void map_together(Gpu& gpu, std::span<const MapCall> calls);

// Reduces the formula's results, which have the first input's shape, into contiguous outputs.
void reduce(Gpu& gpu, const kernel::Reduce& attributes, const Formula& formula, Arrays inputs,
            Arrays outputs);
// The type in kernels/reduce.cuh for a running sum or product, or an extreme, of a dtype.
std::string reducer_type(kernel::Reducer reducer, DType dtype);

// What follows a matrix product or a convolution.
struct Epilogue {
  Epilogue(const Program* program, DType compute, const Array& addend, Arrays others);

  bool is_copy() const { return !formula.program && !formula.adds; }
  void run(Gpu& gpu, const Array& product, Arrays outputs) const;

  Formula formula;
  ArrayList inputs;  // Without the product.
};

// The output may be wider than the factors.
void multiply(Gpu& gpu, const Array& a, const Array& b, const Array& addend, const Array& output);

inline constexpr int64_t kTile = 16;  // As in kernels/tile.cuh.
constexpr int64_t tiles_for(int64_t rows, int64_t columns) {
  return ceil_div(rows, kTile) * ceil_div(columns, kTile);
}

// How the threads of kernels/team.cuh share out rows.
struct Rows {
  Rows(int64_t count, int64_t length);

  int64_t blocks() const { return blocks_for(count * team_size); }
  Arguments fields() const { return Arguments(count, length, team_size); }

  int64_t count, length, team_size;
};

}  // namespace tg::cuda
