// The ops that the backward walk itself needs.
#include "autograd/gradient_math.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/batching.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::gradient_math {
namespace {

struct Identity {
  static constexpr const char* name = "identity";

  Tensor forward(Inputs inputs) const { return alias(inputs[0]); }
  void backward(Backward& pass) const { pass.give(0, pass.take_grad()); }
};

}  // namespace

Tensor filled(const Dims& shape, DType dtype, Backend& backend, double value) {
  if (!shape.empty() || dtype != DType::Float32 || !backend.capabilities.has_host_memory ||
      interceptors)
    return ops::full(shape, value, dtype, backend);
  // The gradient of a loss. An instruction for it would be a ninth of those of a small step.
  Tensor result = Tensor::empty(shape, dtype, backend);
  give_memory(*result.view().storage);
  *result.view().data<float>() = float(value);
  return result;
}

Tensor add(const Tensor& a, const Tensor& b) { return ops::add(a, b); }

void add_in_place(const Tensor& total, const Tensor& more) { ops::add.run_in_place({total, more}); }

Tensor permute(const Tensor& gradient, const Dims& order) { return ops::permute(gradient, order); }

Tensor reduce_to(const Tensor& gradient, const Dims& shape, DType dtype, Backend& backend) {
  return ops::to(ops::to(ops::sum_to(gradient, shape), dtype), backend);
}

Tensor sum_samples(const Tensor& gradient, const Level& level) {
  return ops::sum(ops::remove_batch(gradient, level), Dims{0});
}

double largest_magnitude(const Tensor& tensor) {
  const Tensor all(unbatched(tensor.view()));
  return ops::item("anomaly", all.is_number() ? all : ops::amax(ops::abs(all))).number();
}

Tensor copy_like(const Tensor& gradient, const Tensor& model) {
  const Dims& shape = gradient.shape();
  const bool follows = !has_hidden_layout(model) && model.shape() == shape;
  return ops::relaid(gradient,
                     follows ? strides_like(shape, model.strides()) : contiguous_strides(shape),
                     gradient.dtype());
}

Tensor identity(const Tensor& tensor) { return apply(Identity{}, tensor); }

}  // namespace tg::gradient_math
