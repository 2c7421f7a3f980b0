// A temporary that is copied somewhere can live there from the start, in that place's layout. This
// removes the copies of `contiguous`, `cat`, `stack` and of the gradients of slices.
#include "jit/dependencies.h"
#include "jit/passes.h"

namespace tg::jit {
namespace {

constexpr size_t kMostUsers = 2048;  // Keeps the search linear.

// Maps the memory of a dense source to that of the copy's destination.
class Relocation {
 public:
  Relocation(const View& source, const Access& destination) : destination_(destination) {
    for (int axis = 0; axis < source.ndim(); ++axis) {
      if (source.shape[axis] > 1)
        axes_.push_back({source.shape[axis], source.strides[axis], destination.view.strides[axis]});
    }
    std::ranges::sort(axes_, {}, &Axis::from);
    for (size_t i = axes_.size(); i-- > 1;) {
      if (axes_[i].to != axes_[i - 1].to * axes_[i - 1].size) continue;
      axes_[i - 1].size *= axes_[i].size;
      axes_.erase(axes_.begin() + i);
    }
  }

  bool keeps_strides() const { return axes_.empty() || (axes_.size() == 1 && axes_[0].to == 1); }
  bool keeps_rows_contiguous() const { return axes_.empty() || axes_[0].to == 1; }

  // Nothing if one of the view's axes runs across two of ours.
  std::optional<Access> moved(const View& view) const {
    View result = view;
    result.offset = destination_.view.offset;
    for (const Axis& axis : axes_) {
      const int64_t start = view.offset / axis.from % axis.size;
      int64_t last = start;
      result.offset += start * axis.to;
      for (int i = 0; i < view.ndim(); ++i) {
        const int64_t stride = view.strides[i];
        if (view.shape[i] == 1) continue;
        if (stride < 0 ||
            (stride >= axis.from && stride < axis.from * axis.size && stride % axis.from))
          return std::nullopt;
        if (stride < axis.from || stride >= axis.from * axis.size) continue;
        last += (view.shape[i] - 1) * (stride / axis.from);
        result.strides[i] = stride / axis.from * axis.to;
      }
      if (last >= axis.size) return std::nullopt;
    }
    return destination_.with(result);
  }

 private:
  struct Axis {
    int64_t size, from, to;
  };
  Access destination_;
  std::vector<Axis> axes_;  // From the finest.
};

// Whether the kernel needs no more of this operand than contiguous rows.
bool takes_strided_rows(const Node& node, const Access& operand, bool is_output) {
  const size_t i = &operand - (is_output ? node.outputs : node.inputs).data();
  return TG_ASK(node.kernel, takes_strided_rows(i, is_output), false);
}

void try_relocating(Graph& graph, Users& users, int copy) {
  const Access source = graph.nodes[copy].inputs[0], destination = graph.nodes[copy].outputs[0];
  if (!source.is_memory() || source.buffer == destination.buffer ||
      source.view.dtype != destination.view.dtype || source.view.shape != destination.view.shape ||
      !graph.buffers[source.buffer].is_temporary() || graph.buffers[source.buffer].is_opaque ||
      graph.buffers[destination.buffer].is_opaque || !graph.covers(source) ||
      users[destination.buffer].size() > kMostUsers) {
    return;
  }
  const Relocation relocation(source.view, destination);
  if (!relocation.keeps_rows_contiguous()) return;

  std::vector<int>& own = users[source.buffer];
  std::vector<int>& theirs = users[destination.buffer];
  for (int index : own) {
    const Node& node = graph.nodes[index];
    const auto can_move = [&](const Access& operand, bool is_output) {
      if (operand.buffer != source.buffer) return true;
      return !(is_output && index > copy) && operand.view.dtype == source.view.dtype &&
             relocation.moved(operand.view) &&
             (relocation.keeps_strides() || takes_strided_rows(node, operand, is_output));
    };
    if (!all_memory(node, can_move)) return;
  }
  // While the temporary lives, nothing else may write that place, nor read it before the copy.
  for (auto index = std::ranges::lower_bound(theirs, own.front());
       index != theirs.end() && *index <= own.back(); ++index) {
    const auto keeps_clear = [&](const Access& operand, bool is_output) {
      return (!is_output && *index > copy) || graph.disjoint(operand, destination);
    };
    if (*index != copy && !all_memory(graph.nodes[*index], keeps_clear)) return;
  }

  graph.nodes[copy].remove();
  for (int index : own) {
    for_memory(graph.nodes[index], [&](Access& operand, bool) {
      if (operand.buffer == source.buffer) operand = *relocation.moved(operand.view);
    });
  }
  std::vector<int> both;
  std::ranges::set_union(own, theirs, std::back_inserter(both));
  theirs = std::move(both);
  own.clear();
}

}  // namespace

void choose_layouts(Graph& graph) {
  Users users = users_of_buffers(graph);
  for (int index = 0; index < int(graph.nodes.size()); ++index) {
    if (graph.nodes[index].is_copy()) try_relocating(graph, users, index);
  }
  graph.drop_removed_nodes();
}

}  // namespace tg::jit
