// The workers are one OpenMP team that stays inside its parallel region and waits for jobs. A
// region for each kernel would end in OpenMP's barrier, which spins for milliseconds on a thread
// that the system has descheduled. Here the caller waits only for tasks that a worker has really
// begun.
#include "cpu/threads.h"

#include <omp.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "core/error.h"
#include "system/os.h"
#include "system/processor.h"

namespace tg::cpu {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxThreads = 1024;
constexpr auto kPatience = 20us;

// Polls for a short time, offering the core to other processes. Returns whether `ready` held.
template <class Condition>
bool spin_until(Condition ready) {
  std::chrono::steady_clock::time_point deadline;
  for (int round = 0;; ++round) {
    for (int i = 0; i < 128; ++i) {
      if (ready()) return true;
      system::spin_pause();
    }
    const auto now = std::chrono::steady_clock::now();
    if (round == 0) deadline = now + 300us;
    if (now > deadline) return false;
    std::this_thread::yield();
  }
}

bool (*set_up_thread)() = nullptr;

// How many of `wanted` more threads can exist at once. libgomp ends the process if one of its own
// cannot start, so these stand in for them first.
int startable_threads(int wanted) {
  // Under a cap, workers take no more than a quarter of the room. Each needs this much address
  // space, for its stack, its scratch and its own heap in malloc.
  constexpr int64_t kWorkerBytes = 96 << 20;
  const int64_t affordable =
      std::min<int64_t>(wanted, system::cap_on_mappings().room() / 4 / kWorkerBytes);
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::lock_guard closed(gate);
  try {
    while (std::ssize(threads) < affordable)
      threads.emplace_back([&] { const std::lock_guard passed(gate); });
  } catch (const std::exception&) {
    // The team makes do with fewer.
  }
  return int(threads.size());
}

// The work is always cut into `size` shares. Those of workers that could not start fall to the
// rest.
class Team {
 public:
  explicit Team(int size) : shares_(size) {
    const int workers = startable_threads(size - 1);
    if (workers < size - 1) retry_at_ = std::chrono::steady_clock::now() + 1s;
    if (workers == 0) return;
    host_ = std::thread([this, workers] {
      system::block_signals();  // They are for Python's thread.
#pragma omp parallel num_threads(workers)
      {
        const bool is_set_up = set_up_thread();
#pragma omp barrier
        has_started_ = true;
        wake();
        if (is_set_up) serve(omp_get_thread_num() + 1);
      }
    });
    // Until then the room that was found must not be taken.
    wait([this] { return has_started_.load(); });
  }

  ~Team() {
    stopping_ = true;
    state_ += kJob;
    wake();
    if (host_.joinable()) host_.join();
  }

  int size() const { return int(shares_.size()); }
  bool should_try_for_more_workers() const {
    return retry_at_ && std::chrono::steady_clock::now() > *retry_at_;
  }

  void run(int64_t count, Task task, const void* context) {
    task_ = task;
    context_ = context;
    flushes_ = system::FlushSubnormals::is_on();
    // Neighbouring tasks go to one thread, which then finds its data still cached the next time.
    for (int i = 0; i < size(); ++i) {
      shares_[i].begin = (count * i + size() - 1) / size();
      shares_[i].next.store(shares_[i].begin, std::memory_order_relaxed);
      shares_[i].end = (count * (i + 1) + size() - 1) / size();
    }
    state_ += kJob + kOpen;
    wake();
    work(0);
    if ((state_ -= kOpen) & kWorkers) wait([this] { return (state_ & kWorkers) == 0; });
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  // The state packs the job's number, whether workers may still join it, and how many are in it.
  static constexpr uint64_t kWorkers = 0xffff, kOpen = 1 << 16, kJob = 1 << 17;

  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t begin, end;
  };

