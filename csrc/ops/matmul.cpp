#include "ops/matmul.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/batching.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/folding.h"
#include "ops/pieces.h"
#include "ops/precision.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

using enum kernel::Matmul::In;

// A factor that may be read transposed, which saves making a view and its node.
struct Factor {
  const Tensor& tensor;
  bool transposed;

  Factor flipped() const { return {tensor, !transposed}; }
  View view() const { return transposed ? tensor.view().transposed() : tensor.view(); }
};

bool is_column_major(const Tensor& x) {
  return x.strides()[x.ndim() - 2] == 1 && x.strides().back() > 1 && x.size(-2) > 1;
}

Dims product_shape(const View& a, const View& b) {
  const Dims matrix{a.shape[a.ndim() - 2], b.shape.back()};
  if (a.ndim() == 2 && b.ndim() == 2) return matrix;
  return broadcast_shapes("matmul", a.shape.first(a.ndim() - 2), b.shape.first(b.ndim() - 2)) +
         matrix;
}

int64_t elements_of(Factor a, Factor b) { return product_shape(a.view(), b.view()).product(); }

Tensor product(Factor a, Factor b, const Tensor& addend = {});

// For the product of a gradient and another factor, summed to `batch`. Along a summed axis where
// that factor does not change, the gradient is summed first. Then both are whole along all summed
// axes.
void drop_repeats(Tensor& g, Tensor& other, const Dims& batch) {
  const int axes = other.ndim() - 2;
  const Dims distinct = (grad_enabled ? other : without_repeats(other)).shape().first(axes);
  if (!grad_enabled) other = other.restrided(distinct + other.shape().from(axes), other.strides());
  Dims summed = g.shape();
  for (int back = 1; back <= g.ndim() - 2; ++back) {
    const auto lacks = [=](const Dims& sizes) {
      return back > sizes.size() || sizes[sizes.size() - back] == 1;
    };
    if (lacks(distinct) && lacks(batch)) summed[g.ndim() - 2 - back] = 1;
  }
  g = sum_to(g, summed);
}

// The inputs are the kernel's, all of one compute type. The factors are at least 2-d.
struct Matmul {
  static constexpr const char* name = "matmul";
  bool transposed[2];
  bool column_major[2];

  Tensor forward(Inputs inputs) const {
    const View a = Factor{inputs[kLeft], transposed[kLeft]}.view(),
               b = Factor{inputs[kRight], transposed[kRight]}.view();
    Tensor result = inputs[kLeft].new_empty(product_shape(a, b));
    submit(kernel::Matmul{}, {a, b, inputs[kAddend]}, {result});
    return result;
  }

  Keep keeps(Bits needed) const { return {other_factors(needed)}; }

  // For C = A B: dA = dC B^T and dB = A^T dC.
  void backward(Backward& pass) const {
    const Factor g{pass.grad(), false};
    if (pass.needs(kLeft)) give(pass, kLeft, g, {pass.input(kRight), !transposed[kRight]});
    if (pass.needs(kRight)) give(pass, kRight, {pass.input(kLeft), !transposed[kLeft]}, g);
    pass.give(kAddend, pass.grad());
  }

  // left @ right, laid out as the factor is, so that nothing has to be copied.
  Tensor gradient(int input, Factor left, Factor right) const {
    const bool flips = transposed[input] != column_major[input];
    const Tensor result = flips ? product(right.flipped(), left.flipped()) : product(left, right);
    return column_major[input] ? transpose(result) : result;
  }

  // Gives left @ right to a factor.
  void give(Backward& pass, int input, Factor left, Factor right) const {
    const bool is_plain = left.tensor.ndim() == 2 && right.tensor.ndim() == 2;
    // The sum over the samples of a vmap is part of the product's own.
    if (const auto level = pass.level_to_sum(input, input == kRight ? right.tensor : left.tensor);
        level &&
        (is_plain || elements_of(left, right) > left.tensor.numel() + right.tensor.numel())) {
      const Tensor wide =
                       merge_batch(left.tensor, *level, left.tensor.ndim() - 1 - left.transposed),
                   tall = merge_batch(right.tensor, *level,
                                      right.tensor.ndim() - 2 + right.transposed);
      return give(pass, input, {wide, left.transposed}, {tall, right.transposed});
    }
    if (!is_plain) return give_batches(pass, input, left, right);
    if (Tensor total = pass.take_collected(input)) {
      const View sums = Factor{total, transposed[input]}.view();
      submit(kernel::Matmul{}, {left.view(), right.view(), sums}, {sums});
      return pass.give(input, std::move(total));
    }
    pass.give(input, gradient(input, left, right));
  }

