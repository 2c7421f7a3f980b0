// What a tensor tells about itself, and its copies and conversions.
#include "autograd/variable.h"
#include "bindings/bind.h"
#include "bindings/function.h"
#include "bindings/lists.h"
#include "bindings/numpy.h"
#include "core/submit.h"
#include "ops/copy.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace tg::python {
namespace {

// The strides that users see.
const View& shown(Self x) {
  reveal_layout(x);
  return x.view();
}

py::object one_or_all(const char* op, Self x, const Dims& dims, std::optional<int64_t> axis,
                      py::object (*all)(const Dims&)) {
  return axis ? py::int_(dims[ops::real_axis(op, x, *axis)]) : all(dims);
}

// `target` is a device, a dtype or a tensor that has both.
Tensor move_and_convert(Self x, py::handle target, std::optional<DType> dtype,
                        bool /*non_blocking*/, bool copy) {
  if (is_tensor(target) || is_dtype(target) || PyType_Check(target.ptr())) {
    if (dtype) fail(Fault::Type, "to(): got two dtypes");
    if (is_tensor(target)) dtype = tensor_of(target).dtype();
  }
  Backend* backend = &(is_tensor(target) ? tensor_of(target) : x).backend();
  try {
    if (is_dtype(target) || PyType_Check(target.ptr())) {
      dtype = to_dtype(target);
    } else if (!target.is_none() && !is_tensor(target)) {
      backend = &backend_of(to_device(target));
    }
  } catch (const WrongType& wrong) {
    fail(Fault::Type, "to(): expected a device, a dtype or a tensor, not ", wrong.found);
  }
  const Tensor result = ops::to(ops::to(x, *backend), dtype);
  return copy && result.is(x) ? ops::clone(x) : result;
}

py::object shared_array(Self x, bool force) {
  if (requires_grad(x) && grad_enabled && !force) {
    fail(
        Fault::Runtime,
        "numpy: the tensor requires grad, and NumPy would cut its gradient; use .detach().numpy()");
  }
  return to_array(force ? ops::to(detach(x), cpu_backend()) : x);
}

template <DType kDType>
void def_conversion(const char* name) {
  def(
      name, "input", [](Self x) { return ops::to(x, kDType); },
      join("This tensor as ", kDType, ".").c_str(), kMethod);
}

}  // namespace

void bind_tensor_methods() {
  def(
      "size", "input, dim=None",
      [](Self x, std::optional<int64_t> axis) {
        return one_or_all("size", x, x.shape(), axis, to_size);
      },
      "The shape, or the size of one dim.", kMethod);
  def(
      "stride", "input, dim=None",
      [](Self x, std::optional<int64_t> axis) {
        return one_or_all("stride", x, shown(x).strides, axis, to_tuple);
      },
      "The step in memory along each dim, or along one, in elements.", kMethod);
  def("dim", "input", [](Self x) { return int64_t(x.ndim()); }, "The number of dims.", kMethod);
  def("numel", "input", [](Self x) { return x.numel(); }, "The number of elements.");
  def(
      "element_size", "input", [](Self x) { return size_of(x.dtype()); },
      "The bytes of one element.", kMethod);
  def(
      "storage_offset", "input", [](Self x) { return x.view().offset; },
      "Where the first element lies in its storage.", kMethod);
  def(
      "data_ptr", "input", [](Self x) { return int64_t(address_of(shown(x), true)); },
      "The address of the first element.", kMethod);
  def("is_contiguous", "input", looks_contiguous,
      "Whether the elements lie in memory in row-major order, without gaps.", kMethod);
  def(
      "is_floating_point", "input", [](Self x) { return is_float(x.dtype()); },
      "Whether the dtype is a float.");
  alias("ndimension", "dim");
  alias("nelement", "numel");

  def(
      "item", "input",
      [](Self x) {
        const View value = ops::item("item", x);
        return x.dtype() == DType::Bool ? py::bool_(value.integer) : to_number(value);
      },
      "The value of a tensor with one element, as a Python number.", kMethod);
  def("tolist", "input", to_lists, "The values as nested lists.", kMethod);
  def("numpy", "input, *, force=False", shared_array,
      "A NumPy array that shares this tensor's memory.", kMethod);

  def("to", "input, device=None, dtype=None, non_blocking=False, copy=False", move_and_convert,
      "This tensor on a device, as a dtype, or like another tensor. Copies only if it must.",
      kMethod);
  def(
      "cpu", "input", [](Self x) { return ops::to(x, cpu_backend()); }, "This tensor on the CPU.",
      kMethod);
  def(
      "cuda", "input, device=None, non_blocking=False",
      [](Self x, std::optional<Device> device, bool) {
        if (!device && x.backend().device().type == Device::Type::Cuda) return x;
        if (device && device->type != Device::Type::Cuda)
          fail(Fault::Value, "cuda: ", *device, " is not a GPU; use to()");
        return ops::to(x, backend_of({Device::Type::Cuda, device ? device->index : -1}));
      },
      "This tensor on a GPU.", kMethod);
  def(
      "pin_memory", "input", [](Self x) { return x; }, "A hint that cannot change a result.",
      kMethod);
  def(
      "type_as", "input, other",
      [](Self x, Self other) { return ops::to(ops::to(x, other.backend()), other.dtype()); },
      "This tensor with the device and dtype of other.", kMethod);
  def_conversion<DType::Bool>("bool");
  def_conversion<DType::UInt8>("byte");
  def_conversion<DType::Int8>("char");
  def_conversion<DType::Int16>("short");
  def_conversion<DType::Int32>("int");
  def_conversion<DType::Int64>("long");
  def_conversion<DType::Float16>("half");
  def_conversion<DType::BFloat16>("bfloat16");
  def_conversion<DType::Float32>("float");
  def_conversion<DType::Float64>("double");

  def("clone", "input", ops::clone, "A copy that stays in the graph.");
  def("contiguous", "input", ops::contiguous,
      "This tensor if it is contiguous, else a contiguous copy.", kMethod);
  def(
      "copy_", "input, src, non_blocking=False",
      [](Self x, const Operand& source, bool) { return ops::copy_(x, source); },
      "Writes src into this tensor, broadcast and converted.", kMethod);
  def("fill_", "input, value", ops::fill_, "Sets every element to value.", kMethod);
  def(
      "zero_", "input", [](Self x) { return ops::fill_(x, 0); }, "Sets every element to 0.",
      kMethod);
  def(
      "fill_diagonal_", "input, fill_value",
      [](Self x, const Operand& value) {
        if (x.ndim() != 2)
          fail(Fault::Shape, "fill_diagonal_: needs a matrix, got shape ", x.shape());
        ops::fill_(ops::diagonal(x, 0, 0, 1), value);
        return x;
      },
      "Sets the main diagonal of a matrix.", kMethod);
}

}  // namespace tg::python
