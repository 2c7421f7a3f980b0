// What tg.func and tg.utils.checkpoint stand on.
#include <pybind11/stl.h>

#include "autograd/backward.h"
#include "autograd/gradient_math.h"
#include "autograd/variable.h"
#include "bindings/bind.h"
#include "bindings/function.h"
#include "ops/batching.h"
#include "ops/copy.h"
#include "ops/reduce.h"

namespace tg::python {
namespace {

const Level& to_level(py::handle object) {
  if (!py::isinstance<Level>(object)) reject(object);
  return object.cast<const Level&>();
}

// In the order of Level::Randomness.
constexpr std::array<std::string_view, 3> kRandomnessNames{"error", "same", "different"};

py::object new_level(int64_t size, std::string_view randomness) {
  const auto found = std::ranges::find(kRandomnessNames, randomness);
  if (found == kRandomnessNames.end()) {
    fail(Fault::Value, "vmap: randomness must be 'error', 'same' or 'different', got '", randomness,
         "'");
  }
  return py::cast(Level{++epoch, size, Level::Randomness(found - kRandomnessNames.begin())});
}

// No write to a result may reach the function's other tensors, since autograd would not see it.
Tensor take_result(const Tensor& x, py::handle given_level) {
  const Level& level = to_level(given_level);
  const Tensor result = ops::remove_batch(x, level);
  const bool is_own = is_batched(x.view()) && x.view().storage->born >= level.id &&
                      std::ranges::count(levels_of(x.view()), level);
  return is_own ? result : ops::contiguous_copy(result, x.dtype());
}

// A tensor with the same values, by which a transform can differentiate apart from all others.
Tensor fresh_input(const Tensor& x) {
  if (requires_grad(x) && grad_enabled) {
    reveal_layout(x);
    const Tensor same = gradient_math::identity(x);
    track_view(same, x);
    same->follows_base = false;
    return same;
  }
  const Tensor leaf = detach(x);
  set_requires_grad(leaf, true);
  return leaf;
}

}  // namespace

void bind_transforms(py::module_& module) {
  py::class_<Level>(module, "Level", "One call of vmap.")
      .def_readonly("number", &Level::id)
      .def_readonly("batch_size", &Level::size)
      .def_property_readonly(
          "randomness", [](const Level& self) { return kRandomnessNames[int(self.randomness)]; });

  def_internal(module, "new_level", "size, randomness", new_level, "The level of a new vmap.");
  def_internal(
      module, "enter_vmap", "level",
      [](py::handle level) { active_levels.push_back(to_level(level)); }, "Begins a vmap.");
  def_internal(
      module, "leave_vmap", "level",
      [](py::handle level) { std::erase(active_levels, to_level(level)); },
      "Ends a vmap, if it has begun.");
  def_internal(
      module, "batch_levels", "input",
      [](const Tensor& x) { return py::cast(levels_of(x.view())); },
      "The levels at which a tensor is batched, innermost first.");
  def_internal(
      module, "add_batch", "input, level, is_argument=False",
      [](const Tensor& x, py::handle level, bool is_argument) {
        return ops::add_batch(x, to_level(level), is_argument);
      },
      "A batched tensor whose samples are the slices along the first dim.");
  def_internal(
      module, "remove_batch", "input, level",
      [](const Tensor& x, py::handle level) { return ops::remove_batch(x, to_level(level)); },
      "The samples along a new first dim, on the same memory.");
  def_internal(module, "take_result", "input, level", take_result,
               "Like remove_batch, but it shares no memory with anything from outside the vmap.");
  def_internal(
      module, "all_true", "input", ops::all_true,
      "Whether every element is true, in every sample of every vmap. For checking arguments.");

  def_internal(module, "fresh_input", "input", fresh_input,
               "The same values, as a new start for derivatives.");
  def_internal(module, "depends_on_older", "outputs, inputs", depends_on_older,
               "Whether gradients could flow from the outputs to anything older than the inputs.");
  def_internal(
      module, "run_checkpointed", "run, again",
      [](py::handle run, py::handle again) {
        py::object result;
        run_checkpointed([&] { result = run(); }, [again = borrow(again)] { again(); });
        return result;
      },
      "Calls run() without keeping what backward() needs; that calls again() to get it back.");
}

}  // namespace tg::python
