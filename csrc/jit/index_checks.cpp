#include "jit/index_checks.h"

namespace tg::jit {
namespace {

struct Range {
  int64_t lowest, end, exception;
};

bool all_within(const int64_t* values, const View& view, int axis, Range range) {
  const int64_t count = axis < view.ndim() ? view.shape[axis] : 1,
                stride = axis < view.ndim() ? view.strides[axis] : 0;
  bool valid = true;
  for (int64_t i = 0; i < (stride ? count : 1); ++i) {
    const int64_t value = values[i * stride];
    valid &= axis + 1 < view.ndim()
                 ? all_within(values + i * stride, view, axis + 1, range)
                 : (value >= range.lowest && value < range.end) || value == range.exception;
  }
  return valid;
}

bool is_known_within(const View& index, Range range, Trace& trace) {
  const Storage& storage = *index.storage;
  if (!storage.writer) return storage.data && all_within(index.data<int64_t>(), index, 0, range);
  const int64_t bound = trace.find(storage)->index_bound;
  return bound > 0 && bound <= range.end;
}

}  // namespace

bool indices_are_known_valid(const Instruction& instruction, Trace& trace) {
  const auto& [kernel, inputs, outputs] = instruction;
  if (std::holds_alternative<kernel::Map>(kernel)) return true;
  const auto check_indices = [&](const kernel::Gather& gather, const View& indexed) {
    for (size_t i = 1; i < instruction.inputs.size(); ++i) {
      const int64_t size = indexed.shape[int(i) - 1];
      const View* index = instruction.inputs[i];
      if (index && !is_known_within(*index, {gather.wraps_negatives ? -size : 0, size, 0}, trace))
        return false;
    }
    return true;
  };
  const auto check_labels = [&](const kernel::CrossEntropy& loss, const View& logits,
                                const View& labels) {
    return is_known_within(labels, {0, logits.shape[1], loss.ignore_index}, trace);
  };
  if (const auto* gather = std::get_if<kernel::Gather>(&kernel))
    return check_indices(*gather, *inputs[0]);
  if (const auto* scatter = std::get_if<kernel::Scatter>(&kernel))
    return check_indices(*scatter, *outputs[0]);
  if (const auto* loss = std::get_if<kernel::CrossEntropy>(&kernel))
    return check_labels(*loss, *inputs[0], *inputs[1]);
  if (const auto* loss = std::get_if<kernel::CrossEntropyBackward>(&kernel))
    return check_labels(*loss, *inputs[1], *inputs[2]);
  return true;
}

void note_positions(const Instruction& instruction, Trace& trace) {
  const auto& [kernel, inputs, outputs] = instruction;
  if (std::holds_alternative<kernel::ArgReduce>(kernel) ||
      std::holds_alternative<kernel::Sort>(kernel)) {
    trace.find(*outputs.back()->storage)->index_bound = inputs[0]->shape.back();
  }
}

}  // namespace tg::jit
