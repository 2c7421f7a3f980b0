// What vmap stands on. A batched tensor looks like one sample: only its storage knows that it is
// the first of many. So ops, views and derivative rules need no batched forms; `submit` turns each
// instruction on such storages into one on all the samples.
#pragma once

#include <utility>
#include <vector>

#include "core/instruction.h"
#include "core/small_vector.h"

namespace tg {

// One call of vmap.
struct Level {
  enum class Randomness { Error, Same, Different };

  uint64_t id;  // The epoch at which it began, so that inner calls have higher ones.
  int64_t size;
  Randomness randomness;

  bool operator==(const Level& other) const { return id == other.id; }
};
using Levels = std::vector<Level>;

// The calls that this thread is inside, outermost first.
inline thread_local Levels active_levels;

// For repeating something inside the calls that it first ran in, whichever are going on now.
class LevelScope {
 public:
  explicit LevelScope(Levels levels) : outer_(std::exchange(active_levels, std::move(levels))) {}
  LevelScope(const LevelScope&) = delete;
  ~LevelScope() { active_levels = std::move(outer_); }

 private:
  Levels outer_;
};

// Sample i of the storage lies `shift + i * stride` bytes into `samples`, which may itself be
// batched at a lower level.
struct Batch {
  Level level;
  Ref<Storage> samples;
  int64_t shift, stride;
  bool is_argument;  // The memory is that of an argument of vmap.
  Interceptor interceptor = {};
};

inline bool is_batched(const View& view) { return view.storage && view.storage->batch; }
// Innermost first.
Levels levels_of(const View& view);

// The batched view whose samples lie along the first axis of `view`.
View batched(const View& view, const Level& level, bool is_argument = false);
// The reverse. A view that is not batched at this level is repeated.
View unbatched(const View& view, const Level& level);
// With a leading axis for each of its levels.
View unbatched(View view);

// Makes the storage hold a copy of itself for each sample, so that they can be written apart.
void give_samples(Storage& storage, const Level& level);

// For an instruction with a batched view.
void submit_batched(const Instruction& instruction);

}  // namespace tg
