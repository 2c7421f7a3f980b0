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

}  // namespace tg::cpu
