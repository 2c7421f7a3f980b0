#include "ops/lstm.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

// Inputs: the input's part of the gates, h0, c0 and the hidden weight. Gives all h, and the last c.
struct Recurrence {
  static constexpr const char* name = "lstm";
  static constexpr size_t kResults = 2;

  Kernel kernel() const { return kernel::Lstm{}; }
  Tensors decompose(Inputs inputs) const {
    Tensor h = inputs[1], c = inputs[2];
    Tensors outputs;
    for (const Tensor& from_input : unbind(inputs[0], 0)) {
      const Tensors gates = chunk(from_input + linear(h, inputs[3], {}), 4, 1);
      c = sigmoid(gates[1]) * c + sigmoid(gates[0]) * tanh(gates[2]);
      outputs.push_back(h = sigmoid(gates[3]) * tanh(c));
    }
    return {stack(outputs, 0), c};
  }

  Tensors forward(Inputs in) const {
    const Tensor& gates = in[0];
    const Dims shape = gates.shape().with(2, in[1].size(1));
    const bool trains = needed_gradients(in);
    Tensors out{gates.new_empty(shape), gates.new_empty(in[2].shape()),
                trains ? gates.new_empty(gates.shape()) : Tensor(),
                trains ? gates.new_empty(shape) : Tensor()};
    submit(kernel::Lstm{}, {gates, in[1], in[2], in[3]}, {out[0], out[1], out[2], out[3]});
    return out;
  }
  Keep keeps(Bits) const { return {0, 0b1101}; }
  void backward(Backward& pass) const {
    const Tensor gates = pass.output(2), h0 = pass.input(1);
    Tensors d{gates.new_empty(gates.shape()), gates.new_empty(h0.shape()),
              gates.new_empty(h0.shape())};
    submit(
        kernel::LstmBackward{},
        {packed(pass.grad_or_zeros(0), gates.dtype()), packed(pass.grad_or_zeros(1), gates.dtype()),
         pass.input(2), pass.input(3), gates, pass.output(3)},
        {d[0], d[1], d[2]});
    if (pass.needs(3)) {  // Each step's gates saw the hidden state of the step before.
      const int64_t later = gates.size(0) - 1;
      const auto outer_sum = [](const Tensor& a, const Tensor& b) {
        return matmul(transpose(flatten(a, 0, -2)), flatten(b, 0, -2));
      };
      pass.give(3, outer_sum(select(d[0], 0, 0), h0));
      pass.give(3, outer_sum(narrow(d[0], 0, 1, later), narrow(pass.output(0), 0, 0, later)));
    }
    for (int i = 0; i < 3; ++i) pass.give(i, std::move(d[i]));
  }
};

}  // namespace

Tensors lstm(const Tensor& x, const Tensor& h0, const Tensor& c0, const Tensor& input_weight,
             const Tensor& hidden_weight, const OptionalTensor& input_bias,
             const OptionalTensor& hidden_bias) {
  const char* op = Recurrence::name;
  const DType dtype =
      common_float_type(op, {x, h0, c0, input_weight, hidden_weight, input_bias, hidden_bias});
  const DType compute = compute_type(dtype);
  if (x.ndim() != 3 || x.size(0) == 0 || hidden_weight.ndim() != 2 || hidden_weight.numel() == 0) {
    fail(Fault::Shape, op,
         ": needs (steps, batch, features) with at least one step, and a 2-d hidden weight; got ",
         x.shape(), " and ", hidden_weight.shape());
  }
  const int64_t hidden = hidden_weight.size(1);
  const auto expect = [&](const char* what, const Tensor& tensor, const Dims& shape) {
    if (!tensor || tensor.shape() == shape) return;
    fail(Fault::Shape, op, ": for an input of shape ", x.shape(), ", ", what, " needs shape ",
         shape, ", got ", tensor.shape());
  };
  expect("weight_hh", hidden_weight, {4 * hidden, hidden});
  expect("weight_ih", input_weight, {4 * hidden, x.size(2)});
  expect("bias_ih", input_bias, {4 * hidden});
  expect("bias_hh", hidden_bias, {4 * hidden});
  expect("h0", h0, {x.size(1), hidden});
  expect("c0", c0, {x.size(1), hidden});

  // The input's part of every step is one large product.
  const Tensor bias = input_bias && hidden_bias ? to(input_bias, compute) + hidden_bias
                                                : Tensor(input_bias ? input_bias : hidden_bias);
  const Tensors results =
      apply(Recurrence{}, {linear(to(x, compute), input_weight, bias), packed(h0, compute),
                           packed(c0, compute), packed(hidden_weight, compute)});
  const Tensor outputs = to(results[0], dtype);
  return {outputs, clone(select(outputs, 0, -1)), to(results[1], dtype)};
}

}  // namespace tg::ops
