// Handing memory over: DLPack, whole storages, and buffers that are lent for one call.
#include "autograd/variable.h"
#include "bindings/bind.h"
#include "bindings/function.h"
#include "bindings/numpy.h"
#include "core/submit.h"
#include "ops/copy.h"
#include "ops/copy_all.h"
#include "ops/views.h"
#include "ops/write.h"

namespace tg::python {
namespace {

// The layouts of DLPack's DLTensor, DLManagedTensor and DLManagedTensorVersioned.
struct DlTensor {
  void* data;
  int32_t device_type, device_index, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};
struct Unversioned {
  static constexpr const char *kName = "dltensor", *kUsedName = "used_dltensor";
  DlTensor tensor;
  void* context;
  void (*deleter)(Unversioned*);
};
struct Versioned {
  static constexpr const char *kName = "dltensor_versioned", *kUsedName = "used_dltensor_versioned";
  uint32_t major, minor;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  DlTensor tensor;
};
constexpr int32_t kCpu = 1;
constexpr uint64_t kReadOnly = 1, kCopied = 2;

// DLPack's DLDataTypeCode.
uint8_t type_code(DType dtype) {
  constexpr uint8_t kCodeOfKind[] = {6, 1, 0, 2, 5}, kBfloat = 4;
  return dtype == DType::BFloat16 ? kBfloat : kCodeOfKind[int(kind_of(dtype))];
}

template <class Managed>
py::object to_capsule(const Tensor& tensor, bool is_copy) {
  const View owner = detach(tensor).view();
  char* data = host_data(owner, true);
  owner.storage->exported = true;
  auto* managed = new Managed{};
  auto* view = new View(owner);
  managed->context = view;
  managed->tensor = {.data = data,
                     .device_type = kCpu,
                     .device_index = 0,
                     .ndim = view->ndim(),
                     .code = type_code(view->dtype),
                     .bits = uint8_t(8 * size_of(view->dtype)),
                     .lanes = 1,
                     .shape = view->shape.begin(),
                     .strides = view->strides.begin(),
                     .byte_offset = 0};
  if constexpr (std::is_same_v<Managed, Versioned>) {
    managed->major = 1;
    managed->flags = (view->storage->read_only ? kReadOnly : 0) | (is_copy ? kCopied : 0);
  }
  // The consumer may call this on any thread, even after Python has ended.
  managed->deleter = [](Managed* self) {
    if (!Py_IsInitialized()) return;
    const py::gil_scoped_acquire lock;
    delete static_cast<View*>(self->context);
    delete self;
  };
  return checked(PyCapsule_New(managed, Managed::kName, [](PyObject* capsule) {
    if (!PyCapsule_IsValid(capsule, Managed::kName)) return;  // A consumer has taken it over.
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
    unused->deleter(unused);
  }));
}

[[noreturn]] void refuse(const std::string& reason) {
  throw py::buffer_error("from_dlpack: " + reason);
}

DType dtype_from(const DlTensor& given) {
  for (const DTypeTraits& row : kDTypes) {
    if (given.lanes == 1 && type_code(row.dtype) == given.code && 8 * row.size == given.bits)
      return row.dtype;
  }
  refuse(join("no dtype matches its ", int(given.bits), "-bit elements of kind ", int(given.code),
              "; convert them to float32 or int64 first"));
}

template <class Managed>
Tensor from_capsule(py::handle capsule, bool copy) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  // The old kind cannot say whether writing is allowed, and JAX's arrays must never change.
  bool read_only = true;
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != 1) refuse(join("DLPack version ", managed->major, " is not supported"));
    read_only = managed->flags & kReadOnly;
  }
  const DlTensor& given = managed->tensor;
  if (given.device_type != kCpu) refuse("only CPU memory can be shared; move it there first");
  View view{{}, {}, dtype_from(given), {}, {}};
  for (int axis = 0; axis < given.ndim; ++axis) view.shape.push_back(given.shape[axis]);
  view.strides = contiguous_strides(view.shape);
  if (given.strides) std::copy_n(given.strides, given.ndim, view.strides.begin());
  if (checked_numel(view.shape) == 0) return Tensor::empty(view.shape, view.dtype);
  char* data = static_cast<char*>(given.data) + given.byte_offset;
  const DType dtype = view.dtype;
  const Dims shape = view.shape;
  const bool is_aligned = reinterpret_cast<uintptr_t>(data) % size_of(dtype) == 0;
  if (!is_aligned) {
    if (!copy) refuse("the memory is not aligned, so it cannot be shared; pass copy=True");
    // Kernels may read it only as bytes.
    for (int64_t& stride : view.strides) stride *= size_of(dtype);
    view.shape.push_back(size_of(dtype));
    view.strides.push_back(1);
    view.dtype = DType::UInt8;
  }
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  const Tensor shared = on_foreign_memory(view, data, read_only, managed, [](void* owner) {
    auto* self = static_cast<Managed*>(owner);
    if (self->deleter) self->deleter(self);
  });
  if (is_aligned) return copy ? ops::clone(shared) : shared;
  return ops::reshape_result(ops::reinterpret(ops::contiguous_copy(shared, DType::UInt8), dtype),
                             shape);
}

