// The geometry of a convolution. Work goes piece by piece: a few small images, or a band of rows of
// a large one. Within a piece, tables of offsets say where every window and every tap lies.
#pragma once

#include <vector>

#include "cpu/block.h"
#include "cpu/parallel.h"

namespace tg::cpu {

struct ConvolutionPlan {
  struct Piece {
    int64_t image, images, row, rows;  // Rows of the output.
  };

  kernel::Window window;
  int64_t batch, channels, height, width, filters, out_height, out_width;
  int64_t groups, group_channels, group_filters, taps, depth;
  int64_t piece_images, piece_rows, pieces;
  // A piece's input lies channels last, padded: in x itself if that needs no padding, else in a
  // copy.
  bool in_place;
  int64_t row_pitch, image_pitch;
  std::vector<int64_t> windows;  // Where each output pixel's window starts.
  std::vector<int64_t> reads;    // From there, each (tap, channel) of a group.
  std::vector<int64_t> pixels;   // Where each output pixel lies in y.

  ConvolutionPlan(const kernel::Convolution& convolution, const View& x, const View& y);

  bool is_depthwise() const { return groups > 1 && group_channels == 1 && group_filters == 1; }
  Piece piece(int64_t index) const;
  int64_t pixel_count(const Piece& piece) const { return piece.images * piece.rows * out_width; }
  int64_t first_output(const Piece& piece) const {
    return (piece.image * out_height + piece.row) * out_width * filters;
  }
  int64_t work_per_piece() const { return int64_t(windows.size()) * depth * filters / 8; }
  int64_t copy_size() const { return in_place ? 0 : piece_images * image_pitch; }

  // The piece's input, in x or in `copy`.
  char* gather(const View& x, const Piece& piece, void* copy) const;
  // Writes a copy of whole images to x, without the padding.
  void scatter(const View& x, const Piece& piece, void* copy) const;

 private:
  int64_t rows_read(int64_t output_rows) const;
};

}  // namespace tg::cpu
