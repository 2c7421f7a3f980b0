#include "jit/describe.h"

#include "core/describe.h"
#include "jit/trace.h"

namespace tg::jit {
namespace {

std::string describe(const Graph& graph, const Node& node) {
  const auto list = [&](const std::vector<Access>& operands) {
    std::string text;
    for (const Access& operand : operands) {
      if (operand.buffer == Access::kAbsent) continue;
      text += text.empty() ? "" : ", ";
      if (!operand.is_memory()) {
        text += operand.is_zero() ? "0" : "number";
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

}  // namespace

std::string describe(const Graph& graph) {
  std::string text;
  for (const Stage& stage : graph.stages) {
    if (stage.blocks > 1) text += join("in each of ", stage.blocks, " blocks:\n");
    for (const Node& node : graph.nodes_of(stage)) {
      text += join(stage.blocks > 1 ? "  " : "", describe(graph, node), "\n");
    }
  }
  return text;
}

std::string describe_change(std::span<const int64_t> old_key, std::span<const int64_t> key) {
  const Graph before = decode(old_key, false), now = decode(key, false);
  for (size_t i = 0; i < std::min(before.nodes.size(), now.nodes.size()); ++i) {
    const Node &a = before.nodes[i], &b = now.nodes[i];
    const auto alike = [](const Access& x, const Access& y) {
      return x.buffer == y.buffer && x.view.dtype == y.view.dtype && x.view.shape == y.view.shape;
    };
    const auto strided_alike = [](const Access& x, const Access& y) {
      return x.view.strides == y.view.strides;
    };
    const auto both = [&](const auto& test) {
      return std::ranges::equal(a.inputs, b.inputs, test) &&
             std::ranges::equal(a.outputs, b.outputs, test);
    };
    if (a.kernel.index() != b.kernel.index() || !both(alike)) {
      return join("instruction ", i, " was `", describe(before, a), "` and is now `",
                  describe(now, b), "`");
    }
    if (!both(strided_alike))
      return join("the strides changed in instruction ", i, ", `", describe(now, b), "`");
    if (program_of(a.kernel) != program_of(b.kernel))
      return join("another op is in instruction ", i, ", `", describe(now, b), "`");
  }
  if (before.nodes.size() != now.nodes.size()) {
    return join("there are ", now.nodes.size(), " instructions, where there were ",
                before.nodes.size());
  }
  const bool same_fates = std::ranges::equal(before.buffers, now.buffers, {}, &Buffer::is_temporary,
                                             &Buffer::is_temporary);
  return same_fates ? "an op's setting, or the size of a written tensor's storage, changed"
                    : "other results are still referenced after the call";
}

}  // namespace tg::jit
