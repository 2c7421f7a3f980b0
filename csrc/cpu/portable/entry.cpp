#include "cpu/lookahead.h"
#include "cpu/parallel.h"
#include "cpu/run.h"
#include "system/processor.h"

namespace tg::cpu {
namespace {

bool flushes_subnormals(const auto& any) { return any.kTraits.has(kernel::FlushesSubnormals); }
bool flushes_subnormals(const kernel::Map& map) { return map.program->flushes_subnormals; }

}  // namespace

extern "C" TG_EXPORT KernelLibrary tg_open_kernel_library(Host lender) {
  host = lender;
  return {[](const Instruction& instruction, std::span<const MemoryRange> upcoming) {
            std::optional<Lookahead> lookahead;
            if (!upcoming.empty()) lookahead.emplace(upcoming);
            const auto run_kernel = [&](const auto& kernel) {
              std::optional<system::FlushSubnormals> mode;
              if (flushes_subnormals(kernel)) mode.emplace(true);
              run(kernel, instruction.inputs, instruction.outputs);
            };
            std::visit(run_kernel, instruction.kernel);
          },
          reserve_scratch};
}

}  // namespace tg::cpu
