#include "ops/index.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/batching.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/elementwise.h"
#include "ops/fill_value.h"
#include "ops/reduce.h"
#include "ops/views.h"
#include "ops/write.h"

namespace tg::ops {
namespace {

Dims common_shape(const char* op, Inputs indices) {
  if (indices.size() == 1) return indices[0].shape();
  Dims shape;
  try {
    for (const Tensor& index : indices) {
      if (index) shape = broadcast_shapes(op, shape, index.shape());
    }
  } catch (const Error& error) {
    fail(Fault::Index, error.what());
  }
  return shape;
}

// The kernels want the indexed axes first, and the index's own axes first in the list of slices.
struct Arrangement {
  Dims listed_shape, indexed_order, listed_order;

  Arrangement(const Dims& shape, const Indexing& indexing, Inputs indices)
      : indexed_order(indexing.axes) {
    const Dims& axes = indexing.axes;
    const int place = axes.back() - axes[0] == axes.size() - 1 ? int(axes[0]) : 0;
    listed_shape = shape.first(place);
    for (int64_t size : common_shape(indexing.op, indices)) {
      listed_order.push_back(listed_shape.size());
      listed_shape.push_back(size);
    }
    for (int axis = 0, next = 0; axis < shape.size(); ++axis) {
      if (next < axes.size() && axes[next] == axis) {
        ++next;
        continue;
      }
      indexed_order.push_back(axis);
      listed_order.push_back(axis < place ? axis : listed_shape.size());
      if (axis >= place) listed_shape.push_back(shape[axis]);
    }
  }
};

void submit_indexed(const Kernel& kernel, const View& source, Inputs indices,
                    const View& destination) {
  SmallVector<const View*, 6> inputs{&source};
  for (const Tensor& index : indices) inputs.push_back(index ? &index.view() : nullptr);
  const View* output = &destination;
  submit({kernel, inputs, {&output, 1}});
}

Tensors saved_indices(const Backward& pass, int first) {
  Tensors indices;
  for (int i = first; i < pass.input_count(); ++i) indices.push_back(pass.input(i));
  return indices;
}

// Inputs: x, then the indices.
struct Take {
  const char* name;
  Indexing indexing;

  Tensor forward(Inputs inputs) const {
    const Tensor& x = inputs[0];
    const Inputs indices(inputs.data() + 1, inputs.size() - 1);
    const Arrangement plan(x.shape(), indexing, indices);
    Tensor result = x.new_empty(plan.listed_shape);
    submit_indexed(kernel::Gather{name, indexing.wraps_negatives},
                   x.view().permuted(plan.indexed_order), indices,
                   result.view().permuted(plan.listed_order));
    return result;
  }
  Keep keeps(Bits) const { return {kAll << 1}; }
  void backward(Backward& pass) const {
    Tensor g = pass.grad();
    Tensors indices = saved_indices(pass, 1);
    const bool sums_repeats = is_mostly_repeats(pass);
    Tensor whole =
        sums_repeats ? zeros_without_repeats(pass, g, indices) : pass.take_collected_or_zeros(0);
    // The samples of a vmap that share a table add into one gradient, not into one each.
    while (const auto level = indexing.axes == Dims{0} ? pass.level_to_sum(0, g) : std::nullopt) {
      g = remove_batch(g, *level);
      indices[0] = remove_batch(indices[0], *level);
    }
    put_(whole, {name, indexing.axes, indexing.wraps_negatives, true}, indices, g, true);
    sums_repeats ? pass.give_unexpanded(0, std::move(whole)) : pass.give(0, std::move(whole));
  }

  // Whether x is expanded, and a gradient of its whole shape would dwarf the result's.
  static bool is_mostly_repeats(const Backward& pass) {
    const int64_t count = pass.input_shape(0).product();
    return count > 2 * pass.grad().numel() + 4096 && pass.unexpanded_shape(0).product() < count;
  }

