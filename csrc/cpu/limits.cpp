#include "cpu/limits.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <thread>
#include <tuple>
#include <vector>

namespace tg::cpu {
namespace {

// The folders of our control group and its ancestors, in cgroup v2 and in v1's `controller`.
std::vector<std::string> group_folders(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // id:controllers:path
    const size_t first = line.find(':'), second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string names = line.substr(first + 1, second - first - 1);
    std::vector<std::string> mounts = {names};
    if (!names.empty()) {
      if (("," + names + ",").find("," + controller + ",") == std::string::npos) continue;
      mounts.push_back(controller);
    }
    for (std::string path = line.substr(second + 1);; path.erase(path.rfind('/'))) {
      for (const auto& mount : mounts) folders.push_back(root + "/sys/fs/cgroup/" + mount + path);
      if (path.find('/') == std::string::npos) break;
    }
  }
  return folders;
}

// The numbers at the start of a file; 0 where there is none, as for "max".
std::pair<double, double> numbers_in(const std::string& path) {
  double first = 0, second = 0;
  std::ifstream(path) >> first >> second;
  return {first, second};
}

void tighten(double& limit, double other) {
  if (other > 0 && (limit == 0 || other < limit)) limit = other;
}

const MemoryCap physical_cap = [] {
  struct sysinfo machine{};
  sysinfo(&machine);
  const double installed = double(machine.totalram) * machine.mem_unit;
  double memory = installed;
  for (const std::string& folder : group_folders("", "memory")) {
    tighten(memory, numbers_in(folder + "/memory.max").first);
    tighten(memory, numbers_in(folder + "/memory.limit_in_bytes").first);
  }
  return MemoryCap{
      memory < installed ? "the container's memory limit (cgroup)" : "the machine's memory",
      int64_t(memory + double(machine.totalswap) * machine.mem_unit), 0};
}();

// All our mappings, and the private writable ones among them.
std::pair<int64_t, int64_t> mapped_bytes() {
  char text[256] = {};
  long all = 0, data = 0;
  if (const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC); file >= 0) {
    if (read(file, text, sizeof text - 1) > 0)
      std::sscanf(text, "%ld %*s %*s %*s %*s %ld", &all, &data);
    close(file);
  }
  const int64_t page = sysconf(_SC_PAGESIZE);
  return {all * page, data * page};
}

MemoryCap cap_on_mappings() {
  const auto limit_of = [](int resource) {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return int64_t(std::min<rlim_t>(limit.rlim_cur, INT64_MAX));
  };
  MemoryCap all{"the cap on address space (ulimit -v, RLIMIT_AS)", limit_of(RLIMIT_AS), 0},
      data{"the cap on data (ulimit -d, RLIMIT_DATA)", limit_of(RLIMIT_DATA), 0};
  if (std::min(all.bytes, data.bytes) < INT64_MAX) std::tie(all.used, data.used) = mapped_bytes();
  return all.room() <= data.room() ? all : data;
}

}  // namespace

int allowed_cpus() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
  return std::max(1, int(std::thread::hardware_concurrency()));
}

double cpu_quota(const std::string& root) {
  double cpus = 0;
  for (const std::string& folder : group_folders(root, "cpu")) {
    const auto [quota, period] = numbers_in(folder + "/cpu.max");
    if (period > 0) tighten(cpus, quota / period);
    const double v1_period = numbers_in(folder + "/cpu.cfs_period_us").first;
    if (v1_period > 0) tighten(cpus, numbers_in(folder + "/cpu.cfs_quota_us").first / v1_period);
  }
  return cpus;
}

int default_num_threads(int cpus, const std::string& root) {
  const double quota = cpu_quota(root);
  return quota > 0 ? int(std::min<double>(cpus, std::ceil(quota))) : cpus;
}

int64_t memory_capacity() { return physical_cap.bytes; }

MemoryCap tightest_memory_cap(int64_t resident) {
  return std::min<MemoryCap>(
      {physical_cap.name, physical_cap.bytes, resident}, cap_on_mappings(),
      [](const MemoryCap& a, const MemoryCap& b) { return a.room() < b.room(); });
}

int64_t room_for_mappings() { return cap_on_mappings().room(); }

}  // namespace tg::cpu
