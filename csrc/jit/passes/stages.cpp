// Most kernels of a network treat each row of the batch by itself. A stage is a run of them that
// cuts all its tensors at the same rows, so a block of rows can pass through the whole run on one
// core: in its cache, and with no barrier. That fuses maps with row reductions, products,
// convolutions and pooling alike, and carries a recurrent cell through all its steps.
//
// What mixes rows waits until after the stage, except for sums, which each block starts alone.
#include <numeric>
#include <queue>
#include <unordered_map>

#include "core/describe.h"
#include "jit/dependencies.h"
#include "jit/passes.h"
#include "jit/splits.h"

namespace tg::jit {
namespace {

constexpr int64_t kFewestUnits = 6, kFewestOddUnits = 15;  // Fewer would not share out evenly.
constexpr int64_t kBlockBytes = 384 << 10;  // What one kernel may touch for a block: part of L2.
// A stage keeps alive what it moves ahead of itself or leaves for later. It ends at this much.
constexpr int64_t kMostHeldBytes = 4 << 20;
constexpr int64_t kSmallWeightBytes = 32 << 10;
constexpr double kLeastSeedWork = 2048, kLeastStageWork = 1 << 17, kAmpleKernelWork = 1 << 19;

// Operands with the same period give a block the same memory: its share of every `period` bytes.
// 0 if blocks may meet.
int64_t period_of(const Graph& graph, const Access& operand, int axis) {
  const View& view = operand.view;
  if (axis < 0 || view.strides[axis] <= 0 || graph.buffers[operand.buffer].is_opaque) return 0;
  const int64_t period = view.shape[axis] * view.strides[axis];
  View row = view.narrowed(axis, 0, 1);
  for (int other = 0; other < view.ndim(); ++other) {
    if (view.strides[other] % period == 0) row.shape[other] = 1;
  }
  const auto [lowest, highest] = row.reach();
  const int64_t start = view.offset % period;
  return start + lowest >= 0 && start + highest < view.strides[axis] ? period * size_of(view.dtype)
                                                                     : 0;
}

// The bytes that every block would have to read, or to hold a sum of, if a weight is involved.
int64_t weight_bytes(const Node& node, const Split& split) {
  if (node.as<kernel::Matmul>()) return split[kRight] < 0 ? bytes_of(node.inputs[kRight].view) : 0;
  const auto* convolution = node.as<kernel::Convolution>();
  return convolution ? bytes_of(convolution->weight(node.inputs, node.outputs).view) : 0;
}

// How many rows or pixels use the weight.
int64_t rows_of(const Node& node) {
  const auto* convolution = node.as<kernel::Convolution>();
  if (!convolution) return node.outputs[0].view.numel() / node.outputs[0].view.shape.back();
  const View& y = convolution->y(node.inputs, node.outputs).view;
  return y.numel() / y.shape[1];
}

class OpenStage {
 public:
  OpenStage(Graph& graph, const Users& users) : graph_(graph), users_(users) {}

  bool try_adding(int index) {
    Node& node = graph_.nodes[index];
    for (const Split& split : splits_of(node)) {
      if (!suits_weight(node, split) || !try_split(node, split)) continue;
      members.push_back(index);
      return true;
    }
    return false;
  }

  // 1 if the stage is not worth having.
  int64_t choose_blocks() const {
    if (!passes_data_ || work_ < kLeastStageWork) return 1;
    const int64_t for_cache = ceil_div(largest_bytes_, kBlockBytes);
    const int64_t for_cores =
        int64_t(std::min(work_ / double(members.size()) / kAmpleKernelWork, 32.0));
    const int64_t wanted =
        std::clamp<int64_t>(std::max(for_cache, for_cores), 2, std::max<int64_t>(most_blocks_, 2));
    // Equal blocks, in an even number, if there is such a count nearby.
    for (int64_t blocks = round_up(wanted, 2); blocks <= std::min(2 * wanted, most_blocks_);
         blocks += 2) {
      if (units % blocks == 0) return blocks;
    }
    return std::min(round_up(wanted, 2), units);
  }

