#include "ops/attention.h"

#include <cmath>

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/arrange.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/precision.h"
#include "ops/random.h"
#include "ops/reduce.h"
#include "ops/softmax.h"
#include "ops/views.h"

namespace tg::ops {
namespace {

Tensor with_contiguous_rows(const Tensor& x) {
  return x.strides().back() == 1 || x.size(-1) == 1 ? x : packed(x, x.dtype());
}

// Heads are usually views of one projection. Results that lie the same way merge without a copy.
Tensor empty_heads_like(const Tensor& model, const Dims& shape) {
  const Dims order = model.strides().with(model.ndim() - 1, 0);  // Keeps the last axis last.
  return Tensor::empty(shape, strides_like(shape, order), model.dtype(), model.backend());
}

// The batch shape of the gradients of the keys and the values. Heads that share those add into a
// few sums: as many as keep threads busy, without taking much more memory than the queries do.
Dims gradient_batch(const Backward& pass, Inputs in) {
  constexpr int64_t kFewestSums = 4, kSmallSums = 1 << 17;
  const int axes = in[0].ndim() - 2;
  const Dims batch = in[0].shape().first(axes);
  if (!in[0].backend().capabilities.shares_heads) return batch;
  Dims slots = Dims::filled(axes, 1);
  for (int i : {1, 2}) {
    if (pass.needs(i)) slots = broadcast_shapes("", slots, pass.unexpanded_shape(i).first(axes));
  }
  const int64_t each = in[1].size(-2) * (in[1].size(-1) + in[2].size(-1)),
                most = std::max(kFewestSums, std::max(2 * in[0].numel(), kSmallSums) / each);
  for (int axis = 0; axis < axes; ++axis)
    slots[axis] = std::min(batch[axis], slots[axis] * std::max<int64_t>(most / slots.product(), 1));
  return slots;
}

// Inputs: query, key, value and mask, all expanded to one batch shape.
struct Attention {
  static constexpr const char* name = "scaled_dot_product_attention";
  static constexpr size_t kResults = 1;
  kernel::Attention attributes;
  Generator stream;    // Where dropout's draws begin.
  bool has_four_axes;  // As the caller sees it.

  Kernel kernel() const { return attributes; }
  Tensor decompose(Inputs inputs) const {
    const Tensor& mask = inputs[3];
    Tensor scores = matmul(inputs[0], transpose(inputs[1])) * attributes.scale;
    if (mask)
      scores = mask.dtype() == DType::Bool ? where(mask, scores, -kInfinity) : scores + mask;
    if (attributes.is_causal) {
      scores = where(
          tril(full({scores.size(-2), scores.size(-1)}, true, DType::Bool, scores.backend()), 0),
          scores, -kInfinity);
    }
    const Tensor is_blind = all(eq(scores, -kInfinity), Dims{-1}, true);
    Tensor weights = where(is_blind, 0, softmax(where(is_blind, 0, scores), -1));
    Generator same_draws = stream;
    if (attributes.dropout > 0) weights = dropout(weights, attributes.dropout, same_draws);
    return matmul(weights, inputs[2]);
  }

