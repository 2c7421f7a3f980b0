#include "jit/splits.h"

#include <bit>

namespace tg::jit {
namespace {

constexpr int kShared = Operand::kShared, kPartial = Operand::kPartial;

// The operand's own axis for an axis of the shape to which it broadcasts.
int aligned_axis(const Operand& operand, int axis, int ndim) {
  const int own = axis - (ndim - operand.view.ndim());
  return operand.is_memory() && own >= 0 && operand.view.shape[own] > 1 ? own : kShared;
}

Split broadcast_split(const Node& node, int axis) {
  Split split;
  for (const auto* operands : {&node.inputs, &node.outputs}) {
    for (const Operand& operand : *operands)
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

struct SplitRules {
  const Node& node;
  const View& x = node.inputs.empty() ? node.outputs[0].view : node.inputs[0].view;
  using Splits = std::vector<Split>;

  // One split, if `x` has at least this many axes and several elements along its first.
  Splits by_first_axis(int ndim, Split split) const {
    return x.ndim() >= ndim && x.shape[0] > 1 ? Splits{split} : Splits{};
  }

  Splits operator()(const kernel::Map&) const {
    Splits splits;
    const View& out = node.outputs[0].view;
    for (int axis : coarse_axes(out, out.ndim() - (out.ndim() > 1 && out.strides.back() == 1)))
      splits.push_back(broadcast_split(node, axis));
    return splits;
  }

  Splits operator()(const kernel::Matmul&) const {
    Splits splits;
    const View& out = node.outputs[0].view;
    for (int axis : coarse_axes(out, out.ndim() - 1)) {
      Split& split = splits.emplace_back(broadcast_split(node, axis));
      if (axis == out.ndim() - 2) split[1] = kShared;
    }
    return splits;
  }

  Splits operator()(const kernel::Reduce& reduce) const {
    const View& out = node.outputs[0].view;
    const std::vector<int> axes = coarse_axes(x, x.ndim());
    if (axes.empty()) return {};
    // The output is contiguous, so only its first axis of several elements can be cut.
    const int axis = axes[0], own = out.ndim() == x.ndim()
                                        ? axis
                                        : axis - std::popcount(reduce.axes & all_axes(axis));
    if (!contains(reduce.axes, axis))
      return out.shape.first(own).product() == 1 ? Splits{{axis, own}} : Splits{};
    const bool is_sum = reduce.reducer == kernel::Reducer::Sum && out.dtype >= DType::Float32;
    return is_sum && x.shape[axis] >= 8 ? Splits{{axis, kPartial}} : Splits{};
  }

  Splits operator()(const kernel::Gather&) const {
    const View& out = node.outputs[0].view;
    const int index_ndim = out.ndim() - (x.ndim() - int(node.inputs.size()) + 1);
    if (index_ndim == 0 || out.shape[0] == 1) return {};
    Split split{kShared};
    for (const Operand& index : std::span(node.inputs).subspan(1)) {
      if (!index.is_memory()) return {};
      split.push_back(aligned_axis(index, 0, index_ndim));
    }
    split.push_back(0);
    return {split};
  }

  Splits operator()(const kernel::Softmax&) const { return by_first_axis(2, {0, 0}); }
  Splits operator()(const kernel::SoftmaxBackward&) const { return by_first_axis(2, {0, 0, 0}); }
  Splits operator()(const kernel::LayerNorm&) const {
    return node.outputs[1].view.shape[0] > 1 ? by_first_axis(2, {0, kShared, kShared, 0, 0})
                                             : Splits{};
  }
  Splits operator()(const kernel::LayerNormBackward&) const {
    return node.inputs[3].view.shape[0] > 1
               ? by_first_axis(2, {0, 0, kShared, 0, 0, kPartial, kPartial})
               : Splits{};
  }
  Splits operator()(const kernel::Convolution& convolution) const {
    if (convolution.unknown == convolution.Weight)
      return by_first_axis(4, {0, 0, kPartial, kPartial});
    Split split = broadcast_split(node, 0);
    split[1] = split[2] = kShared;
    return by_first_axis(4, split);
  }
  Splits operator()(const kernel::MaxPool&) const { return by_first_axis(4, {0, 0, 0}); }
  Splits operator()(const kernel::MaxPoolBackward&) const { return by_first_axis(4, {0, 0, 0}); }
  Splits operator()(const kernel::AveragePool&) const { return by_first_axis(4, {0, 0}); }
  Splits operator()(const kernel::AveragePoolBackward&) const { return by_first_axis(4, {0, 0}); }
  // Dropout's draws are numbered through the whole batch.
  Splits operator()(const kernel::Attention& attention) const {
    return attention.dropout > 0 ? Splits{}
                                 : by_first_axis(3, {0, 0, 0, 0, kShared, kShared, 0, 0});
  }
  Splits operator()(const kernel::AttentionBackward& attention) const {
    return attention.dropout > 0 || node.outputs[1].view.shape[0] != x.shape[0]
               ? Splits{}
               : by_first_axis(3, {0, 0, 0, 0, kShared, kShared, 0, 0, 0, 0, 0, 0});
  }
  template <class Other>
  Splits operator()(const Other&) const {
    return {};
  }
};

}  // namespace

std::vector<Split> splits_of(const Node& node) { return std::visit(SplitRules{node}, node.kernel); }

}  // namespace tg::jit
