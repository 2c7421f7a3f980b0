#include "cpu/convolution_plan.h"

#include <tuple>

namespace tg::cpu {
namespace {

// Enough rows for the matrix kernel to reuse its weights, and few enough to stay in the cache.
constexpr int64_t kPiecePixels = 256;
// Turning so few channels to lie last took 10 to 30% of the time of a first layer.
constexpr int64_t kFewChannels = 4;

}  // namespace

ConvolutionPlan::ConvolutionPlan(const kernel::Convolution& convolution, const View& x,
                                 const View& y)
    : window(convolution.window),
      channels(x.shape[1]),
      filters(y.shape[1]),
      groups(convolution.groups),
      group_channels(channels / groups),
      group_filters(filters / groups),
      layers(window.size[0]),
      taps(layers * window.size[1] * window.size[2]),
      depth(taps * group_channels) {
  std::tie(planes, height, width) = std::tuple_cat(kernel::sides_of(x.shape));
  std::tie(out_planes, out_height, out_width) = std::tuple_cat(kernel::sides_of(y.shape));
  is_flat = layers == 1 && window.stride[0] == 1 && window.padding[0] == 0 && planes == out_planes;

  // Bands overlap in x, so its gradient is made of whole images.
  const bool finds_input = convolution.unknown == kernel::Convolution::Input;
  const int64_t area = out_height * out_width,
                bands = finds_input ? 1 : std::clamp<int64_t>(area / kPiecePixels, 1, out_height);
  images = x.shape[0] * (finds_input ? planes : out_planes);
  // An even number of rows makes whole tiles for Winograd's method.
  piece_rows = std::min(round_up(ceil_div(out_height, bands), 2), out_height);
  piece_images = std::clamp<int64_t>(kPiecePixels / area * (finds_input ? window.stride[0] : 1), 1,
                                     std::max<int64_t>(images / 4, 1));
  pieces = ceil_div(images, piece_images) * ceil_div(out_height, piece_rows);

  // A transposed convolution's output can end before its last window does.
  const int64_t columns = std::max(width + 2 * window.padding[2],
                                   (out_width - 1) * window.stride[2] + window.extent(2));
  in_place = (is_flat || finds_input) && window.padding[1] == 0 && columns == width &&
             rows_read(out_height) <= height &&
             x.has_strides(kernel::channels_last_strides(x.shape));
  const int64_t rows =
      in_place ? height
               : std::max(rows_read(piece_rows), finds_input ? height + window.padding[1] : 0);
  keeps_channels_apart =
      !finds_input && !in_place && groups == 1 && channels <= kFewChannels && x.strides.back() == 1;
  const int64_t copied_channels = channels * (finds_input ? 1 : layers);
  channel_pitch = keeps_channels_apart ? columns : 1;
  pixel_pitch = keeps_channels_apart ? 1 : copied_channels;
  row_pitch = columns * copied_channels;
  image_pitch = rows * row_pitch;
  fill_tables(finds_input);
}

void ConvolutionPlan::fill_tables(bool finds_input) {
  const int64_t image_step = finds_input ? window.stride[0] : 1;
  const size_t count = ceil_div(piece_images, image_step) * piece_rows * out_width;
  pixels.reserve(count), windows.reserve(count), reads.reserve(depth);
  for (int64_t image = 0; image < piece_images; image += image_step) {
    for (int64_t row = 0; row < piece_rows; ++row) {
      for (int64_t column = 0; column < out_width; ++column) {
        pixels.push_back(int64_t(windows.size()) * filters);
        windows.push_back(image * image_pitch + row * window.stride[1] * row_pitch +
                          column * window.stride[2] * pixel_pitch);
      }
    }
  }
  for (int64_t layer = 0; layer < layers; ++layer) {
    for (int64_t row = 0; row < window.size[1]; ++row) {
      for (int64_t column = 0; column < window.size[2]; ++column) {
        const int64_t start = (finds_input ? 0 : layer * channels * channel_pitch) +
                              row * window.dilation[1] * row_pitch +
                              column * window.dilation[2] * pixel_pitch;
        for (int64_t c = 0; c < group_channels; ++c) reads.push_back(start + c * channel_pitch);
      }
    }
  }
}

ConvolutionPlan::Piece ConvolutionPlan::piece(int64_t index) const {
  const int64_t bands = ceil_div(out_height, piece_rows);
  const int64_t image = index / bands * piece_images, row = index % bands * piece_rows;
  return {image, std::min(piece_images, images - image), row,
          std::min(piece_rows, out_height - row)};
}

char* ConvolutionPlan::gather(const View& x, const Piece& piece, void* copy) const {
  const int64_t top = piece.row * window.stride[1] - window.padding[1], size = size_of(x.dtype);
  if (in_place) return x.data() + (piece.image * image_pitch + top * row_pitch) * size;
  const auto [plane_stride, row_stride, column_stride] = kernel::sides_of(x.strides);
  const int64_t rows = rows_read(piece.rows), first = std::clamp<int64_t>(-top, 0, rows),
                end = std::clamp(height - top, first, rows);
  const int64_t margin = window.padding[2] * pixel_pitch, inside = width * pixel_pitch;
  for (int64_t i = 0; i < piece.images; ++i) {
    const int64_t volume = (piece.image + i) / out_planes,
                  front = (piece.image + i) % out_planes * window.stride[0] - window.padding[0];
    char* image = static_cast<char*>(copy) + i * image_pitch * size;

    // Zero the padding: between the rows, or everywhere if it is more scattered than that.
    int64_t zeroed = 0;
    if (!keeps_channels_apart && front >= 0 && front + window.extent(0) <= planes) {
      for (int64_t row = first; row < end; ++row) {
        std::memset(image + zeroed * size, 0, (row * row_pitch + margin - zeroed) * size);
        zeroed = row * row_pitch + margin + inside;
      }
    }
    std::memset(image + zeroed * size, 0, (rows * row_pitch - zeroed) * size);

    for (int64_t layer = 0; layer < layers; ++layer) {
      const int64_t plane = front + layer * window.dilation[0];
      if (plane < 0 || plane >= planes) continue;
      copy_rows(x, volume * x.strides[0] + plane * plane_stride + (top + first) * row_stride,
                end - first,
                image + (first * row_pitch + margin + layer * channels * channel_pitch) * size);
    }
  }
  return static_cast<char*>(copy);
}

// Rows of one plane, from the element `first` of x on.
void ConvolutionPlan::copy_rows(const View& x, int64_t first, int64_t rows, char* copy) const {
  const auto [plane_stride, row_stride, column_stride] = kernel::sides_of(x.strides);
  if (keeps_channels_apart) {
    const Block from{x.data(), x.dtype, row_stride, 1}, to{copy, x.dtype, row_pitch, 1};
    for (int64_t c = 0; c < channels; ++c)
      copy_block(rows, width, from.shifted(first + c * x.strides[1]), to.at(0, c * channel_pitch));
    return;
  }
  const Block from{x.data(), x.dtype, column_stride, x.strides[1]},
      to{copy, x.dtype, pixel_pitch, 1};
  for (int64_t row = 0; row < rows; ++row)
    copy_block(width, channels, from.shifted(first + row * row_stride),
               to.shifted(row * row_pitch));
}

void ConvolutionPlan::scatter(const View& x, const Piece& piece, void* copy) const {
  const Block corner = Block{static_cast<char*>(copy), x.dtype, row_pitch, 1}.at(
      window.padding[1], window.padding[2] * channels);
  const Block rows{x.data(), x.dtype, width * channels, 1};
  for (int64_t i = 0; i < piece.images; ++i) {
    copy_block(height, width * channels, corner.shifted(i * image_pitch),
               rows.at((piece.image + i) * height, 0));
  }
}

SmallVector<ConvolutionPlan::Readers, 8> ConvolutionPlan::readers_of(const Piece& piece) const {
  if (is_flat) return {{piece, 0, 0}};
  SmallVector<Readers, 8> found;
  const int64_t stride = window.stride[0], end = piece.image + piece.images;
  for (int64_t layer = 0; layer < layers; ++layer) {
    for (int64_t volume = piece.image / planes; volume * planes < end; ++volume) {
      // Plane i of this volume of y reads image `origin + i * stride`.
      const int64_t origin = volume * planes + layer * window.dilation[0] - window.padding[0];
      const auto readers_before = [&](int64_t image) {
        const int64_t inside = std::clamp(image, volume * planes, (volume + 1) * planes);
        return std::clamp<int64_t>(ceil_div(inside - origin, stride), 0, out_planes);
      };
      const int64_t first = readers_before(piece.image), count = readers_before(end) - first;
      if (count == 0) continue;
      found.push_back({{volume * out_planes + first, count, 0, out_height},
                       layer,
                       (origin + first * stride - piece.image) * image_pitch});
    }
  }
  return found;
}

}  // namespace tg::cpu
