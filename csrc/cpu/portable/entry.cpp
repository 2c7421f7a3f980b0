#include "cpu/lookahead.h"
#include "cpu/parallel.h"
#include "cpu/run.h"

namespace tg::cpu {

extern "C" [[gnu::visibility("default")]] KernelLibrary tg_open_kernel_library(Host lender) {
  host = lender;
  return {[](const Instruction& instruction, std::span<const MemoryRange> upcoming) {
            std::optional<Lookahead> lookahead;
            if (!upcoming.empty()) lookahead.emplace(upcoming);
            std::visit(
                [&](const auto& kernel) { run(kernel, instruction.inputs, instruction.outputs); },
                instruction.kernel);
          },
          reserve_scratch};
}

}  // namespace tg::cpu
