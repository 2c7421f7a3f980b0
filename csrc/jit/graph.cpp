#include "jit/graph.h"

#include <cstdlib>
#include <functional>

#include "core/describe.h"

namespace tg::jit {
namespace {

// Compares the ranges; then, for slices that interleave, their places within one step of the
// coarsest axis.
bool are_disjoint(View a, View b) {
  for (;;) {
    const auto [a_low, a_high] = a.reach();
    const auto [b_low, b_high] = b.reach();
    if (a.offset + a_high < b.offset + b_low || b.offset + b_high < a.offset + a_low) return true;
    int64_t period = 0;
    for (const View* view : {&a, &b}) {
      for (int axis = 0; axis < view->ndim(); ++axis) {
        if (view->shape[axis] > 1) period = std::max(period, std::abs(view->strides[axis]));
      }
    }
    if (period == 0) return false;
    for (View* view : {&a, &b}) {
      for (int axis = 0; axis < view->ndim(); ++axis) {
        if (std::abs(view->strides[axis]) == period) view->shape[axis] = 1;
      }
      view->offset %= period;
      const auto [low, high] = view->reach();
      if (view->offset + low < 0 || view->offset + high >= period) return false;
    }
  }
}

}  // namespace

void Node::set_program(Program new_program) {
  program = std::make_shared<Program>(std::move(new_program));
  if (auto* map = std::get_if<kernel::Map>(&kernel)) {
    map->program = program.get();
  } else if (auto* convolution = std::get_if<kernel::Convolution>(&kernel)) {
    convolution->epilogue = program.get();
  } else {
    std::get<kernel::Matmul>(kernel).epilogue = program.get();
  }
}

double Node::work() const {
  SmallVector<const View*, 16> in, out;
  for (const Operand& input : inputs)
    in.push_back(input.buffer == Operand::kAbsent ? nullptr : &input.view);
  for (const Operand& output : outputs) out.push_back(output.is_memory() ? &output.view : nullptr);
  const Instruction instruction{kernel, in, out};
  return flops_of(instruction) / (as<kernel::Map>() ? 1 : 4) + double(bytes_of(instruction)) / 8;
}

Node copy_node(const Operand& source, const Operand& destination) {
  Node node{
      kernel::Map{nullptr, compute_type(destination.view.dtype)}, {}, {source}, {destination}};
  node.set_program(copy_program());
  return node;
}

Operand Graph::add_temporary(const Dims& shape, DType dtype) {
  buffers.push_back({shape.product() * size_of(dtype)});
  return {int(buffers.size()) - 1, -1, {{}, {}, dtype, shape, contiguous_strides(shape)}};
}

void Graph::drop_removed_nodes() { std::erase_if(nodes, std::mem_fn(&Node::is_removed)); }

void Graph::give_stages() {
  if (!stages.empty()) return;
  for (size_t index = 0; index < nodes.size(); ++index) stages.push_back({index, 1});
}

bool Graph::same(const Operand& a, const Operand& b) const {
  return a.buffer == b.buffer && a.value == b.value && a.view.offset == b.view.offset &&
         a.view.dtype == b.view.dtype && a.view.shape == b.view.shape &&
         a.view.has_strides(b.view.strides);
}

bool Graph::disjoint(const Operand& a, const Operand& b) const {
  if (a.buffer != b.buffer || !a.is_memory()) return true;
  return !buffers[a.buffer].is_opaque && are_disjoint(a.view, b.view);
}

bool Graph::covers(const Operand& operand) const {
  const View& view = operand.view;
  return view.numel() * size_of(view.dtype) == buffers[operand.buffer].bytes && view.is_dense();
}

bool Graph::is_cut_in_slabs(const Operand& operand) const {
  const View& view = operand.view;
  const int axis = operand.split;
  return axis >= 0 && view.shape[axis] * view.strides[axis] * size_of(view.dtype) ==
                          buffers[operand.buffer].bytes;
}

Users users_of_buffers(const Graph& graph) {
  Users users(graph.buffers.size());
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    Node::for_memory(graph.nodes[index], [&](const Operand& operand, bool) {
      std::vector<int>& own = users[operand.buffer];
      if (own.empty() || own.back() != index) own.push_back(index);
    });
  }
  return users;
}

bool is_written_between(const Graph& graph, const Users& users, const Operand& operand, int after,
                        int before) {
  const std::vector<int>& own = users[operand.buffer];
  return std::any_of(std::ranges::upper_bound(own, after), own.end(), [&](int index) {
    const auto touches = [&](const Operand& output) { return !graph.disjoint(output, operand); };
    return index < before && std::ranges::any_of(graph.nodes[index].outputs, touches);
  });
}

Dependencies::Dependencies(const Graph& graph)
    : before(graph.nodes.size()), after(graph.nodes.size()) {
  constexpr size_t kLongestHistory =
      256;  // Beyond it a write waits for everything, to stay linear.
  struct Access {
    int node;
    const Operand* operand;  // Null for the whole buffer.
  };
  std::vector<std::vector<Access>> reads(graph.buffers.size()), writes(graph.buffers.size());
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    Node::for_memory(graph.nodes[index], [&](const Operand& operand, bool is_output) {
      std::vector<Access>&own_reads = reads[operand.buffer], &own_writes = writes[operand.buffer];
      const bool is_whole = is_output && (own_reads.size() + own_writes.size() > kLongestHistory ||
                                          graph.covers(operand));
      const auto follow = [&](const std::vector<Access>& accesses) {
        for (const auto& [node, other] : accesses) {
          if (node == index || (!is_whole && other && graph.disjoint(operand, *other))) continue;
          before[index].push_back(node);
          after[node].push_back(index);
        }
      };
      follow(own_writes);
      if (!is_output) return own_reads.push_back({index, &operand});
      follow(own_reads);
      if (is_whole) own_reads.clear(), own_writes.clear();
      own_writes.push_back({index, is_whole ? nullptr : &operand});
    });
  }
}

std::string describe(const Graph& graph, const Node& node) {
  const auto list = [&](const std::vector<Operand>& operands) {
    std::string text;
    for (const Operand& operand : operands) {
      if (operand.buffer == Operand::kAbsent) continue;
      text += text.empty() ? "" : ", ";
      if (!operand.is_memory()) {
        text += operand.value < 0 ? "0" : "number";
        continue;
      }
      const Buffer& buffer = graph.buffers[operand.buffer];
      text += join(buffer.is_temporary() ? "t"
                   : buffer.is_fresh     ? "out"
                                         : "in",
                   operand.buffer, operand.view.shape);
      if (operand.view.dtype != DType::Float32) text += join(":", operand.view.dtype);
    }
    return text;
  };
  return join(list(node.outputs), " = ",
              node.program ? label_of(node.kernel) : name_of(node.kernel), " ", list(node.inputs));
}

std::string describe(const Graph& graph) {
  std::string text;
  for (const Stage& stage : graph.stages) {
    if (stage.blocks > 1) text += join("in each of ", stage.blocks, " blocks:\n");
    for (const Node& node : std::span(graph.nodes).subspan(stage.first, stage.count)) {
      text += join(stage.blocks > 1 ? "  " : "", describe(graph, node), "\n");
    }
  }
  return text;
}

}  // namespace tg::jit
