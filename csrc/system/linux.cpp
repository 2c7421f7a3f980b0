#include <cxxabi.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>
#include <tuple>
#include <vector>

#include "system/os.h"

namespace tg::system {
namespace {

constexpr int64_t kHugePage = 2 << 20;

char* aligned_down(char* address, int64_t unit) {
  return address - reinterpret_cast<uintptr_t>(address) % unit;
}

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

}  // namespace

char* allocate_aligned(int64_t bytes, int64_t alignment) {
  void* block = nullptr;
  return posix_memalign(&block, alignment, bytes) == 0 ? static_cast<char*>(block) : nullptr;
}

void free_aligned(char* block) { std::free(block); }

char* map_pages(int64_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  if (bytes >= kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
  return static_cast<char*>(memory);
}

char* map_aligned_pages(int64_t bytes) {
  char* memory = map_pages(2 * bytes);
  if (!memory) return nullptr;
  char* start = aligned_down(memory + bytes, bytes);
  munmap(memory, start - memory);
  if (start < memory + bytes) munmap(start + bytes, memory + bytes - start);
  madvise(start, bytes, MADV_NOHUGEPAGE);  // Neighbouring mappings are freed one by one.
  return start;
}

void unmap_pages(char* start, int64_t bytes) { munmap(start, bytes); }

void discard_pages(char* begin, char* end) {
  static const int64_t page = sysconf(_SC_PAGESIZE);
  begin = aligned_down(begin + page - 1, page);
  end = aligned_down(end, page);
  if (begin < end) madvise(begin, end - begin, MADV_DONTNEED);
}

MemoryCap physical_memory() {
  struct sysinfo machine{};
  sysinfo(&machine);
  const double installed = double(machine.totalram) * machine.mem_unit;
  double memory = installed;
  for (const std::string& folder : group_folders("", "memory")) {
    tighten(memory, numbers_in(folder + "/memory.max").first);
    tighten(memory, numbers_in(folder + "/memory.limit_in_bytes").first);
  }
  return {memory < installed ? "the container's memory limit (cgroup)" : "the machine's memory",
          int64_t(memory + double(machine.totalswap) * machine.mem_unit), 0};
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

int64_t l2_cache_bytes() { return sysconf(_SC_LEVEL2_CACHE_SIZE); }

void block_signals() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

// The C++ library's thread-local storage is allocated at its first use.
void prepare_to_throw() { [[maybe_unused]] void* volatile used = abi::__cxa_get_globals(); }

bool call_in_forked_child(void (*handler)()) {
  return pthread_atfork(nullptr, nullptr, handler) == 0;
}

void* open_library(const std::string& path) { return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); }
void* find_symbol(void* library, const char* name) { return dlsym(library, name); }
const char* library_error() { return dlerror(); }

std::string own_library_path() {
  Dl_info library;
  dladdr(reinterpret_cast<void*>(&open_library), &library);
  return library.dli_fname;
}

void try_replacing_file(const std::string& path, std::string_view contents) {
  std::string draft = path + ".XXXXXX";
  const int file = mkstemp(draft.data());
  if (file < 0) return;
  const bool is_whole = write(file, contents.data(), contents.size()) == std::ssize(contents);
  if (close(file) != 0 || !is_whole || std::rename(draft.c_str(), path.c_str()) != 0)
    unlink(draft.c_str());
}

}  // namespace tg::system
