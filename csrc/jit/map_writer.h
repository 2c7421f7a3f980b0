// Writes one elementwise program that does the work of several.
#pragma once

#include <optional>

#include "jit/graph.h"

namespace tg::jit {

// The elementwise part of a node: a map, or a product's epilogue, whose first input is then an
// absent operand that stands for the product.
struct ElementwisePart {
  DType compute;
  std::shared_ptr<const Program> program;
  std::vector<Access> inputs, outputs;

  // Nothing for other nodes, and for a copy that does not go through its compute type.
  static std::optional<ElementwisePart> of(const Node& node);
  const Dims& shape() const { return outputs[0].view.shape; }
  // The same elements in another shape, with every view broadcast to it, if the strides allow.
  std::optional<ElementwisePart> reshaped(const Dims& new_shape) const;
};

// A pass joins parts only up to this many steps.
inline constexpr size_t kMostFusedSteps = 64;

// Whether the second reads what the first writes, and doing both element by element equals doing
// one after the other.
bool can_interleave(const Graph& graph, const ElementwisePart& first,
                    const ElementwisePart& second);

// Makes `node`, a map or a product, do these parts in order. A later part reads what an earlier one
// wrote through the same view straight from its register. Inputs that are fixed zeros are folded,
// and outputs that are absent are dropped.
void write_elementwise(const Graph& graph, Node& node,
                       std::initializer_list<ElementwisePart> parts);

}  // namespace tg::jit
