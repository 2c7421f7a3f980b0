#include "bindings/autocast.h"

#include "bindings/bind.h"
#include "bindings/function.h"
#include "ops/copy.h"
#include "ops/matmul.h"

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

Tensor autocast_matmul(const Tensor& a, const Tensor& b) {
  if (!autocast::is_used) return ops::matmul(a, b);
  return ops::matmul(autocasted(Precision::Half, a), autocasted(Precision::Half, b));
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
