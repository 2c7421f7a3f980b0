// Two-dimensional blocks of elements: the unit in which kernels copy, convert and map.
#pragma once

#include "core/dtype.h"
#include "core/program.h"

namespace tg::cpu {

// A stride that the compiler can see.
template <int64_t kStep>
using Step = std::integral_constant<int64_t, kStep>;

struct Block {
  char* data;
  DType dtype;
  int64_t row_stride, column_stride;  // In elements.

  template <class T>
  static Block of(const T* data, int64_t row_stride, int64_t column_stride = 1) {
    return {reinterpret_cast<char*>(const_cast<T*>(data)), kDTypeOf<T>, row_stride, column_stride};
  }
  Block shifted(int64_t elements) const {
    return {data + elements * size_of(dtype), dtype, row_stride, column_stride};
  }
  Block transposed() const { return {data, dtype, column_stride, row_stride}; }
  // Whether this many of its elements are one contiguous run.
  bool is_packed(int64_t rows, int64_t columns) const {
    return (columns == 1 || column_stride == 1) && (rows == 1 || row_stride == columns);
  }
  Block at(int64_t row, int64_t column) const {
    return shifted(row * row_stride + column * column_stride);
  }
  template <class T>
  T& element(int64_t row, int64_t column) const {
    return reinterpret_cast<T*>(data)[row * row_stride + column * column_stride];
  }
};

// Converts between contiguous arrays.
void convert(int64_t count, const void* source, DType from, void* destination, DType to);

// Copies, converting where the dtypes differ.
void copy_block(int64_t rows, int64_t columns, const Block& source, const Block& destination);

// Runs a program on this thread. `blocks` holds its inputs, then its outputs.
void map_block(const Program& program, DType compute, const Block* blocks, int64_t rows,
               int64_t columns);
// The same from inside a product, which may treat subnormals otherwise than the program does.
void run_epilogue(const Program& program, DType compute, const Block* blocks, int64_t rows,
                  int64_t columns);

}  // namespace tg::cpu
