// A result that is wholly overwritten later gets a temporary of its own. The write then need not
// wait for the old value's readers, and the old value may turn out to need no memory at all.
#include <numeric>

#include "jit/passes.h"

namespace tg::jit {

void rename_overwritten(Graph& graph) {
  // Going backwards: where each buffer's value at this point lives.
  std::vector<int> home(graph.buffers.size());
  std::iota(home.begin(), home.end(), 0);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    std::vector<int> overwritten;
    for (Access& output : node->outputs) {
      if (!output.is_memory()) continue;
      const Buffer& buffer = graph.buffers[output.buffer];
      if (buffer.is_fresh && !buffer.is_opaque && graph.overwrites(*node, output))
        overwritten.push_back(output.buffer);
      output.buffer = home[output.buffer];
    }
    for (int buffer : overwritten) {
      home[buffer] = int(graph.buffers.size());
      graph.buffers.push_back({graph.buffers[buffer].bytes});
    }
    for (Access& input : node->inputs) {
      if (input.is_memory()) input.buffer = home[input.buffer];
    }
  }
}

}  // namespace tg::jit
