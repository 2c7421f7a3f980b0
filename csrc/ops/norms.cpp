#include "ops/norms.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/channels_last.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/map.h"
#include "ops/precision.h"
#include "ops/statistics.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

const Elementwise affine{
    {"norm", "input, mean, scale, bias", Typing::Float, "", Exposure::Internal},
    [](Expr x, Expr mean, Expr scale, Expr bias) { return (x - mean) * scale + bias; }};

Operand or_number(const Tensor& tensor, double number) { return tensor ? Operand(tensor) : number; }

Tensor scaled_and_shifted(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return weight || bias ? affine(x, 0, or_number(weight, 1), or_number(bias, 0)) : x;
}

// A value for each channel, shaped to broadcast against x.
Tensor per_channel(const Tensor& values, const Tensor& x) {
  return values ? reshape(values, Dims::filled(x.ndim() - 1, 1).with(0, x.size(1))) : values;
}

// Memory for the gradients that are needed of x, the weight and the bias.
Tensors empty_gradients(const Backward& pass, const Tensor& x) {
  const auto parameter = [&](int input) {
    return pass.needs(input) ? x.new_empty(pass.input_shape(input)) : Tensor();
  };
  return {pass.needs(0) ? empty_like(x, x.dtype()) : Tensor(), parameter(1), parameter(2)};
}

// Inputs: x, weight and bias.
struct LayerNorm {
  static constexpr size_t kResults = 1;
  const char* name;
  kernel::LayerNorm attributes;
  int first_axis;

  Kernel kernel() const { return attributes; }
  Tensor decompose(Inputs inputs) const {
    const Dims axes = identity_order(inputs[0].ndim()).from(first_axis);
    return scaled_and_shifted(standardised(inputs[0], axes, attributes.epsilon, attributes.centres),
                              inputs[1], inputs[2]);
  }

  Tensors forward(Inputs inputs) const {
    const Tensor& x = inputs[0];
    Tensors outputs{x.new_empty(x.shape()),
                    x.new_empty({x.shape().first(first_axis).product(), kernel::kNormStatistics})};
    submit(attributes, {x, inputs[1], inputs[2]}, {outputs[0], outputs[1]});
    return outputs;
  }
  Keep keeps(Bits) const { return {0, 0b10}; }
  void backward(Backward& pass) const {
    const Tensor x = pass.input(0);
    Tensors d = empty_gradients(pass, x);
    submit(kernel::LayerNormBackward{attributes},
           {packed(pass.grad(), x.dtype()), x, pass.input(1), pass.output(1)}, {d[0], d[1], d[2]});
    for (int i = 0; i < 3; ++i) pass.give(i, std::move(d[i]));
  }
};

// Inputs: x, weight and bias.
struct BatchNorm {
  static constexpr const char* name = "batch_norm";
  static constexpr size_t kResults = 3, kDifferentiable = 1;
  kernel::BatchNorm attributes;

  Kernel kernel() const { return attributes; }
  Tensors decompose(Inputs inputs) const {
    const Tensor& x = inputs[0];
    const Dims axes = identity_order(x.ndim()).without(1);
    return {scaled_and_shifted(standardised(x, axes, attributes.epsilon, true),
                               per_channel(inputs[1], x), per_channel(inputs[2], x)),
            mean(alias(x), axes), variance(alias(x), axes, 0, false)};
  }

  Tensors forward(Inputs inputs) const {
    const Tensor& x = inputs[0];
    Tensors outputs{empty_channels_last(x, x.shape(), x.dtype()), x.new_empty({x.size(1)}),
                    x.new_empty({x.size(1)}), x.new_empty({x.size(1), kernel::kNormStatistics})};
    submit(attributes, {x, inputs[1], inputs[2]}, {outputs[0], outputs[1], outputs[2], outputs[3]});
    return outputs;
  }
  Keep keeps(Bits) const { return {0, 0b1000}; }
  void backward(Backward& pass) const {
    const Tensor x = pass.input(0);
    Tensors d = empty_gradients(pass, x);
    submit(kernel::BatchNormBackward{attributes},
           {channels_last(pass.grad(), x.dtype()), x, pass.input(1), pass.output(3)},
           {d[0], d[1], d[2]});
    for (int i = 0; i < 3; ++i) pass.give(i, std::move(d[i]));
  }
};

