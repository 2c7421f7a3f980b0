#include "ops/softmax.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/precision.h"
#include "ops/reduce.h"

namespace tg::ops {
namespace {

using kernel::Reduction;

// Of a contiguous input.
struct Softmax {
  const char* name;
  bool is_log;
  int axis;

  // With the axis last, as the kernels take it.
  View lines_of(const Tensor& x) const {
    if (axis >= x.ndim() - 1) return x.view();
    const int64_t outer = x.shape().first(axis).product(), length = x.size(axis),
                  lines = x.shape().from(axis + 1).product();
    return x.view().restrided({outer, lines, length}, {length * lines, 1, lines});
  }

  Kernel kernel() const { return kernel::Softmax{is_log}; }
  Tensor decompose(Inputs inputs) const {
    const Tensor& x = inputs[0];
    if (x.numel() == 0) return clone(x);
    const Tensor shifted = x - amax(alias(x), Dims{axis}, true), terms = exp(shifted);
    const Tensor total = sum(terms, Dims{axis}, true);
    return is_log ? shifted - log(total) : terms / total;
  }

  Tensor forward(Inputs inputs) const {
    Tensor y = inputs[0].new_empty(inputs[0].shape());
    submit(kernel::Softmax{is_log}, {lines_of(inputs[0])}, {lines_of(y)});
    return y;
  }
  Keep keeps(Bits) const { return {0, 1}; }
  void backward(Backward& pass) const {
    const Tensor y = pass.output();
    Tensor gradient = y.new_empty(y.shape());
    submit(kernel::SoftmaxBackward{{is_log}},
           {lines_of(packed(pass.grad(), y.dtype())), lines_of(y)}, {lines_of(gradient)});
    pass.give(0, std::move(gradient));
  }
};

// Inputs: logits and labels.
struct CrossEntropy {
  static constexpr const char* name = "cross_entropy";
  static constexpr size_t kResults = 1;
  kernel::CrossEntropy attributes;

  Kernel kernel() const { return attributes; }
  Tensor decompose(Inputs inputs) const {
    const Tensor losses = -pick_labels(log_softmax(inputs[0], 1, compute_type(inputs[0].dtype())),
                                       inputs[1], attributes.ignore_index);
    if (attributes.reduction == Reduction::None) return losses;
    if (attributes.reduction == Reduction::Sum) return sum(losses);
    return sum(losses) / clamp_min(sum(ne(inputs[1], attributes.ignore_index)), 1);
  }

  Tensors forward(Inputs inputs) const {
    const Tensor& logits = inputs[0];
    const DType dtype = compute_type(logits.dtype());
    const Dims shape = attributes.reduction == Reduction::None ? Dims{logits.size(0)} : Dims{};
    Tensors outputs{logits.new_empty(shape, dtype), logits.new_empty({2, logits.size(0)}, dtype)};
    submit(attributes, {logits, inputs[1]}, {outputs[0], outputs[1]});
    return outputs;
  }
  Keep keeps(Bits) const { return {0, 0b10}; }
  void backward(Backward& pass) const {
    const Tensor logits = pass.input(0);
    Tensor gradient = logits.new_empty(logits.shape());
    submit(
        kernel::CrossEntropyBackward{attributes},
        {packed(pass.grad(), compute_type(logits.dtype())), logits, pass.input(1), pass.output(1)},
        {gradient});
    pass.give(0, std::move(gradient));
  }
};

Tensor softmax_along(const char* name, bool is_log, const Tensor& given, int64_t given_axis,
                     std::optional<DType> asked) {
  const Tensor x = to(given, asked);
  const DType dtype = common_float_type(name, {x}), compute = compute_type(dtype);
  const Softmax op{name, is_log, wrap_axis(name, given_axis, x.ndim())};
  return to(apply(op, packed(x, compute)), dtype);
}

Tensor checked_labels(const char* op, const Tensor& scores, const Tensor& labels) {
  if (scores.ndim() != 2 || labels.ndim() != 1 || labels.size(0) != scores.size(0)) {
    fail(Fault::Shape, op, ": needs scores (n, classes) and labels (n,), got ", scores.shape(),
         " and ", labels.shape());
  }
  if (!is_integer(labels.dtype())) {
    fail(Fault::DType, op, ": labels must be integers, got ", labels.dtype(),
         "; convert with .long()");
  }
  return packed(labels, DType::Int64);
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t axis, std::optional<DType> dtype) {
  return softmax_along("softmax", false, x, axis, dtype);
}

Tensor log_softmax(const Tensor& x, int64_t axis, std::optional<DType> dtype) {
  return softmax_along("log_softmax", true, x, axis, dtype);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, int64_t ignore_index,
                     std::string_view reduction) {
  if (reduction != "mean" && reduction != "sum" && reduction != "none") {
    fail(Fault::Value, "cross_entropy: reduction must be 'mean', 'sum' or 'none', got '", reduction,
         "'");
  }
  const CrossEntropy op{{ignore_index, reduction == "mean"  ? Reduction::Mean
                                       : reduction == "sum" ? Reduction::Sum
                                                            : Reduction::None}};
  const DType dtype = common_float_type(op.name, {logits});
  const DType read = kernel_type(op.attributes, logits, logits.dtype());
  return to(apply(op, {packed(logits, read), checked_labels(op.name, logits, labels)})[0], dtype);
}

Tensor pick_labels(const Tensor& scores, const Tensor& given_labels, int64_t ignore_index) {
  const Tensor labels = checked_labels("nll_loss", scores, given_labels),
               counts = ne(labels, ignore_index);
  return where(counts, take(scores, {"class label", {0, 1}}, {Tensor(), where(counts, labels, 0)}),
               0);
}

}  // namespace tg::ops
