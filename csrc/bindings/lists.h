// Python numbers and nested lists of them, to tensors and back.
#pragma once

#include <optional>

#include "bindings/tensor_object.h"

namespace tg::python {

struct ListContents {
  Tensor numbers;  // Null if the lists hold anything else.
  bool holds_tensors;
};
ListContents read_lists(py::handle data, std::optional<DType> dtype);

// Nested lists, or a number for a 0-d tensor.
py::object to_lists(const Tensor& tensor);
py::object to_number(const View& number);

}  // namespace tg::python
