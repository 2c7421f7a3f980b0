#include "jit/passes.h"

namespace tg::jit {
namespace {

struct Pass {
  std::string name;
  void (*run)(Graph&);
};

const Pass kPasses[] = {
    {"dead_results", drop_dead_results},
    {"zero_fills", skip_zero_fills},
    {"weight_gradients", merge_weight_gradients},
    {"renaming", rename_overwritten},
    {"layouts", choose_layouts},
    {"fuse_maps", fuse_maps},
    {"dead_results", drop_dead_results},
    {"recomputation", recompute_maps},
    {"dead_results", drop_dead_results},
    {"epilogues", fuse_epilogues},
    {"dead_results", drop_dead_results},
    {"stages", form_stages},
    {"pack_weights", pack_weights},
};

std::optional<std::vector<std::string>> chosen;

}  // namespace

void optimise(Graph& graph) {
  for (const Pass& pass : kPasses) {
    if (!chosen || std::ranges::count(*chosen, pass.name)) pass.run(graph);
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
  chosen = std::move(names);
}

}  // namespace tg::jit