  // Where the factor was broadcast, a matrix for each of its repeats could dwarf all else.
  void give_batches(Backward& pass, int input, Factor left, Factor right) const {
    const Dims wanted = pass.unexpanded_shape(input), batch = wanted.first(wanted.size() - 2);
    const Tensor& g = input == kRight ? right.tensor : left.tensor;
    if (batch.product() >= g.shape().first(g.ndim() - 2).product() || g.numel() == 0)
      return pass.give(input, gradient(input, left, right));
    Tensor factors[] = {left.tensor, right.tensor};
    drop_repeats(factors[input], factors[!input], batch);
    const Factor a{factors[0], left.transposed}, b{factors[1], right.transposed};
    const Folding wide(a.tensor, !a.transposed, batch), tall(b.tensor, b.transposed, batch);
    // Small matrices are better left apart: their products keep more threads busy than a deep one.
    const int64_t spared = elements_of(a, b) - wide.copied_elements() - tall.copied_elements();
    pass.give_unexpanded(
        input, 4 * spared <= a.tensor.numel() + b.tensor.numel()
                   ? gradient(input, a, b)
                   : gradient(input, {wide.folded(), a.transposed}, {tall.folded(), b.transposed}));
  }
};

Tensor product(Factor a, Factor b, const Tensor& addend) {
  const Matmul op{{a.transposed, b.transposed},
                  {is_column_major(a.tensor), is_column_major(b.tensor)}};
  return apply(op, {a.tensor, b.tensor, addend});
}

const Elementwise weighted_sum{
    {"addmm", "product, input, alpha, beta", Typing::Numeric, "", Exposure::Internal},
    // With beta 0 the input is ignored, NaN included.
    [](Expr product, Expr x, Expr alpha, Expr beta) {
      return alpha * product + where(beta, beta * x, 0);
    }};

// alpha * (a @ b) + beta * input, with the weighted sum as the product's epilogue.
struct WeightedMatmul {
  static constexpr const char* name = "addmm";
  enum { kAlpha = kAddend + 1, kBeta };  // The inputs after the factors and the addend.

  Tensor forward(Inputs in) const {
    Tensor result = in[kLeft].new_empty(product_shape(in[kLeft].view(), in[kRight].view()));
    submit(kernel::Matmul{&weighted_sum.function().program},
           {in[kLeft], in[kRight], Tensor(), in[kAddend], in[kAlpha], in[kBeta]}, {result});
    return result;
  }
  Keep keeps(Bits needed) const { return {other_factors(needed) | 1 << kAlpha | 1 << kBeta}; }
  void backward(Backward& pass) const {
    const Tensor g = pass.grad() * pass.input(kAlpha);
    if (pass.needs(kLeft)) Matmul{}.give(pass, kLeft, {g, false}, {pass.input(kRight), true});
    if (pass.needs(kRight)) Matmul{}.give(pass, kRight, {pass.input(kLeft), true}, {g, false});
    if (pass.needs(kAddend)) pass.give(kAddend, pass.grad() * pass.input(kBeta));
  }
};

DType result_type(const char* op, const Tensor& a, const Tensor& b) {
  if (is_float(a.dtype()) != is_float(b.dtype()) || a.dtype() == DType::Bool ||
      b.dtype() == DType::Bool) {
    fail(Fault::DType, op, ": cannot multiply ", a.dtype(), " by ", b.dtype(),
         "; convert with .float()");
  }
  return promote(a.dtype(), b.dtype());
}

DType working_type(const Tensor& x, DType dtype) {
  return is_float(dtype) ? kernel_type(kernel::Matmul{}, x, dtype) : DType::Int64;
}

// x (..., k) times a matrix, as one product with all the rows of x.
Tensor times_matrix(const Tensor& x, Factor matrix, const Tensor& addend) {
  if (x.ndim() == 2) return product({x, false}, matrix, addend);
  const Dims batch = x.shape().first(x.ndim() - 1);
  const Dims flat{batch.product(), x.size(-1)};
  // Joining expanded matrices would copy each. Tall ones multiply as quickly apart.
  if (std::ranges::count(x.strides(), 0) && x.size(-2) >= matrix.view().shape[1] &&
      !reshaped_strides(x.shape(), x.strides(), flat)) {
    return product({x, false}, matrix, addend);
  }
  const Tensor rows = product({reshape(x, flat), false}, matrix, addend);
  return reshape_result(rows, batch + Dims{rows.size(1)});
}

