// A jit plan as one CUDA graph.
#pragma once

#include "core/plan_runner.h"
#include "cuda/bounds.h"
#include "cuda/run.h"

namespace tg::cuda {

// A graph keeps the addresses and numbers that it was captured with. So each call compares them
// with its own. One that keeps changing moves to a table in device memory, which is uploaded before
// each launch; our kernels read it from there, and a library's operand is copied in or out by one
// of them.
class GraphReplay final : public Replay {
 public:
  GraphReplay(Gpu& gpu, Transfers& transfers, KnownBounds& bounds, Schedule&& schedule);
  ~GraphReplay() override { drop_graph(); }

  bool run(std::span<char* const> storages, std::span<const int64_t> values) override;

 private:
  // What the host supplies of an operand: storages[slot] + values[value] * width.
  struct Word {
    int slot, value;
    int64_t width;
    int64_t latest = 0, changed_at = 0;
    bool is_moving = false;
  };
  using Location = Schedule::Location;

  // Returns whether the graph must be captured again.
  bool read_words(std::span<char* const> storages, std::span<const int64_t> values);
  void capture();
  void lower_steps();
  Array bind(const Location& operand, int word, const char* arena, const char* moving) const;
  void drop_graph();

  Gpu& gpu_;
  Transfers& transfers_;
  KnownBounds& bounds_;
  const Schedule schedule_;
  std::vector<Word> words_;
  std::vector<int> word_of_;  // For each operand in turn; -1 if it has none.
  std::vector<std::pair<const Location*, int>> written_;  // Outputs in storages, and their words.

  CUgraphExec graph_ = nullptr;
  char* table_ = nullptr;
  std::optional<Settings> settings_;
  int64_t arena_version_ = 0, calls_ = 0, captured_at_ = 0, hasty_captures_ = 0;
};

}  // namespace tg::cuda
