#include "jit/plan.h"

#include <set>

#include "core/describe.h"
#include "core/profile.h"
#include "core/submit.h"
#include "core/working_space.h"
#include "jit/describe.h"
#include "jit/replay.h"

namespace tg::jit {
namespace {

constexpr double kLongWork = 1 << 18, kLargeKernelWork = 1 << 17;

// A view whose storage is its own, so that workers share no reference count.
struct PrivateView {
  Storage storage{cpu_backend(), 0};
  View memory, number;

  PrivateView() {
    storage.references = 1;
    memory.storage = Ref(&storage);
  }
};

}  // namespace

// The operands of the step that a worker is running.
struct alignas(64) Plan::BoundOperands {
  std::array<PrivateView, Program::kMaxSlots> bound;
  std::array<const View*, Program::kMaxSlots> views;
};

Plan::Plan(Graph graph, Backend& backend) : backend_(backend), runner_(backend.plan_runner()) {
  graph.give_stages();
  MemoryPlan memory(graph);
  if (kSanitized && backend.capabilities.has_host_memory) fences_ = Fences(memory);
  arena_bytes_ = memory.arena_bytes;
  local_bytes_ = memory.local_bytes;
  for (size_t slot = 0; slot < graph.buffers.size(); ++slot) {
    if (graph.buffers[slot].is_fresh && graph.buffers[slot].is_kept) new_results_.push_back(slot);
  }
  double total_work = 0;
  for (const Stage& stage : graph.stages) {
    double work = 0;
    for (const Node& node : graph.nodes_of(stage)) {
      work += node.work();
      steps_.push_back({node.kernel, int(node.inputs.size()), int(node.outputs.size()),
                        bindings_.size(), sizes_.size()});
      if (node.program) programs_.push_back(node.program);
      for (const Access& input : node.inputs) add_binding(input, stage, memory);
      for (const Access& output : node.outputs) add_binding(output, stage, memory);
    }
    if (stage.blocks > 1) find_upcoming(graph, stage);
    has_blocks_ |= stage.blocks > 1;
    total_work += work;
    if (stage.blocks == 1 && !sections_.empty() && sections_.back().blocks == 1) {
      sections_.back().count += stage.count;
    } else {
      sections_.push_back({stage, work > kLargeKernelWork * double(stage.count * stage.blocks)});
    }
  }
  is_long_ = total_work > kLongWork;
  text_ = describe(graph);
  if (backend.capabilities.replays_plans) replay_ = runner_.make_replay(schedule_of(graph, memory));
}

void Plan::add_binding(const Access& operand, const Stage& stage, const MemoryPlan& memory) {
  const View& view = operand.view;
  Binding binding{.offset = view.offset,
                  .home = 0,
                  .value = operand.value,
                  .kind = operand.is_absent() ? Binding::Absent : Binding::Number,
                  .dtype = view.dtype,
                  .ndim = int8_t(view.ndim()),
                  .split = int8_t(operand.split)};
  if (operand.is_memory()) {
    const auto [kind, offset, bytes] = memory.places[operand.buffer];
    binding.kind = kind == MemoryPlan::Place::Storage ? Binding::Storage
                   : kind == MemoryPlan::Place::Arena ? Binding::Arena
                                                      : Binding::Local;
    binding.home = binding.kind == Binding::Storage ? operand.buffer : offset;
  }
  bindings_.push_back(binding);
  // A split axis is stored as the size of one unit.
  for (int axis = 0; axis < view.ndim(); ++axis) {
    sizes_.insert(sizes_.end(), {view.shape[axis] / (axis == operand.split ? stage.units : 1),
                                 view.strides[axis]});
  }
}

void Plan::find_upcoming(const Graph& graph, const Stage& stage) {
  // For a block: more would push itself out of the cache.
  constexpr int64_t kMostBytes = 384 << 10;
  std::set<std::pair<int, int64_t>> touched;
  Step* product = nullptr;
  int64_t bytes = 0;
  for (size_t index = stage.first; index < stage.first + stage.count; ++index) {
    const Node& node = graph.nodes[index];
    const bool is_product = node.as<kernel::Matmul>();
    for (size_t i = 0; i < node.inputs.size() + node.outputs.size(); ++i) {
      // A product's factors are for the one before it to fetch, and its epilogue's for itself.
      if (is_product && i == kEpilogueInputs) product = &steps_[index], bytes = 0;
      const Access& operand = node.operand(i);
      const size_t binding = steps_[index].first_binding + i;
      if (operand.split < 0 || operand.value >= 0 || bindings_[binding].kind == Binding::Local)
        continue;
      const View& view = operand.view;
      const int64_t row = view.strides[operand.split] * size_of(view.dtype),
                    span = view.shape[operand.split] * row;
      if (row <= 0 || bytes_of(view) * 4 < span || bytes_of(view) > span) continue;
      const int64_t start = view.offset * size_of(view.dtype) / row * row;
      const bool is_first = touched.insert({operand.buffer, start}).second,
                 is_result = is_product && i == node.inputs.size();
      if (!is_first || is_result || !product || (bytes += span / stage.blocks) > kMostBytes)
        continue;
      product->upcoming.push_back({binding, start, span / stage.units});
    }
  }
}

void Plan::run(const Trace& trace) const {
  for (size_t slot : new_results_) give_memory(*trace.slots()[slot].storage);
  if (replay_ && try_replaying(*replay_, trace)) return;
  const int workers = runner_.num_workers();
  // Plans share their arena through the allocator's cache.
  const Ref arena(new Storage(backend_, arena_bytes_ + workers * local_bytes_));
  give_memory(*arena);
  // All memory is taken before the first write.
  thread_local std::vector<std::unique_ptr<BoundOperands>> own_operands;
  auto& operands = own_operands;  // The workers must see this thread's.
  if (operands.empty()) reserve_working_space();
  while (std::ssize(operands) < (has_blocks_ ? workers : 1))
    operands.push_back(std::make_unique<BoundOperands>());
  if (kSanitized) fences_.put_up(arena->data, workers);
  const auto run_sections = [&] {
    for (const Section& section : sections_) {
      const auto run_block = [&](int64_t block, int worker) {
        run_steps(trace, arena->data, section, block, worker, *operands[worker]);
      };
      // With few blocks for the workers, large kernels do better by sharing themselves out.
      if (section.blocks == 1 || (section.has_large_kernels && workers > 2 * section.blocks)) {
        for (int64_t block = 0; block < section.blocks; ++block) run_block(block, 0);
      } else {
        runner_.for_blocks(section.blocks, workers, std::cref(run_block));
      }
    }
  };
  runner_.prepare(is_long_, std::cref(run_sections));
}

void Plan::run_steps(const Trace& trace, char* arena, const Stage& stage, int64_t block, int worker,
                     BoundOperands& operands) const {
  const int64_t first_unit = stage.units * block / stage.blocks,
                units = stage.units * (block + 1) / stage.blocks - first_unit;
  char* local = arena + arena_bytes_ + worker * local_bytes_;
  const int64_t* values = trace.values().data();
  const auto memory_of = [&](const Binding& binding) {
    if (binding.kind == Binding::Storage) return trace.slots()[binding.home].storage->data;
    return (binding.kind == Binding::Arena ? arena : local) + binding.home;
  };
  auto& [bound, views] = operands;

  for (const Step& step : std::span(steps_).subspan(stage.first, stage.count)) {
    const int64_t* sizes = sizes_.data() + step.first_size;
    for (int i = 0; i < step.inputs + step.outputs; ++i) {
      const Binding& binding = bindings_[step.first_binding + i];
      View& view = binding.kind == Binding::Number ? bound[i].number : bound[i].memory;
      views[i] = binding.kind == Binding::Absent ? nullptr : &view;
      view.offset = binding.value < 0 ? binding.offset : values[binding.value];
      view.dtype = binding.dtype;
      if (binding.kind <= Binding::Number) continue;
      bound[i].storage.data = memory_of(binding);
      view.shape.resize(binding.ndim);
      view.strides.resize(binding.ndim);
      for (int axis = 0; axis < binding.ndim; ++axis) {
        view.shape[axis] = *sizes++;
        view.strides[axis] = *sizes++;
      }
      if (binding.split == Access::kPartial) view.offset += block * view.numel();
      if (binding.split < 0) continue;
      if (binding.kind != Binding::Local)
        view.offset += first_unit * view.shape[binding.split] * view.strides[binding.split];
      view.shape[binding.split] *= units;
    }
    const Instruction instruction{step.kernel,
                                  {views.data(), size_t(step.inputs)},
                                  {views.data() + step.inputs, size_t(step.outputs)}};
    SmallVector<MemoryRange, 16> upcoming;
    for (const auto& [binding, start, unit_bytes] : step.upcoming) {
      upcoming.push_back(
          {memory_of(bindings_[binding]) + start + first_unit * unit_bytes, units * unit_bytes});
    }
    profiled(instruction, worker, [&] { runner_.run_prepared(instruction, upcoming); });
  }
}

}  // namespace tg::jit
