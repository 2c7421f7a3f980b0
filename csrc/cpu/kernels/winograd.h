// Convolution with 3x3 filters in 16 multiplications for each 2x2 tile of outputs, in place of 36
// (Winograd's F(2x2, 3x3)). Tiles and filters are transformed to 4x4 points, each point is one
// matrix product over the channels, and the products are transformed back. The transforms only add
// and halve, so the rounding error stays near that of the plain sum. The layers of a 3-d filter
// are summed plainly, as further channels.
//
// Their differences can turn an infinity into NaN. So outputs that are not finite are summed again
// plainly, and for such a gradient `false` is returned: the caller must find it in the plain way.
#pragma once

#include "cpu/convolution_plan.h"

namespace tg::cpu::winograd {

bool suits(const ConvolutionPlan& plan);

// The transformed filters, packed for the output or for the input's gradient.
class Filters {
 public:
  Filters(const ConvolutionPlan& plan, const float* weight, bool for_gradient);

  // `input` is what the plan gathered for the piece.
  void output(const ConvolutionPlan::Piece& piece, const float* input, const float* bias,
              float* y) const;
  [[nodiscard]] bool add_input_gradient(const ConvolutionPlan::Piece& piece, int64_t layer,
                                        const float* g, float* sums) const;

 private:
  // Writes `start(address, channel, count)` plus the convolution of one side's pixels to the
  // other's, with `depth` of the filters' rows.
  template <class From, class To, class Start>
  bool convolve(const ConvolutionPlan::Piece& piece, int64_t first_row, int64_t depth, From from,
                To to, const Start& start) const;

  const ConvolutionPlan& plan_;
  const float* weight_;
  int64_t depth_, width_, point_size_;  // Of each point's matrix. Its rows go layer by layer.
  Scratch<float> memory_;
};

// The gradient of the filters, for some of the channels.
class WeightGradient {
 public:
  WeightGradient(const ConvolutionPlan& plan, int64_t first_channel, int64_t channels);

  void add(const ConvolutionPlan::Piece& piece, const float* input, const float* g);
  // Writes its rows of a (tap, channel, filter) array.
  [[nodiscard]] bool finish(float* sums) const;

 private:
  const ConvolutionPlan& plan_;
  int64_t first_channel_, channels_, point_size_;
  Scratch<float> points_;
  bool is_empty_ = true;
};

}  // namespace tg::cpu::winograd
