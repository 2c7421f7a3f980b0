// The ways in and out: NumPy arrays, and data of any kind.
#pragma once

#include <optional>

#include "bindings/tensor_object.h"

namespace tg::python {

// Neither imports NumPy.
bool is_numpy_array(py::handle object);
bool is_frame(py::handle object);  // Or a series, of pandas or Polars.
bool is_numpy_scalar(py::handle object);

// A new tensor with the values of a number, a nested list, an array or a tensor.
Tensor copy_of_data(py::handle data, std::optional<DType> dtype);
// The same, but tensors in `data` stay in their graphs.
Tensor converted_data(py::handle data, std::optional<DType> dtype, int depth = 0);

// A tensor on the array's memory. Raises, or gives null, if its dtype or byte order forbids that.
Tensor share_array(py::handle array, bool must_share);
// `view` has no storage yet. `release(owner)` is called when the last tensor has gone.
Tensor on_foreign_memory(View view, char* first, bool read_only, void* owner,
                         void (*release)(void*));
// An array on the tensor's memory.
py::object to_array(const Tensor& tensor);

}  // namespace tg::python
