#include "jit/index_checks.h"

#include "core/describe.h"

namespace tg::jit {

bool indices_are_known_valid(const Instruction& instruction, Trace& trace) {
  if (std::holds_alternative<kernel::Map>(instruction.kernel)) return true;
  const auto is_valid = [&](const View& index, const IndexLimits& limits) {
    const Storage& storage = *index.storage;
    if (!storage.writer) return storage.data && storage.backend->holds_only(index, limits);
    const int64_t bound = trace.find(storage)->index_bound;
    return bound > 0 && bound <= limits.end;
  };
  return TG_ASK(instruction.kernel, all_indices(instruction.inputs, instruction.outputs, is_valid),
                true);
}

void note_positions(const Instruction& instruction, Trace& trace) {
  const View* result = instruction.outputs.back();
  if (!result || result->dtype != DType::Int64 || result->numel() * 8 != result->storage->bytes)
    return;
  const std::optional<Bounds> bounds =
      bounds_of(instruction.kernel, *instruction.inputs[0], *result,
                [](int) { return std::optional<Bounds>(); });
  if (bounds && bounds->lowest >= 0)
    trace.find(*result->storage)->index_bound = bounds->highest + 1;
}

}  // namespace tg::jit
