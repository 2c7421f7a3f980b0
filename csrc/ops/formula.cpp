#include "ops/formula.h"

#include "core/program_builder.h"
#include "ops/elementwise.h"

namespace tg::ops {
namespace {

using Value = ProgramBuilder::Value;

// Expands every call down to opcodes. Returns the value of each term.
std::vector<Value> lower(const Formula& formula, const Value* inputs, ProgramBuilder& builder) {
  std::vector<Value> values;
  for (const Formula::Term& term : formula.terms()) {
    if (!term.op) {
      const int input = term.arguments[0];
      values.push_back(input < 0 ? builder.constant(term.constant) : inputs[input]);
      continue;
    }
    Value arguments[kMaxArity] = {};
    for (int i = 0; i < term.op->arity; ++i) arguments[i] = values[term.arguments[i]];
    if (!term.op->body) {
      values.push_back(builder.step(term.op->opcode, {arguments[0], arguments[1], arguments[2]}));
      continue;
    }
    Formula inner;
    Expr parameters[kMaxArity];
    for (int i = 0; i < term.op->arity; ++i) parameters[i] = inner.input();
    const int result = inner.adopt(term.op->body(parameters)).term;
    values.push_back(lower(inner, arguments, builder)[result]);
  }
  return values;
}

// The terms that `result` depends on, without looking behind the `given` one.
std::vector<bool> terms_behind(const Formula& formula, int result, int given) {
  std::vector<bool> used(result + 1);
  used[result] = true;
  for (int i = result; i >= 0; --i) {
    const Formula::Term& term = formula.terms()[i];
    if (!used[i] || !term.op || i == given) continue;
    for (int k = 0; k < term.op->arity; ++k) used[term.arguments[k]] = true;
  }
  return used;
}

// Backpropagation within a formula: appends the gradient of `input`, given that of `result`.
Expr append_gradient(Formula& formula, int result, int input, Expr incoming) {
  std::vector<bool> depends(result + 1);
  for (int i = 0; i <= result; ++i) {
    const Formula::Term& term = formula.terms()[i];
    depends[i] = !term.op && term.arguments[0] == input;
    for (int k = 0; term.op && k < term.op->arity; ++k) {
      depends[i] = depends[i] || depends[term.arguments[k]];
    }
  }
  std::vector<Expr> gradients(result + 1);
  gradients[result] = incoming;
  for (int i = result; i >= 0; --i) {
    const Formula::Term term = formula.terms()[i];
    if (!depends[i] || gradients[i].is_zero()) continue;
    if (!term.op) return gradients[i];
    if (!term.op->derivative) continue;  // A comparison.
    Exprs values{gradients[i]};
    for (int k = 0; k < term.op->arity; ++k) values.emplace_back(&formula, term.arguments[k]);
    values.emplace_back(&formula, i);
    const Exprs parts = term.op->derivative(values.data());
    for (int k = 0; k < term.op->arity; ++k) {
      if (!depends[term.arguments[k]]) continue;
      if (size_t(k) >= parts.size()) {
        fail(Fault::Runtime, term.op->declared.name, " has no derivative for its argument ", k + 1,
             "; pass a number there, or detach() it");
      }
      Expr& total = gradients[term.arguments[k]];
      if (!parts[k].is_zero()) total = total.is_zero() ? parts[k] : total + parts[k];
    }
  }
  return 0;
}

}  // namespace

Expr Formula::call(const Elementwise& op, List<Expr> arguments) {
  Expr adopted[kMaxArity];
  for (int i = 0; i < op.arity; ++i) adopted[i] = adopt(arguments[i]);
  if (op.body && !op.derivative) return adopt(op.body(adopted));
  Term term{&op, 0, {}};
  for (int i = 0; i < op.arity; ++i) term.arguments[i] = adopted[i].term;
  return add(term);
}

Program Formula::compile(List<Result> results) const {
  ProgramBuilder builder;
  std::vector<Value> inputs(inputs_);
  for (Value& input : inputs) input = builder.input();
  const std::vector<Value> values = lower(*this, inputs.data(), builder);
  for (const Result& result : results) {
    builder.output(values[result.term], result.overwrites < 0
                                            ? std::vector<Value>()
                                            : std::vector{inputs[result.overwrites]});
  }
  builder.contract_products();
  return builder.finish();
}

Function::Function(const char* name, Formula formula, int result)
    : name(name),
      program(formula.compile({{result, -1}})),
      formula_(std::move(formula)),
      result_(result),
      derivatives_(formula_.inputs()) {}

const Function::Derivative& Function::differentiate(int input) const {
  Formula full = formula_;
  const Expr incoming = full.input();
  const int gradient = full.adopt(append_gradient(full, result_, input, incoming)).term;
  auto derivative = std::make_unique<Derivative>();
  if (gradient != incoming.term) {
    // Copy out the terms that the gradient uses. Our own result is read, not computed again.
    const int output = formula_.terms()[result_].op ? result_ : -1;
    const std::vector<bool> used = terms_behind(full, gradient, output);
    Formula compact;
    std::vector<Expr> copies(full.terms().size());
    copies[incoming.term] = compact.input();
    for (int i = 0; i <= gradient; ++i) {
      const Formula::Term& term = full.terms()[i];
      if (!used[i] || i == incoming.term) continue;
      if (i == output) {
        copies[i] = compact.input();
        derivative->sources.push_back(kOutput);
        derivative->keeps_output = true;
      } else if (term.op) {
        Exprs arguments;
        for (int k = 0; k < term.op->arity; ++k) arguments.push_back(copies[term.arguments[k]]);
        copies[i] = compact.call(*term.op, arguments);
      } else if (term.arguments[0] < 0) {
        copies[i] = compact.adopt(term.constant);
      } else {
        copies[i] = compact.input();
        derivative->sources.push_back(term.arguments[0]);
        derivative->kept_inputs |= uint64_t{1} << term.arguments[0];
      }
    }
    derivative->function = std::make_unique<Function>(name, compact, copies[gradient].term);
  }
  return *(derivatives_[input] = std::move(derivative));
}

std::vector<const Elementwise*>& Elementwise::all() {
  static std::vector<const Elementwise*> ops;
  return ops;
}

Expr Elementwise::trace(List<Expr> arguments) const {
  const Expr& anchor = *std::ranges::find_if(arguments, &Expr::formula);
  return anchor.formula->call(*this, arguments);
}

const Function& Elementwise::compile() const {
  Formula formula;
  Expr parameters[kMaxArity];
  for (int i = 0; i < arity; ++i) parameters[i] = formula.input();
  const int result = formula.call(*this, parameters).term;
  return *(function_ = std::make_unique<Function>(declared.name, formula, result));
}

}  // namespace tg::ops
