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

// Gives the maxima, and where in its channel each was.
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

Geometry sliding(const Images& images, const Dims& size, const Dims& stride, const Dims& padding,
                 const Dims& dilation, bool ceil_mode) {
  const kernel::Window window = images.window(size, stride, padding, dilation);
  for (int axis = 0; axis < 3; ++axis) {
    if (window.padding[axis] <= window.size[axis] / 2) continue;
    fail(Fault::Shape, images.op, ": padding ", padding, " may be at most half of the kernel size ",
         size);
  }
  return {window, images.windowed_shape(window, ceil_mode)};
}

Geometry adaptive(const Images& images, const Dims& output_size) {
  return {{{0, 0, 0}, {1, 1, 1}, {0, 0, 0}, {1, 1, 1}},
          images.shape_with(images.sizes("output_size", output_size, 1))};
}

Tensors maxima(const Images& images, const Geometry& geometry, bool with_indices) {
  const Tensor& x = images.batch;
  const DType dtype = common_float_type(images.op, {x});
  // Positions are as wide as the floats.
  const DType compute =
      x.shape().from(2).product() > INT32_MAX ? DType::Float64 : compute_type(dtype);
  const Tensors results =
      apply(MaxPool{{geometry.window, 0}, geometry.shape}, {channels_last(x, compute)});
  return {images.restored(to(results[0], dtype)),
          with_indices ? images.restored(contiguous_copy(results[1], DType::Int64)) : Tensor()};
}

Tensor averages(const Images& images, const Geometry& geometry, int64_t divisor) {
  const DType dtype = common_float_type(images.op, {images.batch});
  const AveragePool pool{{geometry.window, divisor}, geometry.shape};
  return images.restored(
      to(apply(pool, {channels_last(images.batch, compute_type(dtype))}), dtype));
}

}  // namespace

Tensor max_pool(int axes, const Tensor& x, const Dims& size, const Dims& stride,
                const Dims& padding, const Dims& dilation, bool ceil_mode) {
  const Images images("max_pool", axes, x);
  return maxima(images, sliding(images, size, stride, padding, dilation, ceil_mode), false)[0];
}

Tensors max_pool_with_indices(int axes, const Tensor& x, const Dims& size, const Dims& stride,
                              const Dims& padding, const Dims& dilation, bool ceil_mode) {
  const Images images("max_pool", axes, x);
  return maxima(images, sliding(images, size, stride, padding, dilation, ceil_mode), true);
}

Tensors adaptive_max_pool(int axes, const Tensor& x, const Dims& output_size) {
  const Images images("adaptive_max_pool", axes, x);
  return maxima(images, adaptive(images, output_size), true);
}

Tensor avg_pool(int axes, const Tensor& x, const Dims& size, const Dims& stride,
                const Dims& padding, bool ceil_mode, bool counts_padding,
                std::optional<int64_t> divisor) {
  const Images images("avg_pool", axes, x);
  if (divisor == 0) fail(Fault::Shape, images.op, ": divisor_override cannot be 0");
  return averages(images, sliding(images, size, stride, padding, {1}, ceil_mode),
                  divisor.value_or(counts_padding ? kernel::Pooling::kCountPadding
                                                  : kernel::Pooling::kCountInside));
}

Tensor adaptive_avg_pool(int axes, const Tensor& x, const Dims& output_size) {
  const Images images("adaptive_avg_pool", axes, x);
  const Geometry geometry = adaptive(images, output_size);
  // Whole channels need not be turned to lie last.
  const Tensor& batch = images.batch;
  const bool has_planes = batch.strides()[1] != 1 && batch.shape().from(2).product() > 1;
  if (checked_numel(geometry.shape.from(2)) == 1 && has_planes && is_float(x.dtype()))
    return images.restored(mean(batch, identity_order(axes + 2).from(2), true));
  return averages(images, geometry, kernel::Pooling::kCountInside);
}

}  // namespace tg::ops
