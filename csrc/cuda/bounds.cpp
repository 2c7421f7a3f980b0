#include "cuda/bounds.h"

#include "core/describe.h"
#include "cuda/run.h"

namespace tg::cuda {
namespace {

// Larger values are no indices, and sums and products of smaller ones cannot overflow.
constexpr int64_t kLargest = INT32_MAX;

bool is_small(int64_t value) { return value >= -kLargest && value <= kLargest; }

Bounds spanning(std::initializer_list<int64_t> values) {
  return {std::min(values), std::max(values)};
}

Bounds spanning_outlier(const Bounds& x) {
  return spanning({x.lowest, x.highest, x.outlier.value_or(x.lowest)});
}

// An end of the bounds that is not allowed. Only the outlier may be the exception.
std::optional<int64_t> beyond(const Bounds& bounds, const IndexLimits& limits) {
  for (int64_t end : {bounds.lowest, bounds.highest}) {
    if (end < limits.lowest || end >= limits.end) return end;
  }
  return bounds.outlier && !limits.allow(*bounds.outlier) ? bounds.outlier : std::nullopt;
}

// Of a step's result, from those of its arguments.
std::optional<Bounds> of_step(Opcode opcode, const Bounds& a, const Bounds& b, const Bounds& c) {
  const auto plus = [](Bounds x, Bounds y) {
    return Bounds{x.lowest + y.lowest, x.highest + y.highest};
  };
  const auto times = [](Bounds x, Bounds y) {
    return spanning(
        {x.lowest * y.lowest, x.lowest * y.highest, x.highest * y.lowest, x.highest * y.highest});
  };
  using enum Opcode;
  if (opcode == Add) return plus(a, b);
  if (opcode == Sub) return plus(a, {-b.highest, -b.lowest});
  if (opcode == Mul) return times(a, b);
  if (opcode == MulAdd) return plus(times(a, b), c);
  if (opcode == Max) return Bounds{std::max(a.lowest, b.lowest), std::max(a.highest, b.highest)};
  if (opcode == Min) return Bounds{std::min(a.lowest, b.lowest), std::min(a.highest, b.highest)};
  if (opcode == Where) return spanning({b.lowest, b.highest, c.lowest, c.highest});
  if (opcode == Remainder && b.lowest > 0) return Bounds{0, b.highest - 1};
  return std::nullopt;
}

std::pair<const char*, const char*> memory_of(const Array& array) {
  const auto [lowest, highest] = array.reach();
  const int64_t size = size_of(array.dtype);
  return {array.address() + lowest * size, array.address() + (highest + 1) * size};
}

}  // namespace

void KnownBounds::forget(const char* start, int64_t bytes) {
  auto region = regions_.lower_bound(start + bytes);
  while (region != regions_.begin() && std::prev(region)->second.end > start)
    regions_.erase(std::prev(region));
}

void KnownBounds::forget(const Array& array) {
  if (!array || array.numel() == 0) return;
  const auto [start, end] = memory_of(array);
  forget(start, end - start);
}

void KnownBounds::note(const Array& dense, Bounds bounds) {
  forget(dense);
  const auto [start, end] = memory_of(dense);
  regions_[start] = {end, bounds};
}

// The dtype is not known here, but the bits of floats soon look too large.
void KnownBounds::note_upload(const char* device_memory, const char* host_memory, int64_t bytes) {
  forget(device_memory, bytes);
  if (bytes == 0 || bytes % 8 != 0 || device_pointer(device_memory) % 8 != 0) return;
  Bounds bounds{0, 0};
  for (int64_t at = 0, value = 0; at < bytes; at += 8) {
    std::memcpy(&value, host_memory + at, 8);
    if (!is_small(value)) return;
    if (value < 0 && !bounds.outlier) bounds.outlier = value;
    if (value == bounds.outlier) continue;
    bounds.lowest = std::min(bounds.lowest, value);
    bounds.highest = std::max(bounds.highest, value);
  }
  regions_[device_memory] = {device_memory + bytes, bounds};
}

void KnownBounds::note_results(const Kernel& kernel, Arrays inputs, Arrays outputs) {
  const Array& result = outputs.back();
  const bool may_index =
      result && result.dtype == DType::Int64 && result.numel() > 0 && result.is_dense();
  const std::optional<Bounds> bounds = may_index ? of_result(kernel, inputs, result) : std::nullopt;
  for (const Array& output : outputs) forget(output);
  if (bounds) note(result, *bounds);
}

std::optional<Bounds> KnownBounds::find(const Array& array) const {
  if (array.dtype == DType::Bool) return Bounds{0, 1};
  if (array.dtype != DType::Int64) return std::nullopt;
  if (array.is_number()) return Bounds{array.base.fixed, array.base.fixed};
  const auto [start, end] = memory_of(array);
  const auto after = regions_.upper_bound(start);
  if (after == regions_.begin() || std::prev(after)->second.end < end) return std::nullopt;
  return std::prev(after)->second.bounds;
}

std::optional<Bounds> KnownBounds::of_result(const Kernel& kernel, Arrays inputs,
                                             const Array& result) const {
  const auto* map = std::get_if<kernel::Map>(&kernel);
  if (!map) return bounds_of(kernel, inputs[0], result, [&](int i) { return find(inputs[i]); });
  if (map->program->is_copy()) return find(inputs[0]);
  return map->compute == DType::Int64 ? of_program(*map->program, inputs) : std::nullopt;
}

std::optional<Bounds> KnownBounds::of_program(const Program& program, Arrays inputs) const {
  std::vector<std::optional<Bounds>> slots(program.first_temporary() + program.temporaries);
  for (int i = 0; i < program.inputs; ++i) slots[i] = find(inputs[i]);
  for (size_t i = 0; i < program.constants.size(); ++i) {
    const double constant = program.constants[i];
    if (std::abs(constant) <= kLargest)
      slots[program.first_constant() + i] = spanning({int64_t(constant)});
  }
  for (const Program::Step& step : program.steps) {
    Bounds arguments[3];
    for (int i = 0; i < 3; ++i) {
      if (!slots[step.arguments[i]]) return std::nullopt;
      arguments[i] = spanning_outlier(*slots[step.arguments[i]]);
      if (!is_small(arguments[i].lowest) || !is_small(arguments[i].highest)) return std::nullopt;
    }
    slots[step.result] = of_step(step.opcode, arguments[0], arguments[1], arguments[2]);
  }
  return slots[program.first_constant() - 1];
}

// The exception, if the limits have one, is counted as 0 and given as the outlier.
Bounds KnownBounds::measure(const Array& array, const IndexLimits& limits) {
  const ScratchScope scope(gpu_);
  const bool has_exception = limits.exception != limits.lowest;
  const Array ends = gpu_.scratch({2}, DType::Int64),
              exception = Array::whole(has_exception ? limits.exception : 0);
  for (int end : {0, 1}) {
    reduce(gpu_, {end ? kernel::Reducer::Max : kernel::Reducer::Min, all_axes(array.ndim())},
           {"ZeroIfEqual", DType::Int64}, {array, exception}, {ends[end]});
  }
  int64_t found[2];
  transfers_.download(reinterpret_cast<char*>(found), ends.address(), sizeof found);
  return {found[0], found[1], has_exception ? std::optional(limits.exception) : std::nullopt};
}

std::optional<int64_t> KnownBounds::find_offender(const View& index, const IndexLimits& limits) {
  const Array array = Array::of(&index);
  if (array.numel() == 0) return std::nullopt;
  const auto is_proof = [&](std::optional<Bounds> known) {
    return known && !beyond(*known, limits);
  };
  const std::optional<Bounds> known = find(array);
  if (is_proof(known)) return std::nullopt;
  // Batches are often slices of one tensor, so measuring all of it saves waiting for the next.
  if (const int64_t count = index.storage->bytes / 8; !known && count > array.numel()) {
    const Array whole({{}, {}, DType::Int64, {count}, {1}}, Array::Memory, array.base);
    note(whole, measure(whole, limits));
    if (is_proof(find(array))) return std::nullopt;
  }
  const Bounds exact = measure(array, limits);
  if (array.is_dense() && array.numel() == index.storage->bytes / 8) note(array, exact);
  return beyond(exact, limits);
}

}  // namespace tg::cuda
