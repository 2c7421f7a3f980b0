#include "jit/index_checks.h"

#include "core/index_limits.h"

namespace tg::jit {

bool indices_are_known_valid(const Instruction& instruction, Trace& trace) {
  if (std::holds_alternative<kernel::Map>(instruction.kernel)) return true;
  return all_indices(instruction, [&](const View& index, const IndexLimits& limits) {
    const Storage& storage = *index.storage;
    if (!storage.writer) return storage.data && storage.backend->holds_only(index, limits);
    const int64_t bound = trace.find(storage)->index_bound;
    return bound > 0 && bound <= limits.end;
  });
}

void note_positions(const Instruction& instruction, Trace& trace) {
  const auto& [kernel, inputs, outputs] = instruction;
  if (is_one_of<kernel::ArgReduce, kernel::Sort>(kernel) && outputs.back()) {
    const int first_axis = outputs[0]->ndim() - is_one_of<kernel::Sort>(kernel);
    trace.find(*outputs.back()->storage)->index_bound = inputs[0]->shape.from(first_axis).product();
  }
}

}  // namespace tg::jit
