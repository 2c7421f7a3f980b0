#include "bindings/function.h"

#include <structmember.h>

#include <map>

#include "bindings/autocast.h"

namespace tg::python {
namespace {

struct Parameter {
  std::string name;
  py::object key, numpy_key, default_value;
};

struct Binding {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<std::string> types;
  size_t positional = 0;  // How many may be given by position.
  bool is_variadic = false, is_op = false;
  Invoker invoker;
  Precision precision = precision_of(name);
};

struct FunctionObject {
  PyObject ob_base;
  vectorcallfunc vectorcall;
  const Binding* binding;  // Lives as long as the process.
  PyObject* attributes;
};

constexpr size_t kMaxParameters = 16;

PyTypeObject* function_type;
py::handle native_module, functions_by_name, public_names, aliases;

size_t keyword_position(const Binding& binding, py::handle key) {
  for (const bool by_identity : {true, false}) {
    for (size_t i = 0; i < binding.parameters.size(); ++i) {
      const Parameter& parameter = binding.parameters[i];
      if (by_identity ? key.is(parameter.key) || key.is(parameter.numpy_key)
                      : key.equal(parameter.key) || key.equal(parameter.numpy_key)) {
        return i;
      }
    }
  }
  fail(Fault::Type, binding.name, "() got an unexpected keyword argument '",
       std::string(py::str(key)), "'");
}

PyObject* call(PyObject* self, PyObject* const* given, size_t flagged_count, PyObject* keywords) {
  return guarded([&] {
    const Binding& binding = *reinterpret_cast<FunctionObject*>(self)->binding;
    const size_t count = PyVectorcall_NARGS(flagged_count), total = binding.parameters.size();
    PyObject* values[kMaxParameters];
    for (size_t i = 0; i < total; ++i)
      values[i] = i < std::min(count, binding.positional) ? given[i] : nullptr;
    py::object rest;
    if (count > binding.positional) {
      if (!binding.is_variadic) {
        fail(Fault::Type, binding.name, "() takes at most ", binding.positional,
             " positional arguments, got ", count);
      }
      const size_t first = binding.positional - 1;
      rest = checked(PyTuple_New(Py_ssize_t(count - first)));
      for (size_t i = first; i < count; ++i)
        PyTuple_SET_ITEM(rest.ptr(), i - first, Py_NewRef(given[i]));
      values[first] = rest.ptr();
    }
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); ++k) {
      const size_t i = keyword_position(binding, PyTuple_GET_ITEM(keywords, k));
      if (values[i])
        fail(Fault::Type, binding.name, "() got two values for '", binding.parameters[i].name, "'");
      values[i] = given[count + k];
    }
    for (size_t i = std::min(count, binding.positional); i < total; ++i) {
      if (!values[i] && !(values[i] = binding.parameters[i].default_value.ptr())) {
        fail(Fault::Type, binding.name, "() is missing the argument '", binding.parameters[i].name,
             "'");
      }
    }
    std::vector<py::object> converted;
    if (binding.precision != Precision::AsGiven && autocast::is_used) [[unlikely]] {
      // Those that must be named are options, such as addmm's alpha.
      for (PyObject*& value : std::span(values, binding.positional)) {
        if (is_tensor(value))
          value = converted.emplace_back(to_object(autocasted(binding.precision, tensor_of(value))))
                      .ptr();
      }
    }
    Arguments arguments{values};
    try {
      return binding.invoker(arguments);
    } catch (const Error& error) {
      // Name the op that was called, not one from which it is built.
      if (!binding.is_op) throw;
      std::string_view message = error.what();
      const size_t colon = message.find(": ");
      if (colon < message.find(' ')) message.remove_prefix(colon + 2);
      fail(error.fault, binding.name, ": ", message);
    } catch (const WrongType& wrong) {
      const size_t i = arguments.taken - 1;
      fail(Fault::Type, binding.name, "(): '", binding.parameters[i].name, "' must be ",
           binding.types[i], ", not ", wrong.found);
    }
  });
}

py::object interned(const std::string& text) {
  return checked(PyUnicode_InternFromString(text.c_str()));
}

py::object default_value(const std::string& text) {
  static auto& known = *new std::map<std::string, py::object>;
  py::object& value = known[text];
  if (!value) value = checked(PyRun_String(text.c_str(), Py_eval_input, py::dict().ptr(), nullptr));
  return value;
}

