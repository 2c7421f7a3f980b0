// How much of the machine this process may use. `root` prefixes /proc and /sys, for tests.
#pragma once

#include <cstdint>
#include <string>

namespace tg::cpu {

int allowed_cpus();
// The CPU quota of our control group and its ancestors, in CPUs; 0 if there is none.
double cpu_quota(const std::string& root);
int default_num_threads(int cpus, const std::string& root);
// Bytes of memory and swap.
int64_t memory_capacity();

struct MemoryCap {
  const char* name;
  int64_t bytes, used;
  int64_t room() const { return bytes - used; }
};
// The cap that leaves the least room, given that we keep `resident` bytes in memory. It does not
// allocate, so it works when there is no room at all.
MemoryCap tightest_memory_cap(int64_t resident);
// How much more the caps on address space and data allow, whether it is touched or not.
int64_t room_for_mappings();

}  // namespace tg::cpu
