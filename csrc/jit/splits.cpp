#include "jit/splits.h"

#include <bit>

namespace tg::jit {
namespace {

constexpr int kShared = Access::kShared, kPartial = Access::kPartial;

// The operand's own axis for an axis of the shape to which it broadcasts.
int aligned_axis(const Access& operand, int axis, int ndim) {
  const int own = axis - (ndim - operand.view.ndim());
  return operand.is_memory() && own >= 0 && operand.view.shape[own] > 1 ? own : kShared;
}

Split broadcast_split(const Node& node, int axis) {
  Split split;
  for (const auto* operands : {&node.inputs, &node.outputs}) {
    for (const Access& operand : *operands)
      split.push_back(aligned_axis(operand, axis, node.outputs[0].view.ndim()));
  }
  return split;
}

// The first `count` axes that have several elements, from the coarsest in memory.
std::vector<int> coarse_axes(const View& view, int count) {
  std::vector<int> axes;
  for (int axis = 0; axis < count; ++axis) {
    if (view.shape[axis] > 1) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return view.strides[axis]; });
  return axes;
}

using Splits = std::vector<Split>;

Splits split_elements(const Node& node) {
  Splits splits;
  const View& out = node.outputs[0].view;
  for (int axis : coarse_axes(out, out.ndim() - (out.ndim() > 1 && out.strides.back() == 1)))
    splits.push_back(broadcast_split(node, axis));
  return splits;
}

Splits split_matmul(const Node& node) {
  Splits splits;
  const View& out = node.outputs[0].view;
  for (int axis : coarse_axes(out, out.ndim() - 1)) {
    Split& split = splits.emplace_back(broadcast_split(node, axis));
    if (axis == out.ndim() - 2) split[kRight] = kShared;
  }
  return splits;
}

Splits split_reduction(const Node& node, const kernel::Reduce& reduce) {
  const View &x = node.inputs[0].view, &out = node.outputs[0].view;
  const std::vector<int> axes = coarse_axes(x, x.ndim());
  if (axes.empty()) return {};
  // The output is contiguous, so only its first axis of several elements can be cut.
  const int axis = axes[0], own = out.ndim() == x.ndim()
                                      ? axis
                                      : axis - std::popcount(reduce.axes & all_axes(axis));
  if (!contains(reduce.axes, axis))
    return out.shape.first(own).product() == 1 ? Splits{{axis, own}} : Splits{};
  const bool is_sum = reduce.reducer == kernel::Reducer::Sum && is_full_float(out.dtype);
  return is_sum && x.shape[axis] >= 8 ? Splits{{axis, kPartial}} : Splits{};
}

Splits split_gather(const Node& node) {
  using enum kernel::Gather::In;
  const View& out = node.outputs[0].view;
  const auto indices = std::span(node.inputs).subspan(kIndices);
  const int index_ndim = out.ndim() - (node.inputs[kSource].view.ndim() - int(indices.size()));
  if (index_ndim == 0 || out.shape[0] == 1) return {};
  Split split{kShared};
  for (const Access& index : indices) {
    if (!index.is_memory()) return {};
    split.push_back(aligned_axis(index, 0, index_ndim));
  }
  split.push_back(0);
  return {split};
}

Splits split_rows(const Node& node, const kernel::Rows& rows) {
  if (rows.inputs.empty() || node.inputs[rows.inputs[0]].view.shape[0] == 1) return {};
  Split split(node.inputs.size() + node.outputs.size());
  std::ranges::fill(split, kShared);
  for (int64_t input : rows.inputs) split[input] = 0;
  for (int64_t output : rows.outputs) split[node.inputs.size() + output] = 0;
  for (int64_t output : rows.sums) split[node.inputs.size() + output] = kPartial;
  return {split};
}

Splits split_images(const Node& node) {
  if (node.inputs[0].view.shape[0] == 1) return {};
  const auto* convolution = node.as<kernel::Convolution>();
  if (convolution && convolution->unknown == convolution->Weight)
    return split_rows(
        node, {.inputs = {kLeft, kRight}, .sums = {convolution->kResult, convolution->kDBias}});
  Split split = broadcast_split(node, 0);
  if (convolution) split[kRight] = split[kAddend] = kShared;
  return {split};
}

}  // namespace

std::vector<Split> splits_of(const Node& node) {
  using Pattern = kernel::Pattern;
  const Pattern pattern = traits_of(node.kernel).pattern;
  if (pattern == Pattern::Elementwise) return split_elements(node);
  if (pattern == Pattern::Matmul) return split_matmul(node);
  if (pattern == Pattern::Reduce) return split_reduction(node, *node.as<kernel::Reduce>());
  if (pattern == Pattern::Gather) return split_gather(node);
  if (pattern == Pattern::Images || pattern == Pattern::Convolution) return split_images(node);
  const auto in = views_of(node.inputs), out = views_of(node.outputs);
  return split_rows(node, TG_ASK(node.kernel, rows(in, out), kernel::Rows()));
}

}  // namespace tg::jit