// Fills in the parameters, and returns them as a stub writes them.
py::list parse_parameters(std::string_view text, Binding& binding) {
  py::list annotated;
  bool keyword_only = false;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find(", "));
    text.remove_prefix(std::min(word.size() + 2, text.size()));
    const bool starred = word[0] == '*';
    if (word == "*") {
      keyword_only = true;
      annotated.append(py::make_tuple("*", "", ""));
      continue;
    }
    const size_t equals = std::min(word.find('='), word.size());
    const std::string name(word.substr(starred, equals - starred)),
        initial(word.substr(std::min(equals + 1, word.size())));
    annotated.append(py::make_tuple(word.substr(0, equals),
                                    binding.types.at(binding.parameters.size()), initial));
    binding.parameters.push_back({name, interned(name),
                                  interned(name == "dim"       ? "axis"
                                           : name == "keepdim" ? "keepdims"
                                                               : name),
                                  starred           ? py::tuple()
                                  : initial.empty() ? py::object()
                                                    : default_value(initial)});
    binding.positional += !keyword_only;
    binding.is_variadic |= starred;
    keyword_only |= starred;
  }
  if (binding.parameters.size() + 1 != binding.types.size() ||
      binding.parameters.size() > kMaxParameters) {
    fail(Fault::Runtime, binding.name, ": the binding's parameters do not match its function");
  }
  return annotated;
}

void place(const std::string& name, py::handle function, int placement) {
  const py::object key = interned(name);  // So that `tg.name` is found by identity.
  if (placement & (kFunction | kPrivate)) py::setattr(native_module, key, function);
  if (placement & kFunction) public_names.attr("append")(key);
  if (placement & kMethod) py::setattr(reinterpret_cast<PyObject*>(tensor_type), key, function);
  if (placement) py::reinterpret_borrow<py::dict>(functions_by_name)[key] = function;
}

}  // namespace

void start_functions(py::module_& module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(FunctionObject, vectorcall), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(FunctionObject, attributes), READONLY, nullptr},
      {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr}, {}};
  static PyMethodDef methods[] = {
      {"__reduce__",
       [](PyObject* self, PyObject*) { return PyObject_GetAttrString(self, "__qualname__"); },
       METH_NOARGS, nullptr},
      {}};
  const descrgetfunc bind = [](PyObject* self, PyObject* instance, PyObject*) {
    return instance ? PyMethod_New(self, instance) : Py_NewRef(self);
  };
  const reprfunc repr = [](PyObject* self) {
    return PyUnicode_FromFormat("<function tinygrad_like.%s>",
                                reinterpret_cast<FunctionObject*>(self)->binding->name.c_str());
  };
  PyType_Slot slots[] = {{Py_tp_call, (void*)PyVectorcall_Call},
                         {Py_tp_descr_get, (void*)bind},
                         {Py_tp_repr, (void*)repr},
                         {Py_tp_members, members},
                         {Py_tp_getset, properties},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec{"tinygrad_like._C.NativeFunction", sizeof(FunctionObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR |
                       Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots};
  function_type = reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
  native_module = module;
  functions_by_name = py::dict().release();
  aliases = py::dict().release();
  module.attr("__all__") = public_names = py::list().release();
  module.def(
      "ops", [] { return py::list(py::reinterpret_borrow<py::dict>(functions_by_name)); },
      "The names of all native tensor functions and methods.");
  module.def(
      "aliases", [] { return aliases.attr("copy")(); }, "The op that each alias stands for.");
}

py::object define(const Declaration& declaration, std::vector<std::string> types, Invoker invoker) {
  auto* binding =
      new Binding{declaration.name,  {}, std::move(types), 0, false, declaration.placement != 0,
                  std::move(invoker)};
  const py::list parameters = parse_parameters(declaration.parameters, *binding);
  const py::object function = checked(PyType_GenericAlloc(function_type, 0));
  auto& object = *reinterpret_cast<FunctionObject*>(function.ptr());
  object.vectorcall = call;
  object.binding = binding;
  function.attr("__name__") = declaration.name;
  function.attr("__qualname__") =
      (declaration.placement == kMethod ? "Tensor." : "") + declaration.name;
  function.attr("__doc__") = declaration.doc;
  function.attr("__text_signature__") = "(" + declaration.parameters + ")";
  function.attr("_declared") =
      py::make_tuple(parameters, binding->types.back(), declaration.placement);
  place(declaration.name, function.inc_ref(), declaration.placement);
  return function;
}

void alias(const char* name, const char* original) {
  for (const std::string suffix : {"", "_"}) {
    if (!functions_by_name.contains(original + suffix)) continue;
    const py::object function = functions_by_name[py::str(original + suffix)];
    place(name + suffix, function, function.attr("_declared")[py::int_(2)].cast<int>());
    aliases[py::str(name + suffix)] = original + suffix;
  }
}

}  // namespace tg::python