  // Also leads the indices and the gradient to the one place that stands for each axis's repeats.
  Tensor zeros_without_repeats(const Backward& pass, Tensor& g, Tensors& indices) const {
    const Dims shape = pass.unexpanded_shape(0), places = common_shape(name, indices);
    for (size_t i = 0; i < indices.size(); ++i) {
      const int64_t axis = indexing.axes[int(i)];
      if (shape[axis] != pass.input_shape(0)[axis])
        indices[i] = expand(zeros({}, DType::Int64, g.backend()), places);
    }
    g = sum_to(g, Arrangement(shape, indexing, indices).listed_shape);
    return gradient_math::filled(shape, g.dtype(), g.backend(), 0);
  }
};

// Inputs: x, which is written, the values, then the indices.
struct Put {
  const char* name;
  Indexing indexing;
  bool adds;

  Tensor forward(Inputs inputs) const {
    const Tensor &x = inputs[0], &values = inputs[1];
    const Inputs indices(inputs.data() + 2, inputs.size() - 2);
    const Arrangement plan(x.shape(), indexing, indices);
    if (!broadcasts_to(values.shape(), plan.listed_shape)) {
      fail(Fault::Shape, name, ": values of shape ", values.shape(),
           " do not broadcast to the indexed shape ", plan.listed_shape);
    }
    submit_indexed(kernel::Scatter{{name, indexing.wraps_negatives}, adds, indexing.is_in_range},
                   values.view().broadcast_to(plan.listed_shape).permuted(plan.listed_order),
                   indices, x.view().permuted(plan.indexed_order));
    return alias(x);
  }
  Keep keeps(Bits) const { return {kAll << 2}; }
  void backward(Backward& pass) const {
    const Tensors indices = saved_indices(pass, 2);
    Tensor g = pass.take_grad();
    if (pass.needs(1)) {
      const Tensor taken = take(g, indexing, indices);
      pass.give(1, adds ? taken : where(survivors(g, indices, taken.shape()), taken, 0));
    }
    if (!pass.needs(0)) return;
    if (!adds)
      g = put_(!grad_enabled && is_exclusive(g) ? g : clone(g), indexing, indices, 0, false);
    pass.give(0, std::move(g));
  }

  // Which values were not overwritten by a later one with the same index.
  Tensor survivors(const Tensor& x, Inputs indices, const Dims& listed_shape) const {
    Dims shape = Dims::filled(x.ndim(), 1);
    for (int64_t axis : indexing.axes) shape[axis] = x.size(axis);
    const Dims ticket_shape = Arrangement(shape, indexing, indices).listed_shape;
    const Tensor tickets = view(arange(ticket_shape.product(), x.backend()), ticket_shape);
    const Tensor board = put_(x.new_empty(shape, DType::Int64), indexing, indices, tickets, false);
    return expand(eq(take(board, indexing, indices), tickets), listed_shape);
  }
};

// For gather and scatter: `index` along one axis, and every other axis in step with it.
struct Along {
  Indexing indexing;
  Tensors indices;

