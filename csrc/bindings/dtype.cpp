// tg.dtype and tg.device.
#include <charconv>

#include "bindings/bind.h"
#include "bindings/function.h"

namespace tg::python {
namespace {

struct DTypeObject {
  DType dtype;
};
py::handle dtype_objects[kDTypeCount];

Device parse_device(std::string_view text) {
  const std::string_view type = text.substr(0, text.find(':'));
  Device device{type == "cuda" ? Device::Type::Cuda : Device::Type::Cpu};
  bool is_valid = type == "cpu" || type == "cuda";
  if (type != text) {
    const auto [end, error] =
        std::from_chars(text.begin() + type.size() + 1, text.end(), device.index);
    is_valid = is_valid && error == std::errc() && end == text.end() && device.index >= 0;
  }
  if (!is_valid)
    fail(Fault::Shape, "unknown device '", text, "'; expected 'cpu', 'cuda' or 'cuda:N'");
  return device;
}

Device make_device(py::handle type, py::handle index) {
  try {
    if (index.is_none()) return to_device(type);
    return parse_device(join(to_string(type), ":", to_integer(index)));
  } catch (const WrongType& wrong) {
    fail(Fault::Type, "device(): expected a name such as 'cpu' and an optional index, not ",
         wrong.found);
  }
}

}  // namespace

bool is_dtype(py::handle object) {
  return Py_IS_TYPE(object.ptr(), Py_TYPE(dtype_objects[0].ptr()));
}

DType to_dtype(py::handle object) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (object.is(dtype_objects[i])) return DType(i);
  }
  if (object.ptr() == reinterpret_cast<PyObject*>(&PyFloat_Type)) return DType::Float64;
  if (object.ptr() == reinterpret_cast<PyObject*>(&PyLong_Type)) return DType::Int64;
  if (object.ptr() == reinterpret_cast<PyObject*>(&PyBool_Type)) return DType::Bool;
  reject(object);
}

py::handle dtype_object(DType dtype) { return dtype_objects[int(dtype)]; }

Device to_device(py::handle object) {
  if (PyUnicode_Check(object.ptr())) return parse_device(to_string(object));
  if (PyLong_CheckExact(object.ptr())) return parse_device(join("cuda:", to_integer(object)));
  if (!py::isinstance<Device>(object)) reject(object);
  return object.cast<Device>();
}

void bind_dtypes_and_devices(py::module_& module) {
  py::class_<DTypeObject>(module, "dtype", "The type of a tensor's elements.", py::is_final())
      .def_property_readonly(
          "name", [](DTypeObject self) { return name_of(self.dtype); },
          "Its name, such as 'float32'.")
      .def_property_readonly(
          "itemsize", [](DTypeObject self) { return size_of(self.dtype); },
          "The bytes of one element.")
      .def_property_readonly(
          "is_floating_point", [](DTypeObject self) { return is_float(self.dtype); },
          "Whether it holds floats.")
      .def_property_readonly(
          "is_signed", [](DTypeObject self) { return is_signed(self.dtype); },
          "Whether it holds negative numbers.")
      .def("__repr__", [](DTypeObject self) { return join("tinygrad_like.", self.dtype); })
      .def("__reduce__", [](DTypeObject self) { return name_of(self.dtype); });
  for (int i = 0; i < kDTypeCount; ++i) {
    module.attr(name_of(DType(i))) = dtype_objects[i] = py::cast(DTypeObject{DType(i)}).release();
  }

  py::class_<Device>(module, "device",
                     "Where a tensor lives: 'cpu', or 'cuda' with an optional index.")
      .def(py::init(&make_device), py::arg("type"), py::arg("index") = py::none())
      .def_property_readonly("type", &Device::type_name, "'cpu' or 'cuda'.")
      .def_property_readonly(
          "index",
          [](Device self) -> py::object {
            if (self.index < 0) return py::none();
            return py::int_(self.index);
          },
          "The GPU's number, or None.")
      .def(
          "__eq__", [](Device self, Device other) { return self == other; }, py::is_operator())
      .def("__hash__", [](Device self) { return 2 * self.index + int(self.type); })
      .def("__str__", [](Device self) { return to_text(self); })
      .def("__repr__",
           [](Device self) {
             return join("device(type='", self.type_name(), "'",
                         self.index < 0 ? "" : join(", index=", self.index), ")");
           })
      .def("__reduce__", [](Device self) {
        return py::make_tuple(py::type::of<Device>(), py::make_tuple(to_text(self)));
      });

  module.def(
      "get_default_dtype", [] { return dtype_object(default_float); },
      "The dtype that Python floats get.");
  module.def(
      "set_default_dtype",
      [](DTypeObject given) {
        if (!is_float(given.dtype))
          fail(Fault::DType, "set_default_dtype: needs a float dtype, got ", given.dtype);
        default_float = given.dtype;
      },
      py::arg("d"), "Sets the dtype that Python floats get.");
  module.def(
      "promote_types",
      [](DTypeObject a, DTypeObject b) { return dtype_object(promote(a.dtype, b.dtype)); },
      py::arg("type1"), py::arg("type2"), "The smallest dtype that holds both.");
}

}  // namespace tg::python