  void serve(int me) {
    worker_index = me;
    for (uint64_t last_job = 0; !stopping_;) {
      wait([&] { return state_ / kJob != last_job || stopping_; });
      uint64_t state = state_;
      while ((state & kOpen) && !state_.compare_exchange_weak(state, state + 1))
        system::spin_pause();
      last_job = state / kJob;
      if (!(state & kOpen)) continue;
      const system::FlushSubnormals mode(flushes_);
      work(me);
      if ((--state_ & (kOpen | kWorkers)) == 0) wake();
    }
  }

  // Does this thread's own share, then helps with the others.
  void work(int me) {
    try {
      std::chrono::steady_clock::time_point patience_ends;
      for (int i = 0; i < size(); ++i) {
        Share& share = shares_[(me + i) % size()];
        const auto next = [&] { return share.next.load(std::memory_order_relaxed); };
        // A task's data is in its owner's cache. Fetching it costs more than a short wait.
        if (i == 1) patience_ends = std::chrono::steady_clock::now() + kPatience;
        while (i > 0 && next() > share.begin && next() < share.end &&
               std::chrono::steady_clock::now() < patience_ends) {
          for (int pause = 0; pause < 16; ++pause) system::spin_pause();
        }
        while (next() < share.end) {
          const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
          if (index < share.end) task_(context_, index);
        }
      }
    } catch (...) {
      const std::lock_guard lock(mutex_);
      error_ = std::current_exception();
    }
  }

  template <class Condition>
  void wait(Condition ready) {
    if (spin_until(ready)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, ready);
    --sleepers_;
  }

  void wake() {
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

  alignas(64) std::atomic<uint64_t> state_ = 0;
  Task task_ = nullptr;
  const void* context_ = nullptr;
  bool flushes_ = false;
  std::vector<Share> shares_;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false, has_started_ = false;
  std::optional<std::chrono::steady_clock::time_point> retry_at_;

  alignas(64) std::mutex mutex_;
  std::condition_variable changed_;
  std::exception_ptr error_;
  std::thread host_;
};

int initial_num_threads() {
  const char* variable = std::getenv("OMP_NUM_THREADS");
  const int asked = variable ? std::atoi(variable) : 0;
  return std::min(asked > 0 ? asked : default_num_threads(system::allowed_cpus(), ""), kMaxThreads);
}

std::atomic<int> wanted_threads = initial_num_threads();
std::atomic<bool> team_is_busy = false;
Team* team = nullptr;  // Never destroyed: a daemon thread may be using it at exit.

// A child has none of the workers, and libgomp cannot start new ones there.
bool forked = false;
[[maybe_unused]] const bool fork_handler = system::call_in_forked_child([] { forked = true; });

TG_NOINLINE void replace_team(int size) {
  delete std::exchange(team, nullptr);
  try {
    team = new Team(size);
  } catch (const std::exception&) {
    // Without a team the caller does all the tasks.
  }
}

}  // namespace

int default_num_threads(int cpus, const std::string& root) {
  const double quota = system::cpu_quota(root);
  return quota > 0 ? int(std::min<double>(cpus, std::ceil(quota))) : cpus;
}

void set_thread_setup(bool (*set_up)()) { set_up_thread = set_up; }

int num_threads() { return forked ? 1 : wanted_threads.load(); }

int available_threads() { return team_is_busy.load(std::memory_order_relaxed) ? 1 : num_threads(); }

void set_num_threads(int64_t count) {
  if (count < 1 || count > kMaxThreads) {
    fail(Fault::Value, "set_num_threads: expected 1 to ", kMaxThreads, ", got ", count);
  }
  wanted_threads = int(count);
}

void run_tasks(int64_t count, Task task, const void* context) {
  run_tasks_on(num_threads(), count, task, context);
}

void run_tasks_on(int threads, int64_t count, Task task, const void* context) {
  if (count >= 2 && threads >= 2 && !team_is_busy && !team_is_busy.exchange(true)) {
    struct Release {
      ~Release() { team_is_busy.store(false, std::memory_order_release); }
    } release;
    if (!team || team->size() != threads || team->should_try_for_more_workers())
      replace_team(threads);
    if (team) return team->run(count, task, context);
  }
  for (int64_t index = 0; index < count; ++index) task(context, index);
}

}  // namespace tg::cpu