Tensor from_dlpack_capsule(py::handle capsule, bool copy) {
  if (PyCapsule_IsValid(capsule.ptr(), Versioned::kName))
    return from_capsule<Versioned>(capsule, copy);
  if (PyCapsule_IsValid(capsule.ptr(), Unversioned::kName))
    return from_capsule<Unversioned>(capsule, copy);
  fail(Fault::Type, "from_dlpack: needs an array with __dlpack__ or an unused DLPack capsule, got ",
       type_name(capsule));
}

Tensor storage_bytes(const Tensor& x) {
  const Ref<Storage> storage = detach(x).view().storage;
  return detach(Tensor(View{storage, {0}, DType::UInt8, {storage->bytes}, {1}}));
}

Tensor on_storage_of(const Tensor& x, const Tensor& other) {
  View view = detach(x).view();
  const Ref<Storage> storage = detach(other).view().storage;
  if (storage->bytes != view.storage->bytes)
    fail(Fault::Value, "on_storage_of: the storages differ in size");
  view.storage = storage;
  return detach(Tensor(view));
}

Tensor copy_into_storage(const Tensor& x, const Tensor& other, int64_t offset,
                         const Dims& strides) {
  View place = detach(x).view();
  place.storage = detach(other).view().storage;
  place.offset = offset;
  place.strides = strides;
  // In double, where no reach can wrap around.
  double lowest = double(offset), highest = lowest;
  for (int axis = 0; axis < std::min(strides.size(), x.ndim()); ++axis)
    (strides[axis] < 0 ? lowest : highest) += double(x.size(axis) - 1) * double(strides[axis]);
  if (strides.size() != x.ndim() || x.numel() == 0 || lowest < 0 ||
      highest >= double(place.storage->bytes / size_of(x.dtype()))) {
    fail(Fault::Value, "copy_into_storage: the place is outside the storage");
  }
  // A repeated element is written once.
  const Tensor result = detach(Tensor(place));
  const Dims distinct = ops::without_repeats(result).shape();
  submit_copy(x.view().restrided(distinct, x.strides()), place.restrided(distinct, strides));
  return result;
}

py::object with_buffers(Inputs tensors, bool writable, py::handle function) {
  std::vector<View> views;
  py::list buffers;
  for (const Tensor& tensor : tensors) {
    reveal_layout(tensor);
    const View& view = views.emplace_back(tensor.view());
    if (!view.is_contiguous()) fail(Fault::Value, "with_buffers: a tensor is not contiguous");
    if (writable) ops::check_writable("with_buffers", tensor, false);
    buffers.append(py::memoryview::from_memory(host_data(view, writable),
                                               view.numel() * size_of(view.dtype), !writable));
  }
  for (const View& view : views) view.storage->version += writable;
  return function(*buffers);
}

}  // namespace

void bind_exchange(py::module_& module) {
  def_internal(
      module, "to_dlpack_capsule", "input, versioned, is_copy",
      [](const Tensor& x, bool versioned, bool is_copy) {
        return (versioned ? to_capsule<Versioned> : to_capsule<Unversioned>)(x, is_copy);
      },
      "A DLPack capsule on the tensor's memory.");
  def_internal(module, "from_dlpack_capsule", "capsule, copy", from_dlpack_capsule,
               "A tensor on a DLPack capsule's memory, or on a copy of it.");
  def_internal(
      module, "storage_id", "input",
      [](const Tensor& x) { return int64_t(detach(x).view().storage.get()); },
      "The same number for all tensors on one storage, as long as one of them lives.");
  def_internal(module, "storage_bytes", "input", storage_bytes,
               "The whole storage of which the tensor is a part, as a vector of uint8.");
  def_internal(module, "on_storage_of", "input, other", on_storage_of,
               "The elements of other's storage that lie where input's do in its own.");
  def_internal(module, "copy_into_storage", "input, other, offset, strides", copy_into_storage,
               "Writes input to this place in other's storage, and returns the tensor there.");
  def_internal(
      module, "is_read_only", "input", [](const Tensor& x) { return x.view().storage->read_only; },
      "Whether the tensor's memory is borrowed, and must not be written.");
  def_internal(module, "with_buffers", "tensors, writable, function", with_buffers,
               "Calls function with a memoryview of each tensor's bytes. It must not keep them.");
  def_internal(
      module, "peek", "input", [](const Tensor& x) { return Tensor(x.view()); },
      "The tensor's memory as it lies, even in a hidden layout. It must only be read.");
  def_internal(
      module, "count_writes", "input",
      [](const Tensor& x) { return int64_t(x.view().storage->current_version()); },
      "A number that grows with each write to the tensor's memory.");
  def_internal(
      module, "load_tensors", "destinations, sources",
      [](Inputs destinations, Inputs sources) {
        ops::copy_all_("load_state_dict", destinations, sources);
      },
      "Copies each source into its destination: all of them, or none.");
}

}  // namespace tg::python
