#include "bindings/autocast.h"

#include "bindings/bind.h"
#include "bindings/function.h"
#include "ops/copy.h"

namespace tg::python {
namespace {

// Products gain from half floats. The LSTM is left out: its rounding would build up over the steps.
constexpr std::string_view kInHalf[] = {"matmul",
                                        "mm",
                                        "bmm",
                                        "mv",
                                        "dot",
                                        "addmm",
                                        "baddbmm",
                                        "einsum",
                                        "tensordot",
                                        "linear",
                                        "conv1d",
                                        "conv2d",
                                        "conv3d",
                                        "conv_transpose1d",
                                        "conv_transpose2d",
                                        "conv_transpose3d",
                                        "scaled_dot_product_attention"};
// These would lose too much in them. The losses that are written in Python follow the same rule.
constexpr std::string_view kInSingle[] = {"softmax",    "log_softmax",   "layer_norm", "rms_norm",
                                          "group_norm", "cross_entropy", "mse_loss"};

py::object as_object(std::optional<DType> dtype) {
  return dtype ? borrow(dtype_object(*dtype)) : py::none();
}

}  // namespace

Precision precision_of(std::string_view op) {
  if (std::ranges::count(kInHalf, op)) return Precision::Half;
  return std::ranges::count(kInSingle, op) ? Precision::Single : Precision::AsGiven;
}

Tensor autocasted(Precision precision, const Tensor& x) {
  if (!is_float(x.dtype()) || x.dtype() == DType::Float64) return x;
  const std::optional<DType> half = autocast::dtypes[int(x.backend().device().type)];
  if (!half) return x;
  return precision == Precision::Half ? ops::to_operand_type(x, *half) : ops::to(x, DType::Float32);
}

py::object autocasted(Precision precision, py::handle argument) {
  const auto one = [&](py::handle value) {
    return is_tensor(value) ? to_object(autocasted(precision, tensor_of(value))) : borrow(value);
  };
  // einsum's operands come as a tuple, which may hold one list of them.
  const auto is_list = [](py::handle x) { return PyList_Check(x.ptr()) || PyTuple_Check(x.ptr()); };
  if (!is_list(argument)) return one(argument);
  const py::list items(borrow(argument));
  if (items.size() == 1 && is_list(items[0]) && PyTuple_Check(argument.ptr()))
    return py::make_tuple(autocasted(precision, py::list(items[0])));
  if (std::none_of(items.begin(), items.end(), [](py::handle x) { return is_tensor(x); }))
    return borrow(argument);
  py::list converted;
  for (py::handle item : items) converted.append(one(item));
  return py::tuple(converted);
}

void bind_autocast(py::module_& module) {
  def_internal(
      module, "set_autocast", "device_type, dtype",
      [](Device device, std::optional<DType> dtype) {
        if (dtype && !is_half(*dtype))
          fail(Fault::DType, "autocast: needs float16 or bfloat16, got ", *dtype);
        autocast::is_used |= dtype.has_value();
        return as_object(std::exchange(autocast::dtypes[int(device.type)], dtype));
      },
      "Sets the half float of this thread's products on a type of device, or None; returns the one "
      "before.");
  def_internal(
      module, "get_autocast", "device_type",
      [](Device device) { return as_object(autocast::dtypes[int(device.type)]); },
      "What set_autocast set.");
}

}  // namespace tg::python
