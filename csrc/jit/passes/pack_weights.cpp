// A matrix product first rearranges its right-hand factor. One that several products or several
// blocks use is rearranged once, before the first of them.
#include <map>

#include "jit/passes.h"

namespace tg::jit {
namespace {

// With fewer rows the product reads the factor in place, which is nearly as fast. Packing then
// takes a loop to repay.
constexpr int64_t kFewestRows = 4, kThinUsesForOne = 8;
// Packing more than this is a round trip to memory, which two uses do not repay.
constexpr int64_t kCachedElements = 128 << 10;
constexpr int64_t kLargestWeightBytes = 16 << 20;

bool can_pack(const Node& node) {
  if (!node.as<kernel::Matmul>()) return false;
  const Access& factor = node.inputs[kRight];
  return factor.view.ndim() == 2 && is_float(factor.view.dtype) && factor.view.shape[1] >= 8 &&
         factor.view.numel() * size_of(factor.view.dtype) <= kLargestWeightBytes;
}

// How much packing in advance saves this product, in packings.
double uses_by(const Node& node, const Stage& stage) {
  const View &a = node.inputs[kLeft].view, &b = node.inputs[kRight].view;
  const int64_t blocks = node.inputs[kLeft].split == a.ndim() - 2 ? stage.blocks : 1;
  if (a.shape[a.ndim() - 2] >= kFewestRows * blocks) return double(stage.blocks);
  return b.strides[1] != 1 && b.numel() <= kCachedElements ? double(stage.blocks) / kThinUsesForOne
                                                           : 0;
}

// The products that use one view of a buffer between two writes to it.
struct Group {
  Access factor;
  size_t first_stage;
  std::vector<size_t> products;
  double uses = 0;
};

}  // namespace

void pack_weights(Graph& graph) {
  graph.give_stages();
  std::vector<Group> groups;
  std::multimap<int, size_t> open_groups;  // By buffer.
  for (size_t s = 0; s < graph.stages.size(); ++s) {
    const Stage& stage = graph.stages[s];
    for (size_t index = stage.first; index < stage.first + stage.count; ++index) {
      const Node& node = graph.nodes[index];
      if (can_pack(node) && uses_by(node, stage) > 0) {
        const Access& factor = node.inputs[kRight];
        const auto [begin, end] = open_groups.equal_range(factor.buffer);
        auto found = std::find_if(begin, end, [&](const auto& entry) {
          return graph.same(groups[entry.second].factor, factor);
        });
        if (found == end) {
          found = open_groups.insert({factor.buffer, groups.size()});
          groups.push_back({factor, s, {}});
        }
        groups[found->second].products.push_back(index);
        groups[found->second].uses += uses_by(node, stage);
      }
      for (const Access& output : node.outputs) open_groups.erase(output.buffer);
    }
  }

  std::vector<std::vector<Node>> packs(graph.stages.size());
  for (const Group& group : groups) {
    const View& factor = group.factor.view;
    if (group.uses < (factor.numel() > kCachedElements ? 3 : 2)) continue;
    const Access packed =
        graph.add_temporary({factor.shape[0], round_up(factor.shape[1], 64)}, factor.dtype);
    packs[group.first_stage].push_back({kernel::PackFactor{}, {}, {group.factor}, {packed}});
    for (size_t index : group.products) {
      std::get<kernel::Matmul>(graph.nodes[index].kernel).is_packed = true;
      graph.nodes[index].inputs[kRight] = packed.with(packed.view.narrowed(1, 0, factor.shape[1]));
    }
  }
  std::vector<Node> nodes;
  std::vector<Stage> stages;
  for (size_t s = 0; s < graph.stages.size(); ++s) {
    for (Node& pack : packs[s]) {
      stages.push_back({nodes.size(), 1});
      nodes.push_back(std::move(pack));
    }
    Stage& stage = stages.emplace_back(graph.stages[s]);
    std::ranges::move(
        std::span(graph.nodes).subspan(std::exchange(stage.first, nodes.size()), stage.count),
        std::back_inserter(nodes));
  }
  graph.nodes = std::move(nodes);
  graph.stages = std::move(stages);
}

}  // namespace tg::jit
