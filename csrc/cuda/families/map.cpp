// Elementwise programs.
#include <map>

#include "cuda/run.h"

namespace tg::cuda {
namespace {

constexpr int64_t kPack = 4;  // As in kernels/map.cuh.
constexpr size_t kFewestTogether = 3, kMostTogether = 16;

class Job {
 public:
  Job(const Formula& formula, Arrays inputs, Arrays outputs)
      : formula_(formula), inputs_(inputs), outputs_(outputs), rows_(0) {
    ArrayList all;
    all.append(inputs);
    all.append(outputs);
    rows_ = loops_over(outputs[0].shape, memory_order(outputs[0]), all);
    row_ = rows_.pop_loop();
  }

  int64_t packs() const { return rows_.count() * ceil_div(row_.size, kPack); }
  int depth() const { return rows_.depth(); }

  KernelName name(int depth) const {
    return {"map",
            instance("Map", formula_.type(), type_of(formula_.compute), types_of(inputs_),
                     types_of(outputs_), depth),
            formula_.program};
  }
  Arguments fields(int depth) const {
    return Arguments(packs(), row_.size, inputs_, outputs_, std::span(row_.strides),
                     Nest{rows_, depth});
  }
  void run(Gpu& gpu) const {
    const int room = Nest::depth_for(depth());
    launch(gpu, name(room), blocks_for(packs()), fields(room));
  }

 private:
  Formula formula_;
  Arrays inputs_, outputs_;
  LoopNest rows_;
  LoopNest::Loop row_;
};

// A copy converts straight from one dtype to the other.
Formula formula_of(const kernel::Map& attributes, Arrays inputs) {
  const Program& program = *attributes.program;
  return Formula::of(program,
                     program.is_copy() ? compute_type(inputs[0].dtype) : attributes.compute);
}

// The jobs are flat and of one kind.
void run_together(Gpu& gpu, std::span<const Job> jobs) {
  Arguments first_blocks, fields;
  int64_t blocks = 0;
  for (size_t i = 0; i < kMostTogether; ++i) {
    first_blocks.add(blocks);
    fields.add(jobs[std::min(i, jobs.size() - 1)].fields(0));
    if (i < jobs.size()) blocks += blocks_for(jobs[i].packs());
  }
  KernelName name = jobs[0].name(0);
  name.type = instance("Maps", name.type, kMostTogether);
  launch(gpu, name, blocks, Arguments(first_blocks, fields));
}

}  // namespace

void map(Gpu& gpu, const Formula& formula, Arrays inputs, Arrays outputs) {
  Job(formula, inputs, outputs).run(gpu);
}

void copy(Gpu& gpu, const Array& source, const Array& destination) {
  map(gpu, {"Copy", compute_type(source.dtype)}, {source}, {destination});
}

void map_together(Gpu& gpu, std::span<const MapCall> calls) {
  std::map<std::string, std::vector<Job>> kinds;
  for (const auto& [attributes, inputs, outputs] : calls) {
    const Job job(formula_of(attributes, inputs), inputs, outputs);
    job.depth() > 0 ? job.run(gpu) : kinds[job.name(0).key()].push_back(job);
  }
  for (const auto& [key, jobs] : kinds) {
    if (jobs.size() < kFewestTogether) {
      for (const Job& job : jobs) job.run(gpu);
      continue;
    }
    for (size_t first = 0; first < jobs.size(); first += kMostTogether)
      run_together(gpu, {&jobs[first], std::min(kMostTogether, jobs.size() - first)});
  }
}

template <>
void run(Gpu& gpu, const kernel::Map& attributes, Arrays inputs, Arrays outputs) {
  map(gpu, formula_of(attributes, inputs), inputs, outputs);
}

Epilogue::Epilogue(const Program* program, DType compute, const Array& addend, Arrays others)
    : formula(Formula::of(program ? *program : copy_program(), compute)) {
  if ((formula.adds = bool(addend))) inputs.push_back(addend);
  inputs.append(others);
}

void Epilogue::run(Gpu& gpu, const Array& product, Arrays outputs) const {
  ArrayList all{product};
  all.append(inputs);
  map(gpu, formula, all, outputs);
}

}  // namespace tg::cuda
