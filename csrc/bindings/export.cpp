// What tg.onnx stands on: Python hears of each instruction, and of each value that is read.
#include <pybind11/stl.h>

#include <algorithm>
#include <cstring>

#include "bindings/bind.h"
#include "bindings/function.h"
#include "core/describe.h"
#include "core/submit.h"

namespace tg::python {
namespace {

// A storage, as Python holds it.
struct Memory {
  Ref<Storage> storage;

  // Unlike `host_data`, this is not a read that an observer hears of.
  char* data(bool for_writing) const {
    if (deferrer) deferrer->synchronize(*storage, for_writing);
    give_memory(*storage);
    return storage->data;
  }
};

// None, a number, or (memory, dtype, shape, strides, offset).
py::object to_place(const View* view) {
  if (!view) return py::none();
  if (view->is_number())
    return is_float(view->dtype) ? py::cast(view->real) : py::cast(view->integer);
  if (!view->storage->backend->capabilities.has_host_memory) {
    fail(Fault::Runtime, "onnx.export: a tensor is on ", view->storage->backend->device(),
         "; call .cpu() on the model and its inputs first");
  }
  return py::make_tuple(Memory{view->storage}, name_of(view->dtype), to_tuple(view->shape),
                        to_tuple(view->strides), view->offset);
}

py::list to_places(Views views) {
  py::list places;
  for (const View* view : views) places.append(to_place(view));
  return places;
}

// (constants by slot, steps as (opcode, result, arguments)).
py::object to_description(const Program& program) {
  py::dict constants;
  for (size_t i = 0; i < program.constants.size(); ++i)
    constants[py::int_(program.first_constant() + i)] = program.constants[i];
  py::list steps;
  for (const Program::Step& step : program.steps) {
    const std::vector<int> arguments(step.arguments, step.arguments + arity_of(step.opcode));
    steps.append(py::make_tuple(name_of(step.opcode), step.result, arguments));
  }
  return py::make_tuple(constants, steps);
}

py::dict to_attributes(const Kernel& kernel) {
  py::dict attributes;
  if (const Program* program = program_of(kernel)) attributes["program"] = to_description(*program);
  // `names` is the text of a TG_ATTRIBUTES, such as "groups, window.size".
  const auto add_all = [&](std::string_view names, const auto&... values) {
    const auto add = [&]<class Value>(const Value& value) {
      const std::string_view path = names.substr(0, names.find(','));
      names.remove_prefix(std::min(path.size() + 1, names.size()));
      const py::str name(path.substr(path.find_last_of(" .") + 1));
      if constexpr (std::is_enum_v<Value>) {
        attributes[name] = name_of(value);
      } else {
        attributes[name] = value;
      }
    };
    (add(values), ...);
  };
  TG_ASK(kernel, tell(add_all), void());
  return attributes;
}

// Only one observes at a time, as reads are heard from all threads.
class ExportObserver final : public Observer, Deferrer {
 public:
  ExportObserver(py::handle on_instruction, py::handle on_read, py::handle knows)
      : on_instruction_(on_instruction), on_read_(on_read), knows_(knows), scope_(this) {
    if (current_) fail(Fault::Runtime, "onnx.export: another export is running");
    current_ = this;
    before_reading = [](Storage& storage) {
      // Another thread's observer may end during the call.
      const auto on_read = borrow(current_->on_read_);
      on_read(reinterpret_cast<uintptr_t>(&storage), is_checking);
    };
    can_export = [](const Kernel& kernel) {
      return current_->knows_(name_of(kernel)).cast<bool>();
    };
  }
  ~ExportObserver() {
    if (deferrer == this) deferrer = jit_;
    current_ = nullptr;
    before_reading = nullptr;
    can_export = nullptr;
  }

  void see(const Instruction& instruction) override {
    if (scope_.outer) scope_.outer->see(instruction);
    const py::bool_ skips =
        on_instruction_(name_of(instruction.kernel), to_attributes(instruction.kernel),
                        to_places(instruction.inputs), to_places(instruction.outputs));
    if (skips && deferrer != this && std::ranges::any_of(instruction.outputs, std::identity()))
      jit_ = std::exchange(deferrer, static_cast<Deferrer*>(this));
  }

 private:
  // To skip an instruction, the observer takes the jit's place until `submit` hands it over.
  bool defer(const Instruction&) override {
    deferrer = jit_;
    return true;
  }
  void synchronize(const Storage& storage, bool for_writing) override {
    if (jit_) jit_->synchronize(storage, for_writing);
  }

  Deferrer* jit_ = nullptr;
  static inline ExportObserver* current_ = nullptr;
  py::handle on_instruction_, on_read_, knows_;
  ObserverScope scope_;
};

}  // namespace

void bind_export(py::module_& module) {
  py::class_<Memory>(module, "Memory", "The storage behind some tensors.")
      .def_property_readonly(
          "identity",
          [](const Memory& self) { return reinterpret_cast<uintptr_t>(self.storage.get()); })
      .def_property_readonly("size", [](const Memory& self) { return self.storage->bytes; })
      .def_property_readonly("version", [](const Memory& self) { return self.storage->version; })
      .def_property_readonly("born", [](const Memory& self) { return self.storage->born; })
      .def_property_readonly("is_exported",
                             [](const Memory& self) { return self.storage->exported; })
      .def_property_readonly(
          "is_blank",
          [](const Memory& self) { return !self.storage->data && !self.storage->version; })
      .def("read",
           [](const Memory& self) { return py::bytes(self.data(false), self.storage->bytes); })
      .def(
          "restore",
          [](const Memory& self, std::string_view bytes, uint64_t version) {
            if (int64_t(bytes.size()) != self.storage->bytes || self.storage->read_only)
              fail(Fault::Value, "restore: the bytes are not from this memory");
            std::memcpy(self.data(true), bytes.data(), bytes.size());
            self.storage->version = version;
          },
          py::arg("contents"), py::arg("version"));

  def_internal(
      module, "place_of", "input", [](const Tensor& x) { return to_place(&x.view()); },
      "A tensor's memory, dtype, shape, strides and offset, even if its layout is hidden.");
  def_internal(
      module, "next_epoch", "", [] { return int64_t(++epoch); },
      "A number that `born` reaches only for memory made after this call.");
  def_internal(
      module, "observe", "run, on_instruction, on_read, knows",
      [](py::handle run, py::handle on_instruction, py::handle on_read,
         py::handle knows) -> py::object {
        const ExportObserver exporting(on_instruction, on_read, knows);
        return run();
      },
      "Calls run(), and tells of each instruction before it runs and each memory before it is "
      "read. An instruction for which on_instruction returns True is skipped. A fused op "
      "decomposes unless knows(the name of its kernel).");
}

}  // namespace tg::python
