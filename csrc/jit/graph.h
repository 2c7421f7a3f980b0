// A queue of instructions as the passes see it: nodes that read and write numbered buffers.
#pragma once

#include <memory>
#include <vector>

#include "core/instruction.h"
#include "core/small_vector.h"

namespace tg::jit {

using enum kernel::Matmul::In;  // The inputs of a product, which may also be a convolution.

struct Buffer {
  int64_t bytes;
  bool is_fresh = true;  // It had no memory when it was queued.
  bool is_kept = false;  // Something outside the queue still refers to it.
  // Its views move from call to call, or differ in width, so nothing is known of how they overlap.
  bool is_opaque = false;

  bool is_temporary() const { return is_fresh && !is_kept; }
};

struct Access {
  static constexpr int kAbsent = -2, kNumber = -1;
  int buffer = kAbsent;
  int value = -1;  // The run-time value that is this number, or this view's offset; -1 if fixed.
  View view;       // Without a storage.

  // Inside a stage, the axis of which each block gets a part. Or else all blocks see the whole, or
  // each has a partial sum of its own.
  static constexpr int kShared = -1, kPartial = -2;
  int split = kShared;

  // The one number that is fixed in a plan.
  static Access zero() { return {kNumber, -1, {}}; }
  bool is_zero() const { return buffer == kNumber && value < 0; }
  bool is_absent() const { return buffer == kAbsent; }
  bool is_memory() const { return buffer >= 0; }
  Access with(View other) const { return {buffer, value, std::move(other)}; }
  Access transposed() const { return with(view.transposed()); }
};

struct Node {
  Kernel kernel;
  std::shared_ptr<const Program> program;  // Owns the kernel's, if it has one.
  std::vector<Access> inputs, outputs;     // A node without outputs has been removed.

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kernel);
  }
  bool is_removed() const { return outputs.empty(); }
  void remove() { *this = {}; }

  // A matmul or a forward convolution: two factors and an addend, and perhaps an epilogue.
  bool is_product() const {
    const auto* convolution = as<kernel::Convolution>();
    return convolution ? convolution->unknown == convolution->Output
                       : as<kernel::Matmul>() != nullptr;
  }
  // A matmul of two float matrices, without an epilogue.
  bool is_plain_product() const {
    return !is_removed() && as<kernel::Matmul>() && !program && outputs[0].view.ndim() == 2 &&
           is_float(outputs[0].view.dtype);
  }
  bool is_copy() const { return !is_removed() && as<kernel::Map>() && program->is_copy(); }
  void set_program(Program new_program);

  // Counts through the inputs, and then the outputs.
  const Access& operand(size_t i) const {
    return i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
  }
  Access& operand(size_t i) { return i < inputs.size() ? inputs[i] : outputs[i - inputs.size()]; }
  bool writes(int buffer) const { return std::ranges::count(outputs, buffer, &Access::buffer); }

  // Rough time, in vector-speed element operations.
  double work() const;
};

// An absent operand's is null.
SmallVector<const View*, 16> views_of(const std::vector<Access>& operands);

// Calls `visit(operand, is_output)` for each operand that is memory, of a node or of a part of one.
void for_memory(auto& node, const auto& visit) {
  for (auto& input : node.inputs) {
    if (input.is_memory()) visit(input, false);
  }
  for (auto& output : node.outputs) {
    if (output.is_memory()) visit(output, true);
  }
}

// Whether `test(operand, is_output)` holds for all of those.
bool all_memory(const auto& node, const auto& test) {
  bool holds = true;
  for_memory(node, [&](const Access& operand, bool is_output) {
    holds = holds && test(operand, is_output);
  });
  return holds;
}

Node copy_node(const Access& source, const Access& destination);

// Consecutive nodes that run block by block: each block goes through all of them without waiting.
struct Stage {
  size_t first, count;
  // Every split axis is a multiple of `units`, and a block is a range of them.
  int64_t units = 1, blocks = 1;
};

struct Graph {
  std::vector<Buffer> buffers;  // The queue's storages come first, in its order.
  std::vector<Node> nodes;
  std::vector<Stage> stages;  // Empty until they are formed; then they cover the nodes.

  // A new contiguous temporary.
  Access add_temporary(const Dims& shape, DType dtype);
  void drop_removed_nodes();
  // The same, after putting `added[i]` before each node i.
  void insert_nodes(std::vector<std::vector<Node>> added);
  // If there are no stages yet, makes each node one.
  void give_stages();
  std::span<const Node> nodes_of(const Stage& stage) const {
    return std::span(nodes).subspan(stage.first, stage.count);
  }

  // These two err towards false.
  bool same(const Access& a, const Access& b) const;
  bool disjoint(const Access& a, const Access& b) const;
  // Whether the operand is every element of its buffer, once.
  bool covers(const Access& operand) const;
  // Whether this output of the node leaves nothing of what its buffer held.
  bool overwrites(const Node& node, const Access& output) const;
  // Whether each block of its stage touches just one contiguous slab of the buffer.
  bool is_cut_in_slabs(const Access& operand) const;
};

}  // namespace tg::jit
