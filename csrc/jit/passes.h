// What makes a plan faster than its instructions. Each pass keeps the results, up to rounding, and
// decides from shapes alone, so that the bits do not depend on the number of threads.
#pragma once

#include <optional>

#include "core/backend.h"
#include "jit/graph.h"

namespace tg::jit {

void drop_dead_results(Graph& graph);
void skip_zero_fills(Graph& graph);
void merge_weight_gradients(Graph& graph);
void rename_overwritten(Graph& graph);
void choose_layouts(Graph& graph);
void multiply_tables(Graph& graph);
void delay_unpooling(Graph& graph);
void fuse_maps(Graph& graph);
void recompute_maps(Graph& graph);
void fuse_epilogues(Graph& graph);
void form_stages(Graph& graph);
void pack_weights(Graph& graph);

// Runs them all, except any that would take much more memory than the instructions as they came.
// Some trade for what is cheap on a CPU, and a GPU does without them.
void optimise(Graph& graph, const Capabilities& capabilities);

// For tests: the names of the passes, and a choice of them for plans made from now on.
std::vector<std::string> pass_names();
void choose_passes(std::optional<std::vector<std::string>> names);

}  // namespace tg::jit
