// Changes to Python dicts that can be taken back.
#pragma once

#include <ranges>

#include "bindings/errors.h"
#include "core/small_vector.h"
#include "jit/undo.h"

namespace tg::python {

class DictEdits final : public jit::Undo {
 public:
  // A null value stands for an absent key.
  void set(py::handle dict, py::handle key, py::handle old_value, py::handle value) {
    edits_.emplace_back(Edit{borrow(dict), borrow(key), borrow(old_value)});
    if (!assign(dict, key, value)) throw py::error_already_set();
  }
  bool empty() const { return edits_.empty(); }

  void run() noexcept override {
    const py::error_scope being_raised;
    for (const auto& [dict, key, old_value] : edits_ | std::views::reverse) {
      if (!assign(dict, key, old_value)) PyErr_Clear();
    }
  }

 private:
  struct Edit {
    py::object dict, key, old_value;
  };

  static bool assign(py::handle dict, py::handle key, py::handle value) {
    return (value ? PyObject_SetItem(dict.ptr(), key.ptr(), value.ptr())
                  : PyObject_DelItem(dict.ptr(), key.ptr())) == 0;
  }

  SmallVector<Edit, 32> edits_;
};

}  // namespace tg::python
