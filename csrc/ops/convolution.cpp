// A convolution and its two gradients are the three derivatives of one sum, of x * weight * y. So
// each one's derivatives are the other two, to any order.
#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/batching.h"
#include "ops/channels_last.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/precision.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

using Unknown = kernel::Convolution::Unknown;
using enum kernel::Convolution::Unknown;

// The two known parts for each unknown one, in the kernel's order.
constexpr Unknown kKnown[3][2] = {{Input, Weight}, {Output, Weight}, {Input, Output}};

// Inputs: the two known parts, and a bias that may be null.
struct Convolution {
  static constexpr const char* name = "convolution";
  kernel::Convolution attributes;
  Dims shape;

  // `parts` is indexed by Unknown.
  Tensor solve(const Tensor (&parts)[3], const Tensor& bias = {}) const {
    const auto prepared = [&](Unknown part) {
      const Tensor& tensor = parts[part];
      return part == Weight   ? packed(tensor, tensor.dtype())
             : part == Output ? channels_last(tensor, tensor.dtype())
                              : tensor;
    };
    return apply(*this, {prepared(kKnown[attributes.unknown][0]),
                         prepared(kKnown[attributes.unknown][1]), bias});
  }

  // For a weight, the sum over the samples of a vmap is part of the sum over the batch.
  Tensor solve_summed(const Backward& pass, const Tensor (&parts)[3]) const {
    if (attributes.unknown != Weight) return solve(parts);
    auto level = pass.level_to_sum(1, parts[Output]);
    if (!level && !(level = pass.level_to_sum(1, parts[Input]))) return solve(parts);
    return solve_summed(
        pass, {merge_batch(parts[Output], *level, 0), merge_batch(parts[Input], *level, 0), {}});
  }

  Tensor forward(Inputs inputs) const {
    const Tensor& first = inputs[0];
    if (first.numel() == 0) return new_zeros(first, shape);
    if (attributes.unknown == Weight) return weight_and_bias(first, inputs[1], false)[0];
    Tensor result = empty_channels_last(first, shape, first.dtype());
    submit(attributes, {first, inputs[1], inputs[2]}, {result});
    return result;
  }

  Tensors weight_and_bias(const Tensor& x, const Tensor& g, bool with_bias) const {
    Tensors results{x.new_empty(shape), with_bias ? x.new_empty({shape[0]}) : Tensor()};
    submit(attributes, {x, g}, {results[0], results[1]});
    return results;
  }

  Keep keeps(Bits needed) const { return {other_factors(needed)}; }

  void backward(Backward& pass) const {
    const auto [first, second] = kKnown[attributes.unknown];
    Tensor parts[3];
    parts[attributes.unknown] = attributes.unknown == Output
                                    ? channels_last(pass.grad(), pass.grad().dtype())
                                    : pass.grad();
    if (pass.needs(1)) parts[first] = pass.input(0);
    if (pass.needs(0)) parts[second] = pass.input(1);
    const auto solving = [&](int input) {
      return Convolution{{input ? second : first, attributes.window, attributes.groups},
                         pass.input_shape(input)};
    };
    // The bias's gradient comes for free while the weight's kernel reads g.
    const bool together = pass.needs(1) && pass.needs(2) && !grad_enabled &&
                          pass.grad().numel() > 0 && !pass.level_to_sum(1, pass.grad());
    if (together) {
      Tensors both = solving(1).weight_and_bias(parts[Input], parts[Output], true);
      pass.give(1, std::move(both[0]));
      pass.give(2, std::move(both[1]));
    } else {
      if (pass.needs(1)) pass.give(1, solving(1).solve_summed(pass, parts));
      if (pass.needs(2)) pass.give(2, sum(pass.grad(), identity_order(shape.size()).without(1)));
    }
    if (pass.needs(0)) pass.give(0, solving(0).solve(parts));
  }
};

void check_shapes(const Images& images, const Tensor& weight, const Tensor& bias, int64_t groups,
                  bool transposed) {
  const char* op = images.op;
  if (weight.ndim() != images.axes + 2 || weight.numel() == 0 || groups < 1 ||
      weight.size(0) % groups != 0) {
    fail(Fault::Shape, op, ": needs a ", images.axes + 2,
         "-d weight whose first dim is a multiple of groups; got shape ", weight.shape(), " and ",
         groups, " groups");
  }
  const int64_t channels = transposed ? weight.size(0) : weight.size(1) * groups;
  if (images.batch.size(1) != channels) {
    fail(Fault::Shape, op, ": input must have ", channels, " channels in dimension ",
         images.input.ndim() - images.axes - 1, " for a weight of shape ", weight.shape(), " in ",
         groups, " groups, got shape ", images.input.shape());
  }
  if (bias && bias.shape() != Dims{transposed ? weight.size(1) * groups : weight.size(0)}) {
    fail(Fault::Shape, op, ": a bias of shape ", bias.shape(), " does not suit a weight of shape ",
         weight.shape());
  }
}

}  // namespace

Tensor conv(int axes, const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
            const Dims& stride, const Dims& padding, const Dims& dilation, int64_t groups) {
  const Images images("conv", axes, x);
  check_shapes(images, weight, bias, groups, false);
  const kernel::Window window = images.window(weight.shape().from(2), stride, padding, dilation);
  const DType dtype = common_float_type(images.op, {x, weight, bias}),
              compute = kernel_type(kernel::Convolution{Output, window, groups}, x, dtype);
  const Convolution convolution{{Output, window, groups},
                                images.windowed_shape(window, false).with(1, weight.size(0))};
  const Tensor result = convolution.solve({{}, to(images.batch, compute), to(weight, compute)},
                                          packed(bias, compute));
  return images.restored(to(result, dtype));
}

Tensor conv_transpose(int axes, const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                      const Dims& stride, const Dims& padding, const Dims& output_padding,
                      int64_t groups, const Dims& dilation) {
  const Images images("conv_transpose", axes, x);
  check_shapes(images, weight, bias, groups, true);
  const kernel::Window window = images.window(weight.shape().from(2), stride, padding, dilation);
  const DType dtype = common_float_type(images.op, {x, weight, bias}),
              compute = kernel_type(kernel::Convolution{Output, window, groups}, x, dtype);
  const kernel::Triple extra = images.sizes("output_padding", output_padding, 0);
  kernel::Triple sides = kernel::sides_of(images.batch.shape());
  for (int axis = 0; axis < 3; ++axis) {
    sides[axis] = (sides[axis] - 1) * window.stride[axis] - 2 * window.padding[axis] +
                  window.extent(axis) + extra[axis];
    if (sides[axis] < 1 || extra[axis] >= std::max(window.stride[axis], window.dilation[axis])) {
      fail(Fault::Shape, images.op, ": padding ", padding, " must leave an output for shape ",
           x.shape(), ", and output_padding ", output_padding,
           " must be below the stride or the dilation");
    }
  }
  const Convolution convolution{{Input, window, groups},
                                images.shape_with(sides).with(1, weight.size(1) * groups)};
  Tensor result = convolution.solve({to(images.batch, compute), {}, to(weight, compute)});
  if (bias) result = result + reshape(bias, Dims::filled(axes + 1, 1).with(0, -1));
  return images.restored(to(result, dtype));
}

}  // namespace tg::ops