void check_parameters(const char* op, const Tensor& x, const Dims& expected, Inputs parameters) {
  for (const Tensor& parameter : parameters) {
    if (parameter && parameter.shape() != expected) {
      fail(Fault::Shape, op, ": for an input of shape ", x.shape(), " the parameters need shape ",
           expected, ", got ", parameter.shape());
    }
  }
}

void check_channels(const char* op, const Tensor& x, Inputs parameters) {
  if (x.ndim() < 2) fail(Fault::Shape, op, ": needs (batch, channels, ...), got shape ", x.shape());
  check_parameters(op, x, {x.size(1)}, parameters);
}

Tensor normalise_last(const char* op, kernel::LayerNorm attributes, const Tensor& x,
                      const Dims& shape, const Tensor& weight, const Tensor& bias) {
  const LayerNorm norm{op, attributes, x.ndim() - shape.size()};
  if (shape.empty() || norm.first_axis < 0 || x.shape().from(norm.first_axis) != shape) {
    fail(Fault::Shape, op, ": an input of shape ", x.shape(), " does not end in normalized_shape ",
         shape);
  }
  check_parameters(op, x, shape, {weight, bias});
  const DType dtype = common_float_type(op, {x, weight, bias}), compute = compute_type(dtype);
  const Tensors inputs{packed(x, compute), packed(weight, compute), packed(bias, compute)};
  return to(x.numel() ? apply(norm, inputs)[0] : norm.decompose(inputs), dtype);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Dims& shape, const OptionalTensor& weight,
                  const OptionalTensor& bias, double epsilon) {
  return normalise_last("layer_norm", {epsilon, true}, x, shape, weight, bias);
}

Tensor rms_norm(const Tensor& x, const Dims& shape, const OptionalTensor& weight,
                std::optional<double> epsilon) {
  return normalise_last("rms_norm",
                        {epsilon.value_or(x.dtype() == DType::Float64 ? 0x1p-52 : 0x1p-23), false},
                        x, shape, weight, {});
}

Tensor group_norm(const Tensor& x, int64_t groups, const OptionalTensor& weight,
                  const OptionalTensor& bias, double epsilon) {
  const char* op = "group_norm";
  check_channels(op, x, {weight, bias});
  if (groups < 1 || x.size(1) % groups != 0) {
    fail(Fault::Shape, op, ": the channels of shape ", x.shape(), " do not divide into ", groups,
         " groups");
  }
  const DType dtype = common_float_type(op, {x, weight, bias});
  const int64_t length = x.shape().from(1).product() / groups;
  const Tensor rows = reshape(packed(x, compute_type(dtype)), {x.size(0) * groups, length});
  const Tensor y =
      reshape_result(normalise_last(op, {epsilon, true}, rows, {length}, {}, {}), x.shape());
  return to(scaled_and_shifted(y, per_channel(weight, x), per_channel(bias, x)), dtype);
}

Tensors batch_norm(const Tensor& x, const OptionalTensor& weight, const OptionalTensor& bias,
                   double epsilon) {
  const BatchNorm norm{{epsilon}};
  check_channels(norm.name, x, {weight, bias});
  const DType dtype = common_float_type(norm.name, {x, weight, bias}),
              compute = compute_type(dtype);
  const Tensors inputs{channels_last(x, compute), packed(weight, compute), packed(bias, compute)};
  const Tensors results = x.numel() ? apply(norm, inputs) : norm.decompose(inputs);
  const Tensor y = to(results[0], dtype);
  return {x.ndim() > 3 ? laid_out_for(x, y) : y, results[1], results[2]};
}

Tensor batch_norm_inference(const Tensor& x, const Tensor& mean, const Tensor& variance,
                            const OptionalTensor& weight, const OptionalTensor& bias,
                            double epsilon) {
  check_channels("batch_norm", x, {mean, variance, weight, bias});
  const DType dtype = common_float_type("batch_norm", {x, mean, variance, weight, bias});
  const Tensor scale = or_number(weight, 1) / sqrt(to(variance, compute_type(dtype)) + epsilon);
  // A copy, because running statistics may be updated in place before backward() needs them.
  const Tensor centre = needed_gradients({scale}) ? clone(mean) : mean;
  return to(
      affine(x, per_channel(centre, x), per_channel(scale, x), or_number(per_channel(bias, x), 0)),
      dtype);
}

}  // namespace tg::ops
