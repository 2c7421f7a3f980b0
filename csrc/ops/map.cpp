#include "ops/map.h"

#include "autograd/apply.h"
#include "core/submit.h"
#include "ops/copy.h"
#include "ops/create.h"
#include "ops/write.h"

namespace tg::ops {
namespace {

struct Types {
  DType compute, result;
};

// A comparison with 300 must not become one with 44 because the tensor is uint8.
DType widened_for_numbers(DType compute, Inputs operands, bool compares) {
  if (is_float(compute) || compute == DType::Int64) return compute;
  for (const Tensor& operand : operands) {
    if (operand.ndim() > 0 || promote(operand.dtype(), compute) == compute) continue;
    const int64_t value = operand.view().integer;
    const bool fits = value >= lowest_integer(compute) && value <= largest_count(compute);
    if (operand.is_number() ? !fits : compares) return DType::Int64;
  }
  return compute;
}

Types types_for(const Elementwise::Declaration& op, Inputs operands) {
  DType dtype = promoted_type(operands);
  if (!is_float(dtype)) {
    if (op.typing == Typing::Float || op.typing == Typing::FloatTest) dtype = default_float;
    if (op.typing == Typing::Numeric && dtype == DType::Bool) {
      fail(Fault::DType, op.name,
           ": not defined for bool; use ~, &, | and ^, or convert with .int()");
    }
  } else if (op.typing == Typing::Integer) {
    fail(Fault::DType, op.name, ": needs integer or bool arguments, got ", dtype);
  }
  const bool tests = op.typing == Typing::Comparison || op.typing == Typing::FloatTest;
  return {widened_for_numbers(compute_type(dtype), operands, tests), tests ? DType::Bool : dtype};
}

// A result lies as its first full-size input does, so that the kernel streams through both.
Tensor empty_result(const char* op, Inputs inputs, DType dtype) {
  const Tensor* leader = &inputs[0];
  bool uniform = true;
  for (const Tensor& input : inputs.subspan(1)) {
    if (input.is_number()) continue;
    if (leader->is_number() || leader->ndim() == 0) leader = &input;
    uniform = uniform && (input.ndim() == 0 || input.shape() == leader->shape()) &&
              !has_hidden_layout(input);
  }
  if (uniform && leader->view().is_contiguous()) return leader->new_empty(leader->shape(), dtype);
  if (uniform && std::ranges::count(leader->strides(), 0) == 0) return empty_like(*leader, dtype);

  Dims shape;
  for (const Tensor& input : inputs) shape = broadcast_shapes(op, shape, input.shape());
  const Tensor* model = nullptr;
  for (const Tensor& input : inputs) {
    const bool is_full = input.shape() == shape && std::ranges::count(input.strides(), 0) == 0;
    if (is_full && (!model || (has_hidden_layout(input) && !has_hidden_layout(*model))))
      model = &input;
  }
  return model ? empty_like(*model, dtype) : leader->new_empty(shape, dtype);
}

struct Map {
  const char* name;
  const Function* function;
  Types types;
  const Tensor* destination = nullptr;  // For an op in place; valid only during `forward`.

  Tensor forward(Inputs inputs) const {
    Tensor result = destination ? alias(*destination) : empty_result(name, inputs, types.result);
    SmallVector<const View*, 8> views;
    for (const Tensor& input : inputs) views.push_back(&input.view());
    const View* output = &result.view();
    submit({kernel::Map{&function->program, types.compute}, views, {&output, 1}});
    return result;
  }

  Keep keeps(Bits needed) const {
    Keep keep;
    for (int i = 0; needed; ++i, needed >>= 1) {
      if (!(needed & 1)) continue;
      const Function::Derivative& derivative = function->derivative(i);
      keep.inputs |= derivative.kept_inputs;
      keep.outputs |= derivative.keeps_output;
    }
    return keep;
  }

