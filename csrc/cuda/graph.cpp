#include "cuda/graph.h"

#include <map>

namespace tg::cuda {
namespace {

// A word that changes after a graph has served this many calls, as a learning rate does between
// epochs, stays fixed in the next graph.
constexpr int64_t kLongService = 64;
// At this call, words that moved only while the allocator settled become fixed again.
constexpr int64_t kSettledCall = 12;
// After this many short-lived graphs, every word moves.
constexpr int64_t kMostHastyCaptures = 12;
constexpr size_t kLongestRunOfMaps = 256;

using Location = Schedule::Location;
using Step = Schedule::Step;

bool may_overlap(const Location& a, const Location& b) {
  if (a.kind != b.kind || a.kind < Location::Storage) return false;
  if (a.kind == Location::Storage) return a.home == b.home;
  const auto bytes_of = [](const Location& x) {
    const auto [lowest, highest] = x.view.reach();
    const int64_t size = size_of(x.view.dtype), first = x.home + x.view.offset * size;
    return std::pair(first + lowest * size, first + (highest + 1) * size);
  };
  return a.value >= 0 || b.value >= 0 ||
         (bytes_of(a).first < bytes_of(b).second && bytes_of(b).first < bytes_of(a).second);
}

bool writes_operand_of(const Step& writer, const Step& user) {
  return std::ranges::any_of(writer.outputs, [&](const Location& output) {
    const auto is_touched = [&](const Location& other) { return may_overlap(output, other); };
    return std::ranges::any_of(user.inputs, is_touched) ||
           std::ranges::any_of(user.outputs, is_touched);
  });
}

bool are_independent(const Step& step, std::span<const Step> others) {
  return std::ranges::none_of(others, [&](const Step& other) {
    return writes_operand_of(step, other) || writes_operand_of(other, step);
  });
}

}  // namespace

GraphReplay::GraphReplay(Gpu& gpu, Transfers& transfers, KnownBounds& bounds, Schedule&& schedule)
    : gpu_(gpu), transfers_(transfers), bounds_(bounds), schedule_(std::move(schedule)) {
  std::map<std::tuple<int, int, int64_t>, int> known;
  const auto add = [&](const Location& operand) {
    const int slot = operand.kind == Location::Storage ? int(operand.home) : -1;
    if (slot < 0 && operand.value < 0) return word_of_.push_back(-1);
    const bool is_offset = operand.kind != Location::Number && operand.value >= 0;
    const int64_t width = is_offset ? size_of(operand.view.dtype) : 1;
    const auto [place, is_new] = known.insert({{slot, operand.value, width}, int(words_.size())});
    if (is_new) words_.push_back({slot, operand.value, width});
    word_of_.push_back(place->second);
  };
  for (const Step& step : schedule_.steps) {
    std::ranges::for_each(step.inputs, add);
    for (const Location& output : step.outputs) {
      add(output);
      if (output.kind == Location::Storage) written_.emplace_back(&output, word_of_.back());
    }
  }
}

bool GraphReplay::run(std::span<char* const> storages, std::span<const int64_t> values) {
  gpu_.make_current();
  if (read_words(storages, values) || arena_version_ != gpu_.arena_version()) drop_graph();
  // The first call runs step by step. That warms the libraries up, and shows which words move.
  if (settings_ != *host.settings) {
    settings_ = *host.settings;
    drop_graph();
    return false;
  }
  if (!graph_) capture();

  SmallVector<int64_t, 64> table;
  for (const Word& word : words_) {
    if (word.is_moving) table.push_back(word.latest);
  }
  transfers_.upload(table_, reinterpret_cast<const char*>(table.data()), 8 * int64_t(table.size()));
  for (size_t i = 0; i < written_.size() && !bounds_.empty(); ++i)
    bounds_.forget(bind(*written_[i].first, written_[i].second, nullptr, nullptr));
  TG_DRIVER(cuGraphLaunch, graph_, gpu_.stream);
  ++gpu_.counts.graph_launches;
  return true;
}

bool GraphReplay::read_words(std::span<char* const> storages, std::span<const int64_t> values) {
  ++calls_;
  const bool is_hasty = calls_ - captured_at_ < kLongService;
  bool is_spoiled = false;
  for (Word& word : words_) {
    const int64_t now = (word.slot < 0 ? 0 : reinterpret_cast<int64_t>(storages[word.slot])) +
                        (word.value < 0 ? 0 : values[word.value] * word.width);
    if (std::exchange(word.latest, now) != now && calls_ > 1) {
      word.changed_at = calls_;
      is_spoiled |= !word.is_moving;
      word.is_moving |= is_hasty;
    } else if (calls_ == kSettledCall && word.is_moving && word.changed_at < kSettledCall / 2) {
      word.is_moving = false;
      is_spoiled = true;
    }
  }
  if (is_spoiled && is_hasty && ++hasty_captures_ == kMostHastyCaptures) {
    for (Word& word : words_) word.is_moving = true;
  }
  return is_spoiled;
}

void GraphReplay::capture() {
  struct Cleanup {
    Gpu& gpu;
    bool is_capturing = false;
    CUgraph graph = nullptr;
    ~Cleanup() {  // An error here would only hide the one that is on its way.
      gpu.resume_running();
      if (is_capturing) driver().cuStreamEndCapture(gpu.stream, &graph);
      if (graph) driver().cuGraphDestroy(graph);
    }
  } cleanup{gpu_};
  gpu_.start_rehearsal();
  lower_steps();
  gpu_.start_capture();
  // Relaxed, so that a library may still load a kernel, and other threads may use the GPU.
  TG_DRIVER(cuStreamBeginCapture, gpu_.stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  cleanup.is_capturing = true;
  lower_steps();
  cleanup.is_capturing = false;
  TG_DRIVER(cuStreamEndCapture, gpu_.stream, &cleanup.graph);
  TG_DRIVER(cuGraphInstantiate, &graph_, cleanup.graph, 0);
  arena_version_ = gpu_.arena_version();
  captured_at_ = calls_;
  ++gpu_.counts.graph_captures;
}

void GraphReplay::lower_steps() {
  const ScratchScope scope(gpu_);
  const char* arena = gpu_.scratch_bytes(schedule_.arena_bytes);
  table_ = gpu_.scratch_bytes(8 * int64_t(words_.size()));
  std::vector<const char*> places;
  const char* next_place = table_;
  for (const Word& word : words_)
    places.push_back(word.is_moving ? std::exchange(next_place, next_place + 8) : nullptr);

  const int* word = word_of_.data();
  const auto bind_all = [&](const std::vector<Location>& operands) {
    ArrayList arrays;
    for (const Location& operand : operands) {
      arrays.push_back(bind(operand, *word, arena, *word < 0 ? nullptr : places[*word]));
      ++word;
    }
    return arrays;
  };
  std::vector<MapCall> maps;  // The latest steps, which may run in any order.
  const auto flush_maps = [&] { map_together(gpu_, std::exchange(maps, {})); };
  for (const Step& step : schedule_.steps) {
    const ArrayList inputs = bind_all(step.inputs), outputs = bind_all(step.outputs);
    const auto* map = std::get_if<kernel::Map>(&step.kernel);
    if (!map || maps.size() == kLongestRunOfMaps ||
        !are_independent(step, {&step - maps.size(), &step})) {
      flush_maps();
    }
    map ? maps.push_back({*map, inputs, outputs}) : dispatch(gpu_, step.kernel, inputs, outputs);
  }
  flush_maps();
}

Array GraphReplay::bind(const Location& operand, int word, const char* arena,
                        const char* moving) const {
  if (operand.kind == Location::Absent) return {};
  Value base{word < 0 || moving ? 0 : words_[word].latest, moving};
  if (operand.kind == Location::Number)
    return {operand.view, Array::Number, word < 0 ? Value{operand.view.integer} : base};
  if (operand.kind == Location::Arena)
    base.fixed += reinterpret_cast<int64_t>(arena) + operand.home;
  Array array(operand.view, Array::Memory, base);
  if (operand.value >= 0) array.offset = 0;
  return array;
}

// The driver frees a graph that is still running when it ends. A destructor cannot raise, and what
// made this call fail will make the next one fail too.
void GraphReplay::drop_graph() {
  if (graph_ && !is_forked) driver().cuGraphExecDestroy(graph_);
  graph_ = nullptr;
}

}  // namespace tg::cuda
