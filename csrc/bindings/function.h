// Binds C++ functions through vectorcall. One line gives an op its function, its method, NumPy's
// keywords, its signature for the stubs, and errors that name the argument.
#pragma once

#include <functional>
#include <vector>

#include "bindings/arguments.h"

namespace tg::python {

using Self = const Tensor&;

enum Placement {
  kFunction = 1,  // In the tinygrad_like namespace.
  kMethod = 2,    // On Tensor.
  kPrivate = 4,   // Only in the native module.
  kBoth = kFunction | kMethod,
};

using Invoker = std::function<PyObject*(Arguments&)>;

struct Declaration {
  std::string name;
  // As in Python, without annotations. "*shape" takes the remaining positional arguments, or one
  // sequence of them.
  std::string parameters;
  std::string doc;
  int placement = kBoth;
};

void start_functions(py::module_& module);
// `types` has an annotation for each parameter, then one for the result.
py::object define(const Declaration& declaration, std::vector<std::string> types, Invoker invoker);
void alias(const char* name, const char* original);

template <class Result, class... Parameters>
std::vector<std::string> annotations_of(Result (*)(Parameters...)) {
  std::vector<std::string> types;
  (Argument<std::decay_t<Parameters>>::annotate(types), ...);
  types.push_back(Returned<std::decay_t<Result>>::kType);
  return types;
}

template <class Result, class... Parameters>
Result call_with(Result (*function)(Parameters...), Arguments& arguments) {
  // Braces convert the arguments from left to right.
  return std::apply(function,
                    std::tuple<decltype(Argument<std::decay_t<Parameters>>::take(arguments))...>{
                        Argument<std::decay_t<Parameters>>::take(arguments)...});
}

template <class Result, class... Parameters>
py::object def_pointer(const Declaration& declaration, Result (*function)(Parameters...)) {
  return define(declaration, annotations_of(function), [function](Arguments& arguments) {
    if constexpr (std::is_void_v<Result>) {
      call_with(function, arguments);
      return Py_NewRef(Py_None);
    } else {
      return Returned<std::decay_t<Result>>::give(call_with(function, arguments));
    }
  });
}

// `function` is a function, or a lambda without captures.
template <class Function>
py::object def(const char* name, const std::string& parameters, Function function, const char* doc,
               int placement = kBoth) {
  return def_pointer({name, parameters, doc, placement}, +function);
}

// For what only the package's own Python calls.
template <class Function>
void def_internal(py::module_& module, const char* name, const char* parameters, Function function,
                  const char* doc) {
  module.attr(name) = def(name, parameters, function, doc, 0);
}

}  // namespace tg::python