  std::vector<int> members;
  int64_t units = 0;

 private:
  struct Use {
    int64_t period;  // 0 once two differ.
    bool is_written;
  };

  // A large weight for few rows is better shared out by columns, unless a loop keeps it cached.
  bool suits_weight(const Node& node, const Split& split) const {
    const int64_t bytes = weight_bytes(node, split);
    if (bytes <= kSmallWeightBytes) return true;
    if (node.as<kernel::Convolution>()) return rows_of(node) * 64 >= bytes;
    // The rows of a weight's gradient are not the batch.
    if (node.inputs[kLeft].view.strides.back() != 1) return false;
    const bool is_looped = users_[node.inputs[kRight].buffer].size() > 8 && bytes <= (1 << 20);
    return is_looped || (rows_of(node) >= 96 && rows_of(node) * 2048 >= bytes);
  }

  bool try_split(Node& node, const Split& split) {
    int64_t new_units = units, bytes = 0;
    SmallVector<std::pair<int, Use>, 12> changes;
    for (size_t i = 0; i < split.size(); ++i) {
      const Access& operand = node.operand(i);
      if (!operand.is_memory() || split[i] == Access::kPartial) continue;
      if (split[i] >= 0) {
        new_units = std::gcd(new_units, operand.view.shape[split[i]]);
        bytes += bytes_of(operand.view);
      }
      Use use{period_of(graph_, operand, split[i]), i >= node.inputs.size()};
      const auto combine = [&](const Use& other) {
        use = {use.period == other.period ? use.period : 0, use.is_written || other.is_written};
      };
      if (const auto known = uses_.find(operand.buffer); known != uses_.end())
        combine(known->second);
      for (const auto& [buffer, other] : changes) {
        if (buffer == operand.buffer) combine(other);
      }
      if (use.is_written && use.period == 0) return false;
      changes.push_back({operand.buffer, use});
    }
    if (new_units < (new_units % 2 ? kFewestOddUnits : kFewestUnits)) return false;

    units = new_units;
    for (const Access& input : node.inputs) {
      const auto known = uses_.find(input.buffer);
      passes_data_ |= known != uses_.end() && known->second.is_written;
    }
    for (const auto& [buffer, use] : changes) uses_[buffer] = use;
    for (size_t i = 0; i < split.size(); ++i) {
      if (node.operand(i).is_memory()) node.operand(i).split = split[i];
    }
    work_ += node.work();
    largest_bytes_ = std::max(largest_bytes_, bytes);
    // Each block's own sum should be small beside what it sums.
    if (node.as<kernel::Reduce>() && node.outputs[0].split == Access::kPartial) {
      most_blocks_ =
          std::min(most_blocks_, node.inputs[0].view.numel() / node.outputs[0].view.numel() / 8);
    }
    if (weight_bytes(node, split) > kSmallWeightBytes) {
      most_blocks_ =
          std::min(most_blocks_, rows_of(node) / (node.as<kernel::Matmul>() ? 48 : 1536));
    }
    return true;
  }

  Graph& graph_;
  const Users& users_;
  std::unordered_map<int, Use> uses_;
  bool passes_data_ = false;  // Some member reads what another wrote.
  double work_ = 0;
  int64_t largest_bytes_ = 0, most_blocks_ = 256;
};

// Takes the nodes in their old order as far as it can, each once all that it waits for is placed.
class Scheduler {
 public:
  explicit Scheduler(Graph& graph)
      : graph_(graph),
        order_(graph),
        users_(users_of_buffers(graph)),
        stage_of_(graph.nodes.size(), -1) {
    for (int index = 0; index < int(graph.nodes.size()); ++index) {
      waiting_for_.push_back(order_.before[index].size());
      if (waiting_for_.back() == 0) ready_.push(index);
    }
  }

