#include "ops/elimination.h"

#include "autograd/node.h"
#include "core/submit.h"
#include "ops/copy.h"

namespace tg::ops {
namespace {

using kernel::Solve;

// The solution, and for a full matrix the bound on its condition number.
std::pair<Tensor, Tensor> solve(Solve::Matrix matrix, const Tensor& a, const Tensor& b) {
  if (b.ndim() < 2 || a.shape() != b.shape().with(b.ndim() - 1, b.size(-2))) {
    fail(Fault::Shape, "solve: shapes ", a.shape(), " and ", b.shape(), " are not of systems");
  }
  const GradMode mode(false);
  const Tensor x = Tensor::empty(b.shape(), b.dtype());
  // An empty batch may count any number of systems.
  if (x.numel() == 0 && (a.numel() == 0 || matrix != Solve::Full))
    return {to(x, b.backend()), Tensor::empty({0}, DType::Float64)};
  const Tensor condition = matrix == Solve::Full
                               ? Tensor::empty(b.shape().first(b.ndim() - 2), DType::Float64)
                               : Tensor();
  submit(Solve{matrix}, {to(a, cpu_backend()), to(b, cpu_backend())}, {x, condition});
  return {to(x, b.backend()), condition};
}

}  // namespace

Tensor solve_by_substitution(const Tensor& a, const Tensor& b, bool upper) {
  return solve(upper ? Solve::Upper : Solve::Lower, a, b).first;
}

Tensor solve_by_elimination(const Tensor& a, const Tensor& b, double condition_limit) {
  const auto [x, condition] = solve(Solve::Full, a, b);
  const std::span bounds(reinterpret_cast<const double*>(host_data(condition.view())),
                         condition.numel());
  return std::ranges::all_of(bounds, [=](double bound) { return bound < condition_limit; })
             ? x
             : Tensor();
}

}  // namespace tg::ops
