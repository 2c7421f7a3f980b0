// The seam above autograd: every op runs through `apply`.
//
// An op is a small struct that holds its attributes and has
//   name                        for messages;
//   forward(inputs)             a Tensor or Tensors, made by submitting instructions;
//   backward(pass)              the derivative, written in tensor ops;
// and, where they apply,
//   keeps(needed)               the values that `backward` reads, given the inputs that need it;
//   kIsView                     the result shares the memory of the first input;
//   order_back(ndim)            see Node. It lets a gradient be summed before it reaches an expand;
//   decompose(inputs)           the same results from simpler ops. It marks a fused op, whose
//                               `backward` may then be a kernel that cannot be differentiated;
//   kernel()                    a fused op's kernel, which a backend or an export may lack;
//   kResults, kDifferentiable   how many of the outputs the caller gets, and how many of those
//                               have gradients. The rest are notes for `backward`.
#pragma once

#include "autograd/anomaly.h"
#include "autograd/backward.h"
#include "autograd/gradient_math.h"
#include "autograd/variable.h"
#include "core/submit.h"

namespace tg {

// One bit for each input or output. Inputs past the 64th share the last bit.
using Bits = uint64_t;
inline constexpr Bits kAll = ~Bits{0};
struct Keep {
  Bits inputs = 0, outputs = 0;
};

// For a product of the first two inputs: the gradient of each reads the other.
constexpr Bits other_factors(Bits needed) { return (needed & 1) << 1 | (needed >> 1 & 1); }

// Runs fused ops through their decompositions, which tests use as the oracle.
inline bool decompose_fused_ops = false;

// The inputs that need a gradient; none when nothing is being recorded.
TG_INLINE Bits needed_gradients(Inputs inputs) {
  Bits needed = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (requires_grad(inputs[i])) needed |= Bits{1} << std::min<size_t>(i, 63);
  }
  return needed && grad_enabled ? needed : 0;
}

template <class Op>
concept Fused = requires(const Op& op, Inputs inputs) { op.decompose(inputs); };

namespace detail {

inline Inputs as_list(const Tensor& tensor) { return Inputs(&tensor, 1); }
inline Inputs as_list(const Tensors& tensors) { return Inputs(tensors.data(), tensors.size()); }

inline bool any_batched(Inputs tensors) {
  return std::ranges::any_of(tensors, [](const Tensor& x) { return x && is_batched(x.view()); });
}

template <Fused Op>
bool must_decompose(const Op& op, Inputs inputs) {
  if (decompose_fused_ops || !interceptors) return decompose_fused_ops;
  return any_batched(inputs) || !inputs[0].backend().runs(op.kernel(), inputs[0].dtype()) ||
         (can_export && !can_export(op.kernel()));
}

template <class Op>
constexpr size_t differentiable_outputs() {
  if constexpr (requires { Op::kDifferentiable; }) {
    return Op::kDifferentiable;
  } else if constexpr (requires { Op::kResults; }) {
    return Op::kResults;
  } else {
    return 1;
  }
}

// The derivative of a fused op, made differentiable by running its decomposition again.
void backward_through(Backward& pass, size_t outputs,
                      const std::function<Tensors(Inputs)>& decompose);

template <class Op>
struct OpNode final : Node {
  explicit OpNode(const Op& op) : op(op) {}
  const char* name() const override { return op.name; }
  void backward(Backward& pass) override {
    if constexpr (Fused<Op>) {
      if (grad_enabled || any_batched(pass.grads())) {
        return backward_through(pass, outputs.size(),
                                [&](Inputs inputs) { return Tensors{op.decompose(inputs)}; });
      }
    }
    op.backward(pass);
  }
  std::optional<Dims> order_back() const override {
    if constexpr (requires { op.order_back(0); }) return op.order_back(outputs[0].shape.size());
    return {};
  }
  Op op;
};

// Runs `forward`, and raises if its results are less finite than its inputs.
template <class Op>
TG_COLD auto watched_forward(const Op& op, Inputs inputs) {
  const anomaly::Health before = anomaly::health_of(inputs);
  const anomaly::Pause pause;
  auto result = op.forward(inputs);
  anomaly::check_forward(op.name, before,
                         Inputs(as_list(result).data(), differentiable_outputs<Op>()));
  return result;
}

void record(Node* node, Inputs inputs, Inputs outputs, size_t differentiable, Keep keep);

}  // namespace detail

template <class Op>
auto apply(const Op& op, Inputs inputs) {
  if constexpr (Fused<Op>) {
    if (detail::must_decompose(op, inputs))
      return decltype(op.forward(inputs)){op.decompose(inputs)};
  }
  if constexpr (requires { Op::kIsView; }) reveal_layout(inputs[0]);

  auto result = anomaly::is_watching() ? detail::watched_forward(op, inputs) : op.forward(inputs);

  const Inputs outputs = detail::as_list(result);
  const Bits needed = needed_gradients(inputs);
  if (needed && is_float(outputs[0].dtype())) {
    Keep keep;
    if constexpr (requires { op.keeps(needed); }) keep = op.keeps(needed);
    if constexpr (Fused<Op>) keep.inputs = kAll;
    detail::record(new detail::OpNode<Op>(op), inputs, outputs,
                   detail::differentiable_outputs<Op>(), keep);
  }
  if constexpr (requires { Op::kIsView; }) track_view(result, inputs[0]);
  if constexpr (requires { Op::kResults; }) result.resize(Op::kResults);
  return result;
}

// Spares the copy that a braced list would make.
template <class Op>
auto apply(const Op& op, const std::same_as<Tensor> auto& input) {
  return apply(op, detail::as_list(input));
}

}  // namespace tg
