// A graph in the form in which it runs.
#pragma once

#include "core/plan_runner.h"
#include "jit/fences.h"
#include "jit/memory_plan.h"
#include "jit/trace.h"

namespace tg::jit {

class Plan {
 public:
  Plan(Graph graph, Backend& backend);

  // `trace` supplies the storages, the numbers and the moving offsets.
  void run(const Trace& trace) const;
  Backend& backend() const { return backend_; }
  const std::string& text() const { return text_; }

 private:
  // An operand, packed tightly: a long plan should not push the data out of the cache.
  struct Binding {
    int64_t offset;  // Or a fixed number.
    int64_t home;    // The slot of a storage, or a byte offset in the arena or the local memory.
    int value;
    enum Kind : uint8_t { Absent, Number, Storage, Arena, Local } kind;
    DType dtype;
    int8_t ndim, split;
  };
  // Memory that a block first touches soon after a matrix product, which can fetch it meanwhile.
  struct Upcoming {
    size_t binding;
    int64_t start, unit_bytes;
  };
  struct Step {
    Kernel kernel;
    int inputs, outputs;
    size_t first_binding, first_size;
    std::vector<Upcoming> upcoming = {};
  };
  // A stage that is cut into blocks, or a run of stages that are not.
  struct Section : Stage {
    bool has_large_kernels;
  };
  struct BoundOperands;

  void add_binding(const Access& operand, const Stage& stage, const MemoryPlan& memory);
  void find_upcoming(const Graph& graph, const Stage& stage);
  void run_steps(const Trace& trace, char* arena, const Stage& stage, int64_t block, int worker,
                 BoundOperands& operands) const;

  Backend& backend_;
  PlanRunner& runner_;
  std::vector<Section> sections_;
  std::vector<Step> steps_;
  std::vector<Binding> bindings_;
  std::vector<int64_t> sizes_;  // Each binding's sizes and strides.
  std::vector<std::shared_ptr<const Program>> programs_;
  std::vector<size_t> new_results_;  // The slots that need memory of their own.
  int64_t arena_bytes_, local_bytes_;
  Fences fences_;
  bool is_long_, has_blocks_ = false;
  std::string text_;
  std::unique_ptr<Replay> replay_;  // On a GPU.
};

}  // namespace tg::jit
