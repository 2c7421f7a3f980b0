#include "ops/create.h"

#include <cmath>

#include "core/submit.h"
#include "ops/copy.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

Tensor progression(int64_t count, const View& start, const View& step, DType dtype,
                   Backend& backend) {
  Tensor result = Tensor::empty({count}, dtype, backend);
  submit(kernel::Arange{}, {start, step}, {result});
  return result;
}

}  // namespace

Tensor full(const Dims& shape, const Operand& value, DType dtype, Backend& backend) {
  Tensor result = Tensor::empty(shape, dtype, backend);
  if (!value.is_number()) return fill_(result, value);
  submit_copy(as_element("full", value, dtype).view(), result.view());
  return result;
}

Tensor arange(const View& start, const View& end, const View& step, DType dtype, Backend& backend) {
  double count = std::ceil((end.number() - start.number()) / step.number());
  if (!is_float(start.dtype) && !is_float(end.dtype) && !is_float(step.dtype) && step.integer) {
    const system::Int128 span = system::Int128(end.integer) - start.integer;
    count = double((span + step.integer - (step.integer > 0 ? 1 : -1)) / step.integer);
  }
  if (!std::isfinite(count) || (end.number() - start.number()) * step.number() < 0) {
    fail(Fault::Shape, "arange: steps of ", step.number(), " do not lead from ", start.number(),
         " to ", end.number());
  }
  return progression(int64_t(std::min(count, 0x1p62)), start, step, dtype, backend);
}

Tensor arange(int64_t count, Backend& backend) {
  return progression(count, View::of_integer(0), View::of_integer(1), DType::Int64, backend);
}

Tensor linspace(double start, double end, int64_t steps, DType dtype, Backend& backend) {
  if (steps < 0) fail(Fault::Shape, "linspace: steps cannot be negative, got ", steps);
  const double step = steps > 1 ? (end - start) / double(steps - 1) : 0;
  Tensor result = progression(steps, View::of_real(start), View::of_real(step), dtype, backend);
  if (steps == 0) return result;
  // A single step is the start. Writing it last keeps that so in an ONNX file with free steps.
  submit_copy(View::of_real(end), result.view().narrowed(0, steps - 1, 1));
  submit_copy(View::of_real(start), result.view().narrowed(0, 0, 1));
  return result;
}

Tensor eye(int64_t rows, int64_t columns, DType dtype, Backend& backend) {
  Tensor result = zeros({rows, columns}, dtype, backend);
  fill_(diagonal(result, 0, 0, 1), 1);
  return result;
}

}  // namespace tg::ops
