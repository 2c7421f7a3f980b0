#include "ops/update.h"

#include <cstring>
#include <list>

#include "autograd/node.h"
#include "core/submit.h"
#include "jit/queue.h"
#include "jit/undo.h"
#include "ops/copy.h"
#include "ops/write.h"

namespace tg::ops {
namespace {

constexpr size_t kCachedPrograms = 64;

struct CacheEntry {
  std::vector<Formula::Term> terms;
  std::vector<Formula::Result> results;
  std::shared_ptr<const Program> program;
};

template <class T>
bool same_bytes(const std::vector<T>& a, std::span<const T> b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), b.size_bytes()) == 0;
}

}  // namespace

std::shared_ptr<const Program> cached_program(const Formula& formula,
                                              List<Formula::Result> results) {
  static std::list<CacheEntry> cache;  // The most recently used first.
  const auto found = std::ranges::find_if(cache, [&](const CacheEntry& entry) {
    return same_bytes(entry.terms, formula.terms()) &&
           same_bytes<Formula::Result>(entry.results, results);
  });
  if (found != cache.end()) {
    cache.splice(cache.begin(), cache, found);
  } else {
    const auto program = std::make_shared<Program>(formula.compile(results));
    program->flushes_subnormals = true;
    cache.push_front({{formula.terms().begin(), formula.terms().end()},
                      {results.begin(), results.end()},
                      program});
    if (cache.size() > kCachedPrograms) {
      jit::keep_until_idle(cache.back().program);
      cache.pop_back();
    }
  }
  return cache.front().program;
}

void UpdateBatch::add(const Program& program, Inputs tensors, Inputs numbers, Inputs outputs) {
  const GradMode mode(false);
  const Tensor& parameter = outputs[0];
  programs_.push_back(&program);
  for (const Tensor& input : tensors) {
    if (input.shape() != parameter.shape()) {
      fail(Fault::Shape, "optimizer step: a parameter of shape ", parameter.shape(),
           " has a gradient or state of shape ", input.shape());
    }
    const bool is_spoiled = std::ranges::any_of(outputs, [&](const Tensor& output) {
      return !output.is(input) && overlap_of(input.view(), output.view()) != Overlap::None;
    });
    views_.push_back(&owners_.emplace_back(is_spoiled ? clone(input) : input).view());
  }
  for (const Tensor& number : numbers) views_.push_back(&number.view());
  for (const Tensor& output : outputs) {
    check_writable("optimizer step", output, false);
    views_.push_back(&owners_.emplace_back(output).view());
  }
}

void UpdateBatch::run() const {
  const jit::Transaction transaction;
  const View* const* views = views_.data();
  for (const Program* program : programs_) {
    const Views inputs(views, program->inputs), outputs(views + program->inputs, program->outputs);
    submit({kernel::Map{program, compute_type(outputs[0]->dtype)}, inputs, outputs});
    views += program->first_constant();
  }
}

}  // namespace tg::ops