  Along(const char* op, const Tensor& x, int64_t given_axis, const Tensor& index)
      : indexing{op, identity_order(x.ndim())}, indices(x.ndim()) {
    const int axis = wrap_axis(op, given_axis, x.ndim());
    bool fits = index.ndim() == x.ndim();
    for (int i = 0; fits && i < x.ndim(); ++i) fits = i == axis || index.size(i) <= x.size(i);
    if (!fits) {
      fail(Fault::Shape, op, ": an index of shape ", index.shape(), " does not suit shape ",
           x.shape(), "; it needs as many dims, and may be larger only along dim ", axis);
    }
    indices[axis] = index;
  }
};

Tensor at_least_1d(const Tensor& x) { return x.ndim() ? x : view(x, {1}); }

Tensor scatter(const char* op, const Tensor& x, int64_t axis, const Tensor& given_index,
               Operand source, bool adds) {
  const Tensor target = at_least_1d(x), index = at_least_1d(given_index);
  const Along along(op, target, axis, index);
  check_fill_value(op, source, x.dtype());
  if (source.ndim() > 0 && source.shape() != index.shape()) {
    Cuts cuts;
    for (int i = 0; i < index.ndim(); ++i) {
      if (source.ndim() != index.ndim() || source.size(i) < index.size(i)) {
        fail(Fault::Shape, op, ": src of shape ", source.shape(), " must be at least as large as ",
             "the index, of shape ", index.shape());
      }
      cuts.push_back({Cut::Range, 0, index.size(i)});
    }
    source = slice(source, cuts);
  }
  put_(target, along.indexing, along.indices, source, adds);
  return x;
}

Tensor as_vector_index(const char* op, const Tensor& index) {
  if (index.ndim() > 1)
    fail(Fault::Index, op, ": the index must be 1-d, got shape ", index.shape());
  return at_least_1d(index);
}

Tensor put_slices(const char* op, const Tensor& x, int64_t given_axis, const Tensor& index,
                  const Tensor& source, bool adds) {
  const Tensor target = at_least_1d(x), positions = as_vector_index(op, index);
  const int axis = wrap_axis(op, given_axis, x.ndim());
  const Dims expected = target.shape().with(axis, positions.numel());
  if (at_least_1d(source).shape() != expected) {
    fail(Fault::Shape, op, ": the source must have shape ", expected, ", got ", source.shape());
  }
  put_(target, {op, {axis}}, {positions}, source, adds);
  return x;
}

int64_t count_true(const Tensor& mask) {
  const Tensor count = mask.new_empty({}, DType::Int64);
  submit(kernel::Reduce{kernel::Reducer::Sum, all_axes(mask.ndim())}, {mask}, {count});
  return item("nonzero", count).integer;
}

// Where the true elements of a contiguous mask lie, if it is read as a vector.
Tensor flat_positions(const Tensor& mask) {
  Tensor positions = mask.new_empty({count_true(mask)}, DType::Int64);
  submit(kernel::Nonzero{}, {mask.view().restrided({mask.numel()}, {1})},
         {positions.view().restrided({positions.size(0), 1}, {1, 1})});
  return positions;
}

// Its first input, with a gradient that is masked by its second.
const Elementwise freeze_where{{"embedding", "input, frozen", Typing::Any, "", Exposure::Internal},
                               [](Expr x, Expr) { return x; },
                               [](Expr g, Expr, Expr frozen, Expr) { return where(frozen, 0, g); }};

}  // namespace

Tensor as_index(const char* op, const Tensor& index) {
  if (index && !is_integer(index.dtype())) {
    fail(Fault::DType, op, ": indices must be integers, got ", index.dtype(),
         "; convert with .long()");
  }
  return to(index, DType::Int64);
}

Tensor take(const Tensor& x, const Indexing& indexing, Inputs indices) {
  Tensors inputs{x};
  for (const Tensor& index : indices) inputs.push_back(as_index(indexing.op, index));
  return apply(Take{indexing.op, indexing}, inputs);
}

Tensor put_(const Tensor& x, const Indexing& indexing, Inputs indices, const Operand& values,
            bool adds) {
  check_writable(indexing.op, x, needed_gradients({x, values}));
  if (adds && is_half(x.dtype())) {
    return copy_(x, put_(to(x, DType::Float32), indexing, indices, values, true));
  }
  Tensors inputs{x, values.is_number() ? full({}, values, x.dtype(), x.backend())
                                       : apart_from(x, to(values, x.dtype()))};
  for (const Tensor& index : indices) inputs.push_back(apart_from(x, as_index(indexing.op, index)));
  record_write(x, apply(Put{indexing.op, indexing, adds}, inputs));
  return x;
}

Tensor index_select(const Tensor& x, int64_t axis, const Tensor& index) {
  const char* op = "index_select";
  const Tensor result =
      take(at_least_1d(x), {op, {wrap_axis(op, axis, x.ndim())}}, {as_vector_index(op, index)});
  return x.ndim() ? result : reshape_result(result, {});
}

Tensor index_add_(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source,
                  const std::optional<Operand>& alpha) {
  return put_slices("index_add", x, axis, index, alpha ? source * *alpha : source, true);
}

Tensor index_copy_(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source) {
  return put_slices("index_copy", x, axis, index, source, false);
}

Tensor index_fill_(const Tensor& x, int64_t axis, const Tensor& index, const Operand& value) {
  const char* op = "index_fill";
  check_fill_value(op, value, x.dtype());
  put_(at_least_1d(x), {op, {wrap_axis(op, axis, x.ndim())}, true}, {as_vector_index(op, index)},
       value, false);
  return x;
}

Tensor gather(const Tensor& x, int64_t axis, const Tensor& index) {
  const Tensor source = at_least_1d(x);
  const Along along("gather", source, axis, at_least_1d(index));
  return reshape_result(take(source, along.indexing, along.indices), index.shape());
}

Tensor take_along_dim(const Tensor& x, const Tensor& index, std::optional<int64_t> given_axis) {
  const char* op = "take_along_dim";
  if (!given_axis) return take(flatten(x), {op, {0}, true}, {flatten(index)});
  const int axis = real_axis(op, x, *given_axis);
  if (index.ndim() != x.ndim()) {
    fail(Fault::Shape, op, ": shapes ", x.shape(), " and ", index.shape(),
         " need equally many dims");
  }
  const Dims shape = broadcast_shapes(op, x.shape().with(axis, 1), index.shape());
  const Tensor source = expand(x, shape.with(axis, x.size(axis)));
  Along along(op, source, axis, expand(index, shape));
  along.indexing.wraps_negatives = true;
  return take(source, along.indexing, along.indices);
}

Tensor scatter_(const Tensor& x, int64_t axis, const Tensor& index, const Operand& source) {
  return scatter("scatter", x, axis, index, source, false);
}

Tensor scatter_add_(const Tensor& x, int64_t axis, const Tensor& index, const Tensor& source) {
  return scatter("scatter_add", x, axis, index, source, true);
}

Tensor nonzero(const Tensor& x) {
  const Tensor mask = packed(x, DType::Bool);
  Tensor result = x.new_empty({count_true(mask), x.ndim()}, DType::Int64);
  submit(kernel::Nonzero{}, {mask}, {result});
  return result;
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  const char* op = "masked_select";
  if (mask.dtype() != DType::Bool)
    fail(Fault::DType, op, ": the mask must be bool, got ", mask.dtype());
  if (x.shape() == mask.shape() && (x.view().is_contiguous() || x.numel() <= 1024))
    return take(flatten(x), {op, {0}}, {flat_positions(packed(mask, DType::Bool))});
  const Dims shape = broadcast_shapes(op, at_least_1d(x).shape(), mask.shape());
  return take(expand(x, shape), {op, identity_order(shape.size())},
              unbind(nonzero(expand(mask, shape)), 1));
}

Tensor embedding(const Tensor& ids, const Tensor& weight, std::optional<int64_t> padding_index) {
  const char* op = "embedding";
  if (weight.ndim() != 2)
    fail(Fault::Shape, op, ": the weight must be 2-d, got shape ", weight.shape());
  const Tensor rows = take(weight, {op, {0}}, {ids});
  if (!padding_index) return rows;
  const int64_t padding = wrap_index(op, *padding_index, 0, weight.size(0));
  return requires_grad(rows) ? freeze_where(rows, unsqueeze(eq(ids, padding), -1)) : rows;
}

Tensor one_hot(const Tensor& given_labels, int64_t classes) {
  const char* op = "one_hot";
  const Tensor labels = as_index(op, given_labels);
  if (classes == -1) {
    if (labels.numel() == 0) fail(Fault::Shape, op, ": with no labels, num_classes must be given");
    classes = std::max<int64_t>(item(op, amax(labels)).integer, 0) + 1;
  }
  const Tensor result = new_zeros(labels, labels.shape() + Dims{classes});
  return scatter(op, result, -1, unsqueeze(labels, -1), 1, false);
}

}  // namespace tg::ops
