#include "jit/passes.h"

#include <ranges>

#include "jit/memory_plan.h"

namespace tg::jit {
namespace {

struct Pass {
  std::string name;
  void (*run)(Graph&);
  bool is_for_cache = false;
};

const Pass kPasses[] = {
    {"dead_results", drop_dead_results},
    {"zero_fills", skip_zero_fills},
    {"weight_gradients", merge_weight_gradients},
    {"renaming", rename_overwritten},
    {"layouts", choose_layouts},
    {"lookups", multiply_tables, true},
    {"unpooling", delay_unpooling},
    {"dead_results", drop_dead_results},
    {"fuse_maps", fuse_maps},
    {"dead_results", drop_dead_results},
    {"recomputation", recompute_maps},
    {"dead_results", drop_dead_results},
    {"epilogues", fuse_epilogues},
    {"dead_results", drop_dead_results},
    {"stages", form_stages, true},
    {"pack_weights", pack_weights, true},
};

std::optional<std::vector<std::string>> chosen_passes;

constexpr int64_t kSpareBytes = 24 << 20;

int64_t memory_of(const Graph& graph) {
  const MemoryPlan plan(graph);
  return plan.arena_bytes + plan.local_bytes;
}

}  // namespace

void optimise(Graph& graph, const Capabilities& capabilities) {
  const auto is_chosen = [&](const Pass& pass) {
    if (pass.is_for_cache && !capabilities.works_in_cache) return false;
    return !chosen_passes || std::ranges::count(*chosen_passes, pass.name);
  };
  const int64_t budget = memory_of(graph) * 3 / 2 + kSpareBytes;
  Graph candidate = graph;
  for (const Pass& pass : kPasses | std::views::filter(is_chosen)) pass.run(candidate);
  if (memory_of(candidate) <= budget) {
    graph = std::move(candidate);
    return;
  }
  // Moving work can keep many results alive at once. Go again, and undo any pass that does.
  for (const Pass& pass : kPasses | std::views::filter(is_chosen)) {
    pass.run(candidate = graph);
    if (memory_of(candidate) <= budget) graph = std::move(candidate);
  }
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) {
    if (!std::ranges::count(names, pass.name)) names.push_back(pass.name);
  }
  return names;
}

void choose_passes(std::optional<std::vector<std::string>> names) {
  for (const std::string& name : names.value_or(pass_names())) {
    if (!std::ranges::count(pass_names(), name))
      fail(Fault::Value, "there is no jit pass named '", name, "'");
  }
  chosen_passes = std::move(names);
}

}  // namespace tg::jit
