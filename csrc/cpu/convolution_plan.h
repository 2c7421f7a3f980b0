// The geometry of a convolution. Work goes piece by piece: a few small images, or a band of rows of
// a large one. Within a piece, tables of offsets say where every window and every tap lies.
//
// A volume is a stack of planes, and each is an image here. For a plane of y, the planes of x that
// the window's `layers` read are copied side by side, as further channels. For the gradient of x an
// image is a plane of x, to which each layer adds; so no two pieces write to the same place.
#pragma once

#include <vector>

#include "core/small_vector.h"
#include "cpu/block.h"
#include "cpu/parallel.h"

namespace tg::cpu {

struct ConvolutionPlan {
  struct Piece {
    int64_t image, images, row, rows;  // Rows of the output.
  };

  kernel::Window window;
  int64_t channels, planes, height, width, filters, out_planes, out_height, out_width;
  int64_t groups, group_channels, group_filters, layers, taps, depth;
  int64_t images, piece_images, piece_rows, pieces;
  bool is_flat;  // Each plane of y reads just its own plane of x.
  // A piece's input lies channels last, padded: in x itself if that needs no padding, else in a
  // copy.
  bool in_place;
  // Or, for a few channels that x holds apart, the copy has them one after another in each row.
  bool keeps_channels_apart;
  int64_t channel_pitch, pixel_pitch, row_pitch, image_pitch;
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

  // The planes of y that read a piece of x through one layer, in one volume.
  struct Readers {
    Piece piece;
    int64_t layer, start;  // Their windows count from `start` in the piece of x.
  };
  SmallVector<Readers, 8> readers_of(const Piece& piece) const;

 private:
  void fill_tables(bool finds_input);
  void copy_rows(const View& x, int64_t first, int64_t rows, char* copy) const;
  int64_t rows_read(int64_t rows) const { return (rows - 1) * window.stride[1] + window.extent(1); }
};

}  // namespace tg::cpu