  // A derivative is another formula, so it is one kernel and can be differentiated in turn.
  void backward(Backward& pass) const {
    for (int i = 0; i < pass.input_count(); ++i) {
      if (!pass.needs(i)) continue;
      const Function::Derivative& derivative = function->derivative(i);
      if (!derivative.function) {
        pass.give(i, pass.grad());
        continue;
      }
      // The last gradient may overwrite the incoming one, which is still in the cache.
      bool is_last = !grad_enabled;
      for (int later = i + 1; later < pass.input_count(); ++later) is_last &= !pass.needs(later);
      const bool can_reuse =
          is_last && pass.grad().dtype() == types.result && is_exclusive(pass.grad());
      Tensors values{pass.grad()};
      for (int source : derivative.sources) {
        values.push_back(source == Function::kOutput ? pass.output() : pass.input(source));
      }
      const auto lies_alike = [&](const Tensor& x) {
        return x.shape() != values[0].shape() || x.view().has_strides(values[0].strides());
      };
      const bool reuses = can_reuse && std::ranges::all_of(values, lies_alike);
      Tensor gradient =
          apply(Map{name, derivative.function.get(), types, reuses ? &values[0] : nullptr}, values);
      if (reuses) values.clear(), pass.take_grad();
      pass.give(i, std::move(gradient));
    }
  }
};

}  // namespace

DType promoted_type(Inputs operands) {
  const auto is_like_first = [&](const Tensor& x) {
    return !x.is_number() && x.dtype() == operands[0].dtype();
  };
  if (std::ranges::all_of(operands, is_like_first)) return operands[0].dtype();
  std::optional<DType> by_rank[3], result;
  for (const Tensor& operand : operands) {
    const bool is_number = operand.is_number();
    const DType dtype = is_number && is_float(operand.dtype()) ? default_float : operand.dtype();
    std::optional<DType>& best = by_rank[is_number ? 2 : operand.ndim() == 0];
    best = best ? promote(*best, dtype) : dtype;
  }
  for (const std::optional<DType>& dtype : by_rank) {
    if (dtype && (!result || category_of(*dtype) > category_of(*result))) result = dtype;
  }
  return *result;
}

Tensor empty_like(const Tensor& model, DType dtype) {
  if (model.view().is_contiguous()) return model.new_empty(model.shape(), dtype);
  const Dims strides = strides_like(model.shape(), model.strides());
  Tensor result = Tensor::empty(model.shape(), strides, dtype, model.backend());
  inherit_layout(result, model);
  return result;
}

Tensor Elementwise::run(Inputs arguments) const {
  // No integer is NaN or infinite, so one answer serves for all.
  if (declared.typing == Typing::FloatTest && arity == 1 && !is_float(arguments[0].dtype()) &&
      arguments[0].ndim() > 0) {
    const Tensor answer = run({new_zeros(arguments[0], {})});
    return copy_(empty_like(arguments[0], DType::Bool), answer);
  }
  // `half(0.1) == 0.1` holds only if the number is rounded as the tensor was.
  if (declared.typing == Typing::Comparison && arity == 2 && is_half(promoted_type(arguments))) {
    const DType dtype = promoted_type(arguments);
    const auto rounded = [&](const Tensor& x) {
      return x.is_number() ? full({}, x, dtype, arguments[arguments[0].is_number()].backend())
                           : to(x, dtype);
    };
    if (arguments[0].dtype() != dtype || arguments[1].dtype() != dtype)
      return run({rounded(arguments[0]), rounded(arguments[1])});
  }
  return tg::apply(Map{declared.name, &function(), types_for(declared, arguments)}, arguments);
}

Tensor Call::run() const {
  return looks_contiguous ? hide_layout(op.run(arguments)) : op.run(arguments);
}

Tensor Elementwise::run_into(const Tensor& destination, Inputs arguments) const {
  const Map map{declared.name, &function(), types_for(declared, arguments), &destination};
  if (category_of(map.types.result) > category_of(destination.dtype())) {
    fail(Fault::DType, map.name, "_: the result is ", map.types.result, " and cannot be stored in ",
         destination.dtype(), "; convert the tensor first, or do not work in place");
  }
  const Bits needed = needed_gradients(arguments);
  check_writable(map.name, destination, needed);
  const Bits kept = needed && is_float(map.types.result) ? map.keeps(needed).inputs : 0;
  Tensors safe;
  for (const Tensor& argument : arguments) {
    if (!broadcasts_to(argument.shape(), destination.shape())) {
      fail(Fault::Shape, map.name, "_: shape ", argument.shape(), " does not broadcast to ",
           destination.shape(), ", the shape of the tensor that is written");
    }
    // Copy what the write would spoil: before it is read, or before the derivative reads it.
    const bool spoiled = (kept >> safe.size() & 1) &&
                         argument.view().storage.get() == destination.view().storage.get();
    const bool overlaps = overlap_of(argument.view(), destination.view()) == Overlap::Partial;
    safe.push_back(spoiled || overlaps ? clone(argument) : argument);
  }
  if (needed && !is_float(map.types.result)) return copy_(destination, run(safe));
  record_write(destination, apply(map, safe));
  return destination;
}

}  // namespace tg::ops