  void run() {
    while (!ready_.empty()) {
      const int seed = pop();
      OpenStage stage(graph_, users_);
      if (graph_.nodes[seed].work() >= kLeastSeedWork && stage.try_adding(seed)) {
        grow(stage, seed);
      } else {
        emit_alone(std::move(graph_.nodes[seed]));
        release(seed);
      }
    }
    graph_.nodes = std::move(nodes_);
  }

 private:
  int pop() {
    const int index = ready_.top();
    ready_.pop();
    return index;
  }

  void release(int index) {
    for (int next : order_.after[index]) {
      if (--waiting_for_[next] == 0) ready_.push(next);
    }
  }

  // Whether the node needs one of this member's sums, which are complete only after the stage.
  static bool needs_sum(const Node& node, const Node& member) {
    return std::ranges::any_of(member.outputs, [&](const Access& sum) {
      const auto is_other = [&](const Access& operand, bool) {
        return operand.buffer != sum.buffer;
      };
      return sum.split == Access::kPartial && !all_memory(node, is_other);
    });
  }

  void grow(OpenStage& stage, int seed) {
    stage_of_[seed] = seed;
    release(seed);
    std::vector<int> postponed;
    int64_t held_bytes = 0;
    const auto hold = [&](const std::vector<Access>& operands) {
      for (const Access& operand : operands) {
        if (operand.is_memory() && graph_.buffers[operand.buffer].is_temporary() &&
            !graph_.is_cut_in_slabs(operand))
          held_bytes += bytes_of(operand.view);
      }
    };
    while (!ready_.empty() && held_bytes < kMostHeldBytes) {
      const int index = pop();
      bool follows_stage = false, must_wait = false;
      for (int earlier : order_.before[index]) {
        if (stage_of_[earlier] != seed) continue;
        follows_stage = true;
        const Node &node = graph_.nodes[index], &member = graph_.nodes[earlier];
        must_wait |=
            needs_sum(node, member) || (changes_state(graph_, node) && may_need_memory(member));
      }
      if (!must_wait && stage.try_adding(index)) {
        stage_of_[index] = seed;
        hold(graph_.nodes[index].outputs);
      } else if (follows_stage) {
        hold(graph_.nodes[index].inputs);
        postponed.push_back(index);
        continue;
      } else {  // It can go first, and what waits for it may still join.
        hold(graph_.nodes[index].outputs);
        emit_alone(std::move(graph_.nodes[index]));
      }
      release(index);
    }
    emit(stage);
    for (int index : postponed) ready_.push(index);
  }

  void emit_alone(Node node) {
    for_memory(node, [](Access& operand, bool) { operand.split = Access::kShared; });
    graph_.stages.push_back({nodes_.size(), 1});
    nodes_.push_back(std::move(node));
  }

  void emit(const OpenStage& stage) {
    const int64_t blocks = stage.choose_blocks();
    if (blocks == 1) {
      for (int index : stage.members) emit_alone(std::move(graph_.nodes[index]));
      return;
    }
    graph_.stages.push_back({nodes_.size(), stage.members.size(), stage.units, blocks});
    std::vector<Node> totals;
    for (int index : stage.members) {
      Node& node = nodes_.emplace_back(std::move(graph_.nodes[index]));
      for (Access& output : node.outputs) {
        if (output.split != Access::kPartial) continue;
        const Access parts = graph_.add_temporary({blocks, output.view.numel()}, output.view.dtype);
        totals.push_back({kernel::Reduce{kernel::Reducer::Sum, 1}, {}, {parts}, {output}});
        output = {parts.buffer, -1,
                  parts.view.restrided(output.view.shape, contiguous_strides(output.view.shape)),
                  Access::kPartial};
      }
    }
    for (Node& total : totals) emit_alone(std::move(total));
  }

  Graph& graph_;
  const Dependencies order_;
  const Users users_;
  std::vector<size_t> waiting_for_;
  std::vector<int> stage_of_;  // By the stage's first node.
  std::priority_queue<int, std::vector<int>, std::greater<>> ready_;
  std::vector<Node> nodes_;
};

}  // namespace

void form_stages(Graph& graph) { Scheduler(graph).run(); }

}  // namespace tg::jit