  Tensors forward(Inputs in) const {
    const Tensor& query = in[0];
    const int last = query.ndim() - 1;
    const Dims shape = query.shape().with(last, in[2].size(-1));
    // PyTorch's result follows the query's layout in just this case, and users' views rely on it.
    const bool follows = has_four_axes && !has_hidden_layout(query) && attributes.dropout == 0 &&
                         shape == query.shape();
    Tensors outputs{follows ? empty_heads_like(query, shape) : query.new_empty(shape),
                    query.new_empty(shape.with(last, 2), compute_type(query.dtype()))};
    submit(attributes,
           {query, in[1], in[2], in[3], View::of_integer(stream.seed),
            View::of_integer(stream.counter)},
           {outputs[0], outputs[1]});
    return outputs;
  }
  Keep keeps(Bits) const { return {0, 0b11}; }
  void backward(Backward& pass) const {
    const Tensors in{pass.input(0), pass.input(1), pass.input(2)};
    const Dims batch = gradient_batch(pass, in);
    Tensors d{empty_heads_like(in[0], in[0].shape())};
    for (int i : {1, 2})
      d.push_back(empty_heads_like(in[i], batch + in[i].shape().from(batch.size())));
    submit(kernel::AttentionBackward{attributes},
           {in[0], in[1], in[2], pass.input(3), View::of_integer(stream.seed),
            View::of_integer(stream.counter), pass.output(0), pass.output(1),
            with_contiguous_rows(pass.grad())},
           {d[0], d[1], d[2]});
    for (int i = 0; i < 3; ++i) pass.give_unexpanded(i, std::move(d[i]));
  }
};

}  // namespace

Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const OptionalTensor& mask, double dropout, bool is_causal,
                 std::optional<double> scale, bool shares_heads) {
  const char* op = Attention::name;
  const DType dtype = common_float_type(
                  op,
                  {query, key, value, mask && is_float(mask.dtype()) ? Tensor(mask) : Tensor()}),
              compute = kernel_type(kernel::Attention{1, dropout, is_causal}, query, dtype);
  if (std::min({query.ndim(), key.ndim(), value.ndim()}) < 2 + shares_heads ||
      query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2)) {
    fail(Fault::Shape, op, ": needs query (..., l, e), key (..., s, e) and value (..., s, f); got ",
         query.shape(), ", ", key.shape(), " and ", value.shape());
  }
  if (!(dropout >= 0 && dropout <= 1))
    fail(Fault::Shape, op, ": dropout_p must lie between 0 and 1, got ", dropout);
  if (mask && is_integer(mask.dtype()))
    fail(Fault::DType, op, ": the mask must be bool or float, got ", mask.dtype());

  // On the CPU, the queries that share a head of keys get an axis along which those broadcast. A
  // GPU has its best kernels only for four axes.
  const bool groups = shares_heads && key.size(-3) == value.size(-3) &&
                      key.size(-3) < query.size(-3) && query.backend().capabilities.shares_heads;
  Tensors inputs{query, key, value};
  Dims batch;
  for (Tensor& x : inputs) {
    Dims own = x.shape().first(x.ndim() - 2);
    if (shares_heads && x.size(-3) != query.size(-3)) {
      if (x.size(-3) == 0 || query.size(-3) % x.size(-3) != 0) {
        fail(Fault::Shape, op, ": the ", query.size(-3),
             " heads of the query must be a multiple of the ", x.size(-3), " of key and value");
      }
      if (!groups) x = repeat_interleave(x, query.size(-3) / x.size(-3), -3);
      own.back() = query.size(-3);
    }
    batch = broadcast_shapes(op, batch, own);
  }
  const Dims lengths{query.size(-2), key.size(-2)},
      shape = batch + Dims{query.size(-2), value.size(-1)};
  if (mask && !broadcasts_to(mask.shape(), batch + lengths)) {
    fail(Fault::Shape, op, ": a mask of shape ", mask.shape(),
         " does not broadcast to the scores' ", batch + lengths);
  }
  const Dims heads = groups ? Dims{key.size(-3), query.size(-3) / key.size(-3)} : Dims{};
  if (groups) batch = batch.first(batch.size() - 1) + heads;
  const auto expanded = [&](Tensor x, const Dims& matrix) {
    if (groups && x.ndim() > 2)
      x = x.size(-3) == query.size(-3) ? unflatten(x, -3, heads) : unsqueeze(x, -3);
    return x.shape() == batch + matrix ? x : expand(x, batch + matrix);
  };
  bool is_empty = false;
  for (Tensor& x : inputs) {
    x = expanded(with_contiguous_rows(to_operand_type(x, compute)), x.shape().from(x.ndim() - 2));
    is_empty |= x.numel() == 0;
  }
  const Dims scores = batch + lengths;
  inputs.push_back(
      mask ? expanded(is_float(mask.dtype()) ? to_operand_type(mask, compute) : Tensor(mask),
                      lengths)
           : Tensor());

  const double default_scale = 1 / std::sqrt(double(std::max<int64_t>(query.size(-1), 1)));
  const Attention fused{
      {scale.value_or(default_scale), dropout, is_causal}, default_generator(), shape.size() == 4};
  const Dims draws = dropout > 0 ? shape_of_draws(scores) : scores;
  if (dropout > 0) default_generator().counter += kernel::Random::counters_for(draws.product());
  // A mask's own gradient is as large as the scores, so there is nothing to save by fusing.
  const Tensor result = is_empty || draws != scores || needed_gradients({inputs[3]})
                            ? fused.decompose(inputs)
                            : apply(fused, inputs)[0];
  return to(groups ? reshape_result(result, shape) : result, dtype);
}

}  // namespace tg::ops
