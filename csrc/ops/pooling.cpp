// Max and average pooling, with fixed or adaptive windows.
#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/channels_last.h"
#include "ops/copy.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

// Gives the maxima, and where in its plane each was.
struct MaxPool {
  static constexpr const char* name = "max_pool";
  kernel::Pooling pooling;
  Dims shape;

  Kernel kernel() const { return kernel::MaxPool{pooling}; }
  Tensors decompose(Inputs inputs) const {
    const Tensor positions = forward({channels_last(inputs[0], inputs[0].dtype())})[1];
    return {reshape_result(gather(flatten(inputs[0], 2), 2, flatten(positions, 2)), shape),
            positions};
  }

  Tensors forward(Inputs inputs) const {
    const Tensor& x = inputs[0];
    Tensors outputs{
        empty_channels_last(x, shape, x.dtype()),
        empty_channels_last(x, shape, x.dtype() == DType::Float32 ? DType::Int32 : DType::Int64)};
    submit(kernel::MaxPool{pooling}, {x}, {outputs[0], outputs[1]});
    return outputs;
  }
  Keep keeps(Bits) const { return {0, 0b10}; }
  void backward(Backward& pass) const {
    const Tensor& g = pass.grad();
    Tensor gradient = empty_channels_last(g, pass.input_shape(0), g.dtype());
    submit(kernel::MaxPoolBackward{pooling}, {channels_last(g, g.dtype()), pass.output(1)},
           {gradient});
    pass.give(0, std::move(gradient));
  }
};

// Averaging is linear, so its derivative is its transpose, and the other way round.
struct AveragePool {
  static constexpr const char* name = "avg_pool";
  kernel::Pooling pooling;
  Dims shape;
  bool transposed = false;

  Tensor forward(Inputs inputs) const {
    Tensor result = empty_channels_last(inputs[0], shape, inputs[0].dtype());
    submit(transposed ? Kernel(kernel::AveragePoolBackward{pooling})
                      : Kernel(kernel::AveragePool{pooling}),
           {inputs[0]}, {result});
    return result;
  }
  void backward(Backward& pass) const {
    const Tensor& g = pass.grad();
    pass.give(0, apply(AveragePool{pooling, pass.input_shape(0), !transposed},
                       {channels_last(g, g.dtype())}));
  }
};

struct Geometry {
  kernel::Window window;
  Dims shape;
};

Geometry sliding(const char* op, const Tensor& x, const Dims& size, const Dims& stride,
                 const Dims& padding, const Dims& dilation, bool ceil_mode) {
  require_images(op, x);
  const kernel::Window window = make_window(op, size, stride, padding, dilation);
  if (window.padding[0] > window.size[0] / 2 || window.padding[1] > window.size[1] / 2) {
    fail(Fault::Shape, op, ": padding ", padding, " may be at most half of the kernel size ", size);
  }
  return {window, windowed_shape(op, x.shape(), window, ceil_mode)};
}

Geometry adaptive(const char* op, const Tensor& x, const Dims& output_size) {
  require_images(op, x);
  const auto [height, width] = as_pair(op, "output_size", output_size, 1);
  return {{{0, 0}, {1, 1}, {0, 0}, {1, 1}}, {x.size(0), x.size(1), height, width}};
}

Tensors maxima(const char* op, const Tensor& x, const Geometry& geometry, bool with_indices) {
  const DType dtype = common_float_type(op, {x});
  // Positions are as wide as the floats.
  const DType compute = x.size(2) * x.size(3) > INT32_MAX ? DType::Float64 : compute_type(dtype);
  const Tensors results =
      apply(MaxPool{{geometry.window, 0}, geometry.shape}, {channels_last(x, compute)});
  return {laid_out_for(x, to(results[0], dtype)),
          with_indices ? contiguous_copy(results[1], DType::Int64) : Tensor()};
}

Tensor averages(const char* op, const Tensor& x, const Geometry& geometry, int64_t divisor) {
  const DType dtype = common_float_type(op, {x});
  const AveragePool pool{{geometry.window, divisor}, geometry.shape};
  return laid_out_for(x, to(apply(pool, {channels_last(x, compute_type(dtype))}), dtype));
}

}  // namespace

Tensor max_pool2d(const Tensor& x, const Dims& size, const Dims& stride, const Dims& padding,
                  const Dims& dilation, bool ceil_mode) {
  return maxima("max_pool2d", x,
                sliding("max_pool2d", x, size, stride, padding, dilation, ceil_mode), false)[0];
}

Tensors max_pool2d_with_indices(const Tensor& x, const Dims& size, const Dims& stride,
                                const Dims& padding, const Dims& dilation, bool ceil_mode) {
  return maxima("max_pool2d", x,
                sliding("max_pool2d", x, size, stride, padding, dilation, ceil_mode), true);
}

Tensors adaptive_max_pool2d(const Tensor& x, const Dims& output_size) {
  return maxima("adaptive_max_pool2d", x, adaptive("adaptive_max_pool2d", x, output_size), true);
}

Tensor avg_pool2d(const Tensor& x, const Dims& size, const Dims& stride, const Dims& padding,
                  bool ceil_mode, bool counts_padding, std::optional<int64_t> divisor) {
  const char* op = "avg_pool2d";
  if (divisor == 0) fail(Fault::Shape, op, ": divisor_override cannot be 0");
  return averages(op, x, sliding(op, x, size, stride, padding, {1}, ceil_mode),
                  divisor.value_or(counts_padding ? kernel::Pooling::kCountPadding
                                                  : kernel::Pooling::kCountInside));
}

Tensor adaptive_avg_pool2d(const Tensor& x, const Dims& output_size) {
  const char* op = "adaptive_avg_pool2d";
  const Geometry geometry = adaptive(op, x, output_size);
  // Whole planes need not be turned to have their channels last.
  const bool has_planes = x.strides()[1] != 1 && x.shape().from(2).product() > 1;
  if (geometry.shape.from(2) == Dims{1, 1} && has_planes && is_float(x.dtype()))
    return mean(x, Dims{2, 3}, true);
  return averages(op, x, geometry, kernel::Pooling::kCountInside);
}

}  // namespace tg::ops
