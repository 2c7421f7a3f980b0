// Generators and random functions.
#include "ops/random.h"

#include "bindings/bind.h"
#include "bindings/function.h"
#include "core/submit.h"
#include "ops/copy.h"
#include "ops/elementwise.h"

namespace tg::python {
namespace {

using ops::Generator;

std::string with_options(const char* own) {
  return join(own, ", generator=None, ", Options::kParameters);
}

Tensor state_of(const Generator& generator) {
  Tensor state = Tensor::empty({sizeof generator}, DType::UInt8);
  std::memcpy(host_data(state.view()), &generator, sizeof generator);
  return state;
}

Generator& set_state(Generator& generator, const Tensor& state) {
  if (state.dtype() != DType::UInt8 || state.shape() != Dims{sizeof generator}) {
    fail(Fault::Shape, "set_state: expected what get_state() gave, got ", state.dtype(),
         " of shape ", state.shape());
  }
  std::memcpy(static_cast<void*>(&generator),
              host_data(ops::contiguous(ops::to(state, cpu_backend())).view()), sizeof generator);
  return generator;
}

Generator& reseed(Generator& generator, py::handle seed) {
  // Negative seeds wrap around.
  return generator = {PyLong_AsUnsignedLongLongMask(checked(PyNumber_Index(seed.ptr())).ptr())};
}

// name(*size) and name_like(input), for a draw with the parameters 0 and 1.
template <auto kDraw>
void def_standard(const std::string& name, const std::string& what) {
  def(
      name.c_str(), with_options("*size"),
      [](const Dims& shape, Generator& generator, Options options) {
        return options.finish(
            kDraw(shape, 0, 1, options.dtype.value_or(default_float), options.place(), generator));
      },
      join(what, ".").c_str(), kFunction);
  def(
      join(name, "_like").c_str(), with_options("input, *"),
      [](Self x, Generator& generator, Options options) {
        return options.finish(
            kDraw(x.shape(), 0, 1, options.dtype.value_or(x.dtype()), options.place(x), generator));
      },
      join(what, ", with the shape and dtype of input.").c_str(), kFunction);
}

// Draws the values of x anew.
template <auto kDraw>
Tensor redraw(Self x, double a, double b, Generator& generator) {
  return ops::copy_(x, kDraw(x.shape(), a, b, x.dtype(), x.backend(), generator));
}

// As in `range`, a lone bound is the upper one.
Tensor integers(const Dims& shape, int64_t first, std::optional<int64_t> second, DType dtype,
                Backend& backend, Generator& generator) {
  return ops::randint(shape, second ? first : 0, second.value_or(first), dtype, backend, generator);
}

Tensor randint(int64_t first, py::handle second, std::optional<Dims> size, Generator& generator,
               Options options) {
  std::optional<int64_t> high;
  try {
    if (!size && PySequence_Check(second.ptr())) {
      size = to_dims(second);
    } else if (!second.is_none()) {
      high = to_integer(second);
    }
  } catch (const WrongType&) {
    size.reset();
  }
  if (!size)
    fail(Fault::Type,
         "randint(): expected (high, size) or (low, high, size), with size a tuple of ints");
  return options.finish(integers(*size, first, high, options.dtype.value_or(DType::Int64),
                                 options.place(), generator));
}

Tensor normal(const Operand& mean, const Operand& deviation, std::optional<Dims> size,
              Generator& generator, Options options) {
  if (!size)
    return options.finish(ops::to(ops::normal_around(mean, deviation, generator), options.dtype));
  return options.finish(ops::normal(
      *size, ops::item("normal", mean).number(), ops::item("normal", deviation).number(),
      options.dtype.value_or(default_float), options.place(), generator));
}

}  // namespace

void bind_random(py::module_& module) {
  constexpr auto kSelf = py::return_value_policy::reference;
  py::class_<Generator>(module, "Generator", "A stream of random numbers of its own.")
      .def(py::init([](const py::object& device) {
             backend_of(py::type::of<Device>()(device).cast<Device>());
             return Generator{ops::fresh_seed()};
           }),
           py::arg("device") = "cpu")
      .def("manual_seed", reseed, py::arg("seed"), kSelf, "Restarts the stream from this seed.")
      .def(
          "seed", [](Generator& self) { return (self = {ops::fresh_seed()}).seed; },
          "Restarts from a random seed, and returns it.")
      .def(
          "initial_seed", [](const Generator& self) { return self.seed; },
          "The seed of the stream.")
      .def("get_state", state_of, "The whole state, as a uint8 tensor.")
      .def("set_state", set_state, py::arg("new_state"), kSelf,
           "Goes back to a state from get_state().")
      .def_property_readonly(
          "device", [](const Generator&) { return Device(); },
          "The CPU. Its stream serves every device.")
      .def(py::pickle([](const Generator& self) { return py::make_tuple(self.seed, self.counter); },
                      [](const py::tuple& state) {
                        return Generator{state[0].cast<uint64_t>(), state[1].cast<uint64_t>()};
                      }));
  module.attr("default_generator") = py::cast(&ops::default_generator(), kSelf);

  def_standard<ops::uniform>("rand", "Uniform draws from [0, 1)");
  def_standard<ops::normal>("randn", "Standard normal draws");
  def("randint", with_options("low=0, high=None, size=None, *"), randint,
      "Integers from low up to, but without, high. Also randint(high, size).", kFunction);
  def(
      "randint_like", with_options("input, low=0, high=None, *"),
      [](Self x, int64_t low, std::optional<int64_t> high, Generator& generator, Options options) {
        return options.finish(integers(x.shape(), low, high, options.dtype.value_or(x.dtype()),
                                       options.place(x), generator));
      },
      "randint with the shape and dtype of input.", kFunction);
  def(
      "randperm", with_options("n, *"),
      [](int64_t n, Generator& generator, Options options) {
        return options.finish(
            ops::randperm(n, options.dtype.value_or(DType::Int64), options.place(), generator));
      },
      "The integers below n in random order.", kFunction);
  def("normal", with_options("mean=0.0, std=1.0, size=None, *"), normal,
      "Normal draws. mean and std are tensors, or numbers with a size.", kFunction);
  def(
      "bernoulli", "input, *, generator=None",
      [](Self p, Generator& generator) {
        return ops::to(ops::bernoulli(p.shape(), p, p.backend(), generator),
                       ops::common_float_type("bernoulli", {p}));
      },
      "1 with each element's probability, else 0.");
  def("multinomial", "input, num_samples, replacement=False, *, generator=None", ops::multinomial,
      "Positions drawn in proportion to the weights in each row.");

  def("uniform_", "input, a=0.0, b=1.0, *, generator=None", redraw<ops::uniform>,
      "Fills with uniform draws from [a, b).", kMethod);
  def("normal_", "input, mean=0.0, std=1.0, *, generator=None", redraw<ops::normal>,
      "Fills with normal draws.", kMethod);
  def(
      "bernoulli_", "input, p=0.5, *, generator=None",
      [](Self x, const Operand& p, Generator& generator) {
        return ops::copy_(x, ops::bernoulli(x.shape(), p, x.backend(), generator));
      },
      "Fills with 1 with probability p, else 0.", kMethod);
  def(
      "random_", "input, low, high=None, *, generator=None",
      [](Self x, int64_t low, std::optional<int64_t> high, Generator& generator) {
        return ops::copy_(x, integers(x.shape(), low, high, x.dtype(), x.backend(), generator));
      },
      "Fills with integers from low up to, but without, high; with one bound, from 0.", kMethod);
  def(
      "exponential_", "input, lambd=1.0, *, generator=None",
      [](Self x, double rate, Generator& generator) {
        if (!(rate > 0)) fail(Fault::Shape, "exponential_: lambd must be positive, got ", rate);
        ops::common_float_type("exponential_", {x});
        return ops::copy_(
            x, ops::div(ops::log1p(ops::neg(
                            ops::uniform(x.shape(), 0, 1, DType::Float64, x.backend(), generator))),
                        -rate));
      },
      "Fills with exponential draws of this rate.", kMethod);
}

}  // namespace tg::python
