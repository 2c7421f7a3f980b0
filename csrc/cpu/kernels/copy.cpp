// Strided copies of a block. Elements of 4 or 8 bytes travel as floats, whatever they hold.
#include <cstring>

#include "cpu/block.h"
#include "cpu/kernels/simd.h"

namespace tg::cpu {
namespace {

// destination[r][c] = source[c][r], for at most a square of vectors.
template <class T>
TG_INLINE void transpose_square(int64_t rows, int64_t columns, const T* source,
                                int64_t source_stride, T* destination, int64_t stride) {
  Vec<T> square[kLanes<T>];
  unrolled<kLanes<T>>([&](int c) TG_LAMBDA {
    square[c] = c < columns ? load(source + c * source_stride, rows) : Vec<T>(0);
  });
  transpose(square);
  unrolled<kLanes<T>>([&](int r) TG_LAMBDA {
    if (r < rows) store(destination + r * stride, square[r], columns);
  });
}

template <class T>
void transpose_all(int64_t rows, int64_t columns, const T* source, int64_t source_stride,
                   T* destination, int64_t stride) {
  constexpr int64_t kSide = kLanes<T>;
  // Bands of rows, so that both sides use whole cache lines before they are evicted.
  for (int64_t band = 0; band < rows; band += 64) {
    for (int64_t c = 0; c < columns; c += kSide) {
      for (int64_t r = band; r < std::min(band + 64, rows); r += kSide) {
        const T* from = source + c * source_stride + r;
        T* to = destination + r * stride + c;
        if (r + kSide <= rows && c + kSide <= columns) {
          transpose_square(kSide, kSide, from, source_stride, to, stride);
        } else {
          transpose_square(std::min(kSide, rows - r), std::min(kSide, columns - c), from,
                           source_stride, to, stride);
        }
      }
    }
  }
}

template <class T>
void copy_same_type(int64_t rows, int64_t columns, const Block& source, const Block& destination) {
  const T* from = reinterpret_cast<const T*>(source.data);
  T* to = reinterpret_cast<T*>(destination.data);
  const int64_t from_row = source.row_stride, from_column = source.column_stride;
  const int64_t to_row = destination.row_stride, to_column = destination.column_stride;
  const auto each_row = [&](const auto& body) TG_LAMBDA {
    for (int64_t r = 0; r < rows; ++r) body(from + r * from_row, to + r * to_row);
  };

  if (to_column == 1 && from_column == 1 && (sizeof(T) < 4 || columns > 256)) {
    return each_row([&](const T* in, T* out) { std::memmove(out, in, columns * sizeof(T)); });
  }
  if constexpr (sizeof(T) >= 4) {
    if (to_column == 1 && from_column == 1) {
      return each_row([&](const T* in, T* out) TG_LAMBDA {
        for_vectors<T>(columns,
                       [&](int64_t c, int64_t n) TG_LAMBDA { store(out + c, load(in + c, n), n); });
      });
    }
    if (to_column == 1 && from_column == 0) {
      return each_row([&](const T* in, T* out) TG_LAMBDA {
        const Vec<T> value(*in);
        for_vectors<T>(columns, [&](int64_t c, int64_t n) TG_LAMBDA { store(out + c, value, n); });
      });
    }
    if (to_column == 1 && from_row == 1 && std::min(rows, columns) > 2 && rows * columns > 32) {
      return transpose_all(rows, columns, from, from_column, to, to_row);
    }
  } else if (to_column == 1 && from_column == 0) {
    return each_row([&](const T* in, T* out) { std::fill_n(out, columns, *in); });
  }
  if (from_column == 0) {
    return each_row([=](const T* in, T* out) TG_LAMBDA {
      const T value = *in;
      TG_UNROLL(8)
      for (int64_t c = 0; c < columns; ++c) out[c * to_column] = value;
    });
  }
  // With these strides known, the compiler uses shuffles.
  const auto copy_by = [&](auto from_step, auto to_step) TG_LAMBDA {
    each_row([=](const T* in, T* out) TG_LAMBDA {
      TG_INDEPENDENT_ITERATIONS
      for (int64_t c = 0; c < columns; ++c) out[c * to_step] = in[c * from_step];
    });
  };
  if (to_column == 1 && from_column == -1) return copy_by(Step<-1>(), Step<1>());
  if (to_column == 1 && from_column == 2) return copy_by(Step<2>(), Step<1>());
  if (to_column == -1 && from_column == 1) return copy_by(Step<1>(), Step<-1>());
  each_row([=](const T* in, T* out) TG_LAMBDA {
    TG_UNROLL(4)
    for (int64_t c = 0; c < columns; ++c) out[c * to_column] = in[c * from_column];
  });
}

void copy_converting(int64_t rows, int64_t columns, const Block& source, const Block& destination) {
  constexpr int64_t kStage = 1024;
  alignas(64) char before[kStage * 8], after[kStage * 8];
  const bool has_long_runs =
      source.column_stride == 1 && destination.column_stride == 1 && columns >= 64;
  // A transpose needs tiles that are long both ways.
  const bool transposes = rows >= 16 && source.row_stride == 1 && source.column_stride > 1;
  const int64_t width = std::min(columns, transposes ? kStage / 16 : kStage);
  const int64_t height = has_long_runs ? 1 : kStage / width;
  for (int64_t r = 0; r < rows; r += height) {
    for (int64_t c = 0; c < columns; c += width) {
      const int64_t h = std::min(height, rows - r), w = std::min(width, columns - c);
      const Block from = source.at(r, c), to = destination.at(r, c);
      const bool gathers = !from.is_packed(h, w), scatters = !to.is_packed(h, w);
      if (gathers) copy_block(h, w, from, {before, from.dtype, w, 1});
      convert(h * w, gathers ? before : from.data, from.dtype, scatters ? after : to.data,
              to.dtype);
      if (scatters) copy_block(h, w, {after, to.dtype, w, 1}, to);
    }
  }
}

}  // namespace

void copy_block(int64_t rows, int64_t columns, const Block& source, const Block& destination) {
  if (rows == 0 || columns == 0) return;
  if (rows > 1 &&
      (columns == 1 || (destination.row_stride == 1 && destination.column_stride != 1))) {
    return copy_block(columns, rows, source.transposed(), destination.transposed());
  }
  if (source.is_packed(rows, columns) && destination.is_packed(rows, columns)) {
    return convert(rows * columns, source.data, source.dtype, destination.data, destination.dtype);
  }
  if (source.dtype != destination.dtype) {
    if (source.row_stride != 0 || source.column_stride != 0) {
      return copy_converting(rows, columns, source, destination);
    }
    alignas(8) char value[8];
    convert(1, source.data, source.dtype, value, destination.dtype);
    return copy_block(rows, columns, {value, destination.dtype, 0, 0}, destination);
  }
  with_bits_type(source.dtype, [&]<class Bits> {
    using Float = std::conditional_t<sizeof(Bits) == 4, float, double>;
    copy_same_type<std::conditional_t<sizeof(Bits) >= 4, Float, Bits>>(rows, columns, source,
                                                                       destination);
  });
}

}  // namespace tg::cpu
