// The team of threads that kernels share.
#pragma once

#include <cstdint>

namespace tg::cpu {

int num_threads();
void set_num_threads(int64_t count);

// Calls `task(context, i)` for each i below `count`, on the caller and on whichever workers are
// free. Rethrows a task's exception. Runs serially when nested, or in a forked child.
using Task = void (*)(const void* context, int64_t index);
void run_tasks(int64_t count, Task task, const void* context);

}  // namespace tg::cpu
