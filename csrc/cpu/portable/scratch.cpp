#include "cpu/parallel.h"
#include "system/sanitizer.h"

namespace tg::cpu {
namespace {

constexpr std::align_val_t kLine{64};

struct Stack {
  char* memory = nullptr;
  int64_t used = 0;
  ~Stack() { ::operator delete(memory, kLine); }

  bool reserve() {
    if (!memory)
      memory = static_cast<char*>(::operator new(kScratchStackBytes, kLine, std::nothrow));
    return memory;
  }
};
thread_local Stack stack;

}  // namespace

bool reserve_scratch() { return stack.reserve(); }

void ScratchBytes::take(int64_t bytes) {
  Stack& mine = stack;
  stacked_bytes_ = round_up(bytes, 64);
  if (!kSanitized && stacked_bytes_ <= kScratchStackBytes - mine.used && mine.reserve()) {
    memory_ = mine.memory + std::exchange(mine.used, mine.used + stacked_bytes_);
  } else {
    memory_ = host.allocate_scratch(bytes);
    stacked_bytes_ = -bytes;
  }
}

void ScratchBytes::give_back() {
  if (stacked_bytes_ > 0) {
    stack.used -= stacked_bytes_;
  } else {
    host.release_scratch(memory_, -stacked_bytes_);
  }
}

}  // namespace tg::cpu
