// The team of threads that kernels share.
#pragma once

#include <cstdint>
#include <string>

namespace tg::cpu {

// `cpus`, or fewer under a container's quota. `root` is as for `system::cpu_quota`.
int default_num_threads(int cpus, const std::string& root);
int num_threads();
// 1 while the team is busy, as it is for a kernel that is itself part of a task.
int available_threads();
void set_num_threads(int64_t count);

// Each worker calls this as it starts, and takes no tasks if that fails.
void set_thread_setup(bool (*set_up)());

// Calls `task(context, i)` for each i below `count`, on the caller and on whichever workers are
// free. Rethrows a task's exception. Runs serially when nested, or in a forked child.
using Task = void (*)(const void* context, int64_t index);
void run_tasks(int64_t count, Task task, const void* context);
// The same with a team of exactly this size, even if the setting has changed since it was read.
void run_tasks_on(int threads, int64_t count, Task task, const void* context);

// A worker's place in the team; 0 on any other thread.
inline thread_local int worker_index = 0;

}  // namespace tg::cpu
