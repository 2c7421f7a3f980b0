// Elementwise ops as formulas. One declaration gives an op its kernel, its in-place form, its
// derivatives of every order and its place in an optimizer's update.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/program.h"
#include "core/tensor.h"

namespace tg::ops {

class Elementwise;
class Formula;

inline constexpr int kMaxArity = 4;

// A value in a formula, or a constant that is not yet in one.
struct Expr {
  Expr(double constant = 0) : constant(constant) {}
  Expr(Formula* formula, int term) : formula(formula), term(term) {}
  bool is_zero() const { return !formula && constant == 0; }

  Formula* formula = nullptr;
  int term = 0;
  double constant = 0;
};
using Exprs = SmallVector<Expr, kMaxArity + 2>;

class Formula {
 public:
  // A call of `op` on earlier terms. Without an op: input `arguments[0]`, or a constant if that is
  // -1.
  struct Term {
    const Elementwise* op;
    double constant;
    int arguments[kMaxArity];
  };

  Expr input() { return add({nullptr, 0, {inputs_++}}); }
  // Puts a constant into this formula; returns other values as they are.
  Expr adopt(Expr value) { return value.formula ? value : add({nullptr, value.constant, {-1}}); }
  Expr call(const Elementwise& op, List<Expr> arguments);

  std::span<const Term> terms() const { return {terms_.data(), terms_.size()}; }
  int inputs() const { return inputs_; }

  struct Result {
    int term;
    int overwrites;  // The input whose memory it replaces, or -1.
  };
  Program compile(List<Result> results) const;

 private:
  Expr add(Term term) {
    terms_.push_back(term);
    return {this, int(terms_.size()) - 1};
  }

  SmallVector<Term, 32> terms_;
  int inputs_ = 0;
};

// A formula with one result, compiled, and differentiated on demand.
class Function {
 public:
  Function(const char* name, Formula formula, int result);

  struct Derivative {
    std::unique_ptr<Function> function;  // Null if the gradient passes through unchanged.
    // Its inputs after the first, which is the incoming gradient: ours by number, or kOutput.
    std::vector<int> sources;
    uint64_t kept_inputs = 0;
    bool keeps_output = false;
  };
  static constexpr int kOutput = -1;
  const Derivative& derivative(int input) const {
    return derivatives_[input] ? *derivatives_[input] : differentiate(input);
  }

  const char* const name;
  const Program program;

 private:
  const Derivative& differentiate(int input) const;

  Formula formula_;
  int result_;
  mutable std::vector<std::unique_ptr<Derivative>> derivatives_;
};

// How an op's dtype follows from the promoted dtype of its arguments.
enum class Typing {
  Any,         // The same.
  Numeric,     // The same; not bool.
  Float,       // Integers become floats.
  Integer,     // The same; not floats.
  Comparison,  // Bool, computed in the promoted type.
  FloatTest,   // Bool, computed in floats.
};

// Where Python finds an op.
enum class Exposure {
  Public,      // As tg.name, Tensor.name and Tensor.name_.
  Functional,  // Only in the native module, for nn.functional.
  Internal,    // Nowhere, or behind a hand-written binding.
};

class Elementwise {
 public:
  struct Declaration {
    const char* name;
    const char* parameters;  // As in Python.
    Typing typing;
    const char* doc = "";
    Exposure exposure = Exposure::Public;
  };

  // `body` is an Opcode, or a function of the arguments.
  // `derivative(g, arguments..., y)` gives the gradient of each argument from the gradient g of the
  // result y. Asking for one that it leaves out raises. Without it, the body is differentiated.
  template <class Body, class Derivative = std::nullptr_t>
  Elementwise(Declaration declaration, Body body, Derivative derivative = nullptr)
      : declared(declaration) {
    if constexpr (std::is_same_v<Body, Opcode>) {
      opcode = body;
      arity = arity_of(body);
    } else {
      arity = count_parameters<Body>();
      this->body = [body](const Expr* values) { return Expr(spread(body, values)); };
    }
    if constexpr (!std::is_null_pointer_v<Derivative>) {
      this->derivative = [derivative](const Expr* values) {
        return Exprs{spread(derivative, values)};
      };
    }
    all().push_back(this);
  }

  static std::vector<const Elementwise*>& all();

  // On Exprs this extends their formula; on tensors it computes. Numbers go with either.
  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    if constexpr ((std::is_same_v<Arguments, Expr> || ...)) {
      return trace({Expr(arguments)...});
    } else {
      return run({Operand(arguments)...});
    }
  }
  Expr trace(List<Expr> arguments) const;
  Tensor run(Inputs arguments) const;
  // Writes the result over the first argument, and returns that.
  Tensor run_in_place(Inputs arguments) const { return run_into(arguments[0], arguments); }
  Tensor run_into(const Tensor& destination, Inputs arguments) const;

  const Function& function() const { return function_ ? *function_ : compile(); }

  const Declaration declared;
  int arity;
  Opcode opcode = Opcode::Copy;
  std::function<Expr(const Expr*)> body;
  std::function<Exprs(const Expr*)> derivative;

 private:
  template <class Callable, class... Given>
  static constexpr int count_parameters() {
    if constexpr (std::is_invocable_v<Callable, Given...>) {
      return sizeof...(Given);
    } else {
      return count_parameters<Callable, Given..., Expr>();
    }
  }

  template <class Callable>
  static auto spread(const Callable& callable, const Expr* values) {
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return callable(values[I]...);
    }(std::make_integer_sequence<int, count_parameters<Callable>()>());
  }

  const Function& compile() const;

  mutable std::unique_ptr<Function> function_;
};

// An elementwise op with its arguments, which the caller may run, run in place or trace.
struct Call {
  const Elementwise& op;
  Tensors arguments;

  bool looks_contiguous = false;  // Whatever the layout of the arguments.

  Tensor run() const;
};

}  // namespace tg::ops
