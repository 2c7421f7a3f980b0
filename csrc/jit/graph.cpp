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

SmallVector<const View*, 16> views_of(const std::vector<Access>& operands) {
  SmallVector<const View*, 16> views;
  for (const Access& x : operands) views.push_back(x.is_absent() ? nullptr : &x.view);
  return views;
}

double Node::work() const {
  const auto in = views_of(inputs), out = views_of(outputs);
  const Instruction instruction{kernel, in, out};
  return flops_of(instruction) / (as<kernel::Map>() ? 1 : 4) + double(bytes_of(instruction)) / 8;
}

Node copy_node(const Access& source, const Access& destination) {
  Node node{
      kernel::Map{nullptr, compute_type(destination.view.dtype)}, {}, {source}, {destination}};
  node.set_program(copy_program());
  return node;
}

Access Graph::add_temporary(const Dims& shape, DType dtype) {
  buffers.push_back({shape.product() * size_of(dtype)});
  return {int(buffers.size()) - 1, -1, {{}, {}, dtype, shape, contiguous_strides(shape)}};
}

void Graph::drop_removed_nodes() { std::erase_if(nodes, std::mem_fn(&Node::is_removed)); }

void Graph::insert_nodes(std::vector<std::vector<Node>> added) {
  std::vector<Node> merged;
  for (size_t index = 0; index < nodes.size(); ++index) {
    std::ranges::move(added[index], std::back_inserter(merged));
    if (!nodes[index].is_removed()) merged.push_back(std::move(nodes[index]));
  }
  nodes = std::move(merged);
}

void Graph::give_stages() {
  if (!stages.empty()) return;
  for (size_t index = 0; index < nodes.size(); ++index) stages.push_back({index, 1});
}

bool Graph::same(const Access& a, const Access& b) const {
  return a.buffer == b.buffer && a.value == b.value && a.view.offset == b.view.offset &&
         a.view.dtype == b.view.dtype && a.view.shape == b.view.shape &&
         a.view.has_strides(b.view.strides);
}

bool Graph::disjoint(const Access& a, const Access& b) const {
  if (a.buffer != b.buffer || !a.is_memory()) return true;
  return !buffers[a.buffer].is_opaque && are_disjoint(a.view, b.view);
}

bool Graph::covers(const Access& operand) const {
  const View& view = operand.view;
  return view.numel() * size_of(view.dtype) == buffers[operand.buffer].bytes && view.is_dense();
}

// A scatter leaves some of its output as it was.
bool Graph::overwrites(const Node& node, const Access& output) const {
  return output.is_memory() && covers(output) &&
         traits_of(node.kernel).pattern != kernel::Pattern::Scatter;
}

bool Graph::is_cut_in_slabs(const Access& operand) const {
  const View& view = operand.view;
  const int axis = operand.split;
  return axis >= 0 && view.shape[axis] * view.strides[axis] * size_of(view.dtype) ==
                          buffers[operand.buffer].bytes;
}

}  // namespace tg::jit