void check_strict(const char* op, const Tensor& a, int a_ndim, const Tensor& b, int b_ndim) {
  if (a.ndim() != a_ndim || b.ndim() != b_ndim || (a_ndim == 3 && a.size(0) != b.size(0))) {
    fail(Fault::Shape, op, ": needs a ", a_ndim, "-d and a ", b_ndim,
         "-d tensor, with equal batches if any; got shapes ", a.shape(), " and ", b.shape(),
         ". matmul() broadcasts");
  }
}

void check_inner_sizes(const char* op, const Tensor& a, const Tensor& b) {
  if (a.ndim() == 0 || b.ndim() == 0 || a.size(-1) != b.size(b.ndim() == 1 ? -1 : -2)) {
    fail(Fault::Shape, op, ": shapes ", a.shape(), " and ", b.shape(),
         " cannot be multiplied; the columns of the first must match the rows of the second");
  }
}

}  // namespace

Tensor matmul(const Tensor& given_a, const Tensor& given_b) {
  check_inner_sizes("matmul", given_a, given_b);
  const DType dtype = result_type("matmul", given_a, given_b),
              working = working_type(given_a, dtype);
  // A gradient would keep the converted pieces.
  if (given_a.ndim() == 1 && given_b.ndim() == 1 && !needed_gradients({given_a, given_b}) &&
      (given_a.dtype() != working || given_b.dtype() != working)) {
    const auto dot = [&](Inputs parts) {
      return matmul(to(parts[0], working), to(parts[1], working));
    };
    return to(reduce_in_pieces({given_a, given_b}, 1, add, dot), dtype);
  }
  const Tensor a = to_operand_type(given_a, working);
  Tensor b = to_operand_type(given_b, working);
  if (b.ndim() == 1) b = unsqueeze(b, 1);
  Tensor result = b.ndim() == 2 ? times_matrix(a, {b, false}, {})
                                : product({a.ndim() == 1 ? unsqueeze(a, 0) : a, false}, {b, false});
  if (given_b.ndim() == 1)
    result = reshape_result(result, result.shape().without(result.ndim() - 1));
  if (a.ndim() == 1 && b.ndim() > 2)
    result = reshape_result(result, result.shape().without(result.ndim() - 2));
  return to(result, dtype);
}

Tensor strict_matmul(const char* op, const Tensor& a, int a_ndim, const Tensor& b, int b_ndim) {
  check_strict(op, a, a_ndim, b, b_ndim);
  check_inner_sizes(op, a, b);
  return matmul(a, b);
}

Tensor linear(const Tensor& x, const Tensor& weight, const OptionalTensor& bias) {
  if (x.ndim() == 0 || weight.ndim() != 2 || x.size(-1) != weight.size(1)) {
    fail(Fault::Shape, "linear: an input of shape ", x.shape(), " does not suit a weight of shape ",
         weight.shape(), "; its last dim must equal in_features, the weight's second");
  }
  if (bias && (bias.ndim() > 1 || (bias.numel() != 1 && bias.numel() != weight.size(0)))) {
    fail(Fault::Shape, "linear: a bias of shape ", bias.shape(),
         " does not suit a weight of shape ", weight.shape());
  }
  DType dtype = result_type("linear", x, weight);
  if (bias) dtype = promote(dtype, result_type("linear", x, bias));
  const DType working = working_type(x, dtype);
  if (bias && (decompose_fused_ops || !is_float(dtype))) return linear(x, weight, {}) + bias;
  return to(
      times_matrix(to_operand_type(x, working), {to(weight, working), true}, to(bias, working)),
      dtype);
}

Tensor add_matmul(const char* op, int ndim, const Tensor& input, const Tensor& a, const Tensor& b,
                  const Operand& beta, const Operand& alpha) {
  check_strict(op, a, ndim, b, ndim);
  check_inner_sizes(op, a, b);
  const Dims shape = product_shape(a.view(), b.view());
  if (!broadcasts_to(input.shape(), shape)) {
    fail(Fault::Shape, op, ": shape ", input.shape(), " does not broadcast to the product's ",
         shape);
  }
  const DType dtype = promote(result_type(op, a, b), result_type(op, a, input)),
              working = working_type(a, dtype);
  if (decompose_fused_ops || !is_float(dtype) || is_half(working) || !alpha.is_number() ||
      !beta.is_number()) {
    return weighted_sum(matmul(a, b), input, alpha, beta);
  }
  return to(apply(WeightedMatmul{},
                  {to_operand_type(a, working), to_operand_type(b, working), input, alpha, beta}),
            dtype);
}

Tensor outer(const Tensor& a, const Tensor& b) {
  if (a.ndim() != 1 || b.ndim() != 1) {
    fail(Fault::Shape, "outer: needs two vectors, got shapes ", a.shape(), " and ", b.shape());
  }
  return unsqueeze(a, 1) * b;
}

}  // namespace tg::ops
