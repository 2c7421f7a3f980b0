#include "jit/plan_cache.h"

#include "jit/describe.h"
#include "jit/passes.h"

namespace tg::jit {
namespace {

constexpr size_t kMostPlans = 64, kMostDeclinedKeys = 512;
// plan_cache.h explains the credit and the pauses.
constexpr int kMostCredit = 256, kCostOfCompiling = 8, kCostOfEvicting = 64, kLongestPause = 255;
constexpr int kMostMoves = 6;  // After this many, a plan takes every offset as moving.

}  // namespace

bool PlanCache::begin_call() {
  if (paused_calls_ > 0) {
    --paused_calls_;
    ++misses;
    return false;
  }
  latest_.clear();
  has_declined_ = false;
  return true;
}

void PlanCache::end_call() {
  pause_ = has_declined_ ? std::min(2 * pause_ + 1, kLongestPause) : pause_ * 3 / 4;
  paused_calls_ = has_declined_ ? pause_ : 0;
}

void PlanCache::run(const Trace& trace) {
  const std::shared_ptr<const Plan> plan = find_plan(trace);
  if (latest_.size() < kMostPlans) latest_.push_back(plan);
  plan->run(trace);
}

std::shared_ptr<const Plan> PlanCache::find_plan(const Trace& trace) {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return std::ranges::equal(entry.key, trace.key()) && &entry.plan->backend() == &trace.backend();
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    bool has_moved = false;
    for (const auto& [value, buffer, offset] : found->guards) {
      if (trace.values()[value] != offset) has_moved = found->moving[buffer] = true;
    }
    ++(has_moved ? misses : hits);
    credit_ = std::min(credit_ + 1, kMostCredit);
    if (has_moved) {
      last_miss = "a view's offset changed, and is a run-time input from now on";
      if (++found->moves == kMostMoves) found->moving.assign(found->moving.size(), true);
      make_plan(*found, trace, true);
    }
    return found->plan;
  }
  ++misses;
  last_miss = entries_.empty() ? "the first call"
              : &entries_.front().plan->backend() != &trace.backend()
                  ? "the device changed"
                  : describe_change(entries_.front().key, trace.key());
  Entry entry{
      {trace.key().begin(), trace.key().end()}, {}, std::vector<bool>(trace.slots().size()), {}};
  const bool compiles = is_worth_compiling(trace);
  has_declined_ |= !compiles;
  make_plan(entry, trace, compiles);
  if (!compiles) return entry.plan;
  const bool evicts = entries_.size() == kMostPlans;
  credit_ = std::max(credit_, 0) - (evicts ? kCostOfEvicting : kCostOfCompiling);
  if (evicts) entries_.pop_back();
  return entries_.emplace_front(std::move(entry)).plan;
}

bool PlanCache::is_worth_compiling(const Trace& trace) {
  if (credit_ > 0) return true;
  const size_t hash = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(trace.key().data()), trace.key().size_bytes()});
  if (entries_.size() < kMostPlans && std::ranges::count(declined_keys_, hash)) return true;
  if (declined_keys_.size() == kMostDeclinedKeys) declined_keys_.clear();
  declined_keys_.push_back(hash);
  return false;
}

void PlanCache::make_plan(Entry& entry, const Trace& trace, bool optimises) {
  Graph graph = decode(entry.key, true);
  std::vector<Entry::Guard> guards;
  std::vector<int64_t> widths(graph.buffers.size());
  for (Node& node : graph.nodes) {
    for_memory(node, [&](Access& operand, bool) {
      const int64_t width = size_of(operand.view.dtype),
                    other = std::exchange(widths[operand.buffer], width);
      graph.buffers[operand.buffer].is_opaque |=
          entry.moving[operand.buffer] || (other && other != width);
      if (entry.moving[operand.buffer]) return;
      operand.view.offset = trace.values()[operand.value];
      guards.push_back({std::exchange(operand.value, -1), operand.buffer, operand.view.offset});
    });
  }
  if (optimises) optimise(graph, trace.backend().capabilities);
  entry.plan = std::make_shared<Plan>(std::move(graph), trace.backend());
  entry.guards = std::move(guards);
}

std::string PlanCache::describe() const {
  std::string text;
  for (const auto& plan : latest_)
    text += join(text.empty() ? "" : "-- the queue ran here --\n", plan->text());
  return text;
}

}  // namespace tg::jit
