// All that we ask of the operating system. One file implements it for each, as linux.cpp does.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tg::system {

// Memory. Each gives null if the system refuses.
char* allocate_aligned(int64_t bytes, int64_t alignment);  // From malloc's heap.
void free_aligned(char* block);
char* map_pages(int64_t bytes);          // Huge pages, if the size allows.
char* map_aligned_pages(int64_t bytes);  // Small pages, at a multiple of `bytes`, a power of two.
void unmap_pages(char* start, int64_t bytes);
// Frees the memory behind the whole pages in a range. They stay mapped, and lose their contents.
void discard_pages(char* begin, char* end);

struct MemoryCap {
  const char* name;
  int64_t bytes, used;
  int64_t room() const { return bytes - used; }
};
// The memory and swap that this process may fill, with `used` left at 0.
MemoryCap physical_memory();
// The tightest cap on what it may map, whether that is touched or not. This does not allocate.
MemoryCap cap_on_mappings();

int allowed_cpus();
// The quota of our container, in CPUs; 0 if there is none. `root` prefixes the paths, for tests.
double cpu_quota(const std::string& root);
int64_t l2_cache_bytes();  // At most 0 if it is unknown.

// For this thread, and for those that it starts.
void block_signals();
// A thread's first exception allocates, and ends the process if it cannot. This does so beforehand.
void prepare_to_throw();
// Returns whether the handler could be added.
bool call_in_forked_child(void (*handler)());

// Libraries stay loaded for good. After a null result, `library_error` says why.
void* open_library(const std::string& path);
void* find_symbol(void* library, const char* name);
const char* library_error();
std::string own_library_path();

// Another process sees the old file or the whole new one. A failure leaves the old.
void try_replacing_file(const std::string& path, std::string_view contents);

}  // namespace tg::system
