// Matrix products.
#include "bindings/autocast.h"
#include "bindings/bind.h"
#include "bindings/function.h"
#include "ops/elimination.h"
#include "ops/matmul.h"

namespace tg::python {
namespace {

Tensor einsum(std::string_view equation, py::handle operands) {
  return ops::einsum(equation, one_or_many(operands), autocast_matmul);
}

Tensor tensordot(Self a, Self b, py::handle axes) {
  if (!PyIndex_Check(axes.ptr())) {
    if (py::len(axes) != 2)
      fail(Fault::Shape, "tensordot: dims must be a count, or a pair of lists of dims");
    return ops::tensordot(a, b, to_dims(axes[py::int_(0)]), to_dims(axes[py::int_(1)]),
                          autocast_matmul);
  }
  const int64_t count = to_integer(axes);
  if (count < 0 || count > std::min(a.ndim(), b.ndim())) {
    fail(Fault::Shape, "tensordot: cannot sum over ", count, " dims of shapes ", a.shape(), " and ",
         b.shape());
  }
  return ops::tensordot(a, b, identity_order(a.ndim()).from(a.ndim() - int(count)),
                        identity_order(int(count)), autocast_matmul);
}

}  // namespace

void bind_products() {
  using namespace ops;
  def("solve_by_substitution", "a, b, upper", solve_by_substitution,
      "Solves small triangular systems, without checks or a derivative.", kPrivate);
  def(
      "solve_by_elimination", "a, b, condition_limit",
      [](Self a, Self b, double limit) {
        const Tensor x = solve_by_elimination(a, b, limit);
        return x ? to_object(x) : py::none();
      },
      "Solves small systems, without a derivative. None unless all are well conditioned.",
      kPrivate);
  def("matmul", "input, other", matmul, "input @ other, with vectors and batches as in NumPy.");
  def(
      "mm", "input, mat2", [](Self a, Self b) { return strict_matmul("mm", a, 2, b, 2); },
      "The product of two matrices.");
  def(
      "bmm", "input, mat2", [](Self a, Self b) { return strict_matmul("bmm", a, 3, b, 3); },
      "The products of two batches of matrices.");
  def(
      "mv", "input, vec", [](Self a, Self b) { return strict_matmul("mv", a, 2, b, 1); },
      "A matrix times a vector.");
  def(
      "dot", "input, tensor", [](Self a, Self b) { return strict_matmul("dot", a, 1, b, 1); },
      "The dot product of two vectors.");
  def("outer", "input, vec2", outer, "The outer product of two vectors.");
  def(
      "addmm", "input, mat1, mat2, *, beta=1, alpha=1",
      [](Self x, Self a, Self b, const Operand& beta, const Operand& alpha) {
        return add_matmul("addmm", 2, x, a, b, beta, alpha);
      },
      "beta * input + alpha * (mat1 @ mat2).");
  def(
      "baddbmm", "input, batch1, batch2, *, beta=1, alpha=1",
      [](Self x, Self a, Self b, const Operand& beta, const Operand& alpha) {
        return add_matmul("baddbmm", 3, x, a, b, beta, alpha);
      },
      "addmm for batches of matrices.");
  def("einsum", "equation, *operands", python::einsum,
      "Sums of products in Einstein's notation, such as 'ij,jk->ik'.", kFunction);
  def("tensordot", "a, b, dims=2", python::tensordot,
      "Sums products over the last dims of a and the first of b, or those listed.", kFunction);
}

}  // namespace tg::python
