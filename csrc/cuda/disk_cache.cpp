// An entry is a checksum, the whole key and the value.
#include "cuda/disk_cache.h"

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "system/os.h"

namespace tg::cuda {
namespace {

constexpr size_t kDigits = 16;

std::string digest(std::string_view bytes) {
  char digits[kDigits + 1];
  std::snprintf(digits, sizeof digits, "%016llx", static_cast<unsigned long long>(hash_of(bytes)));
  return digits;
}

std::string path_of(const std::string& folder, const std::string& key) {
  return folder + "/" + digest(key) + ".kernel";
}

}  // namespace

uint64_t hash_of(std::string_view bytes) {  // FNV-1a
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

std::optional<std::string> read_cached(const std::string& folder, const std::string& key) {
  std::ostringstream contents;
  contents << std::ifstream(path_of(folder, key), std::ios::binary).rdbuf();
  const std::string_view entry = contents.view(),
                         body = entry.substr(std::min(kDigits, entry.size()));
  if (!entry.starts_with(digest(body)) || !body.starts_with(key + '\0')) return std::nullopt;
  return std::string(body.substr(key.size() + 1));
}

void write_cached(const std::string& folder, const std::string& key, const std::string& value) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const std::string body = key + '\0' + value;
  system::try_replacing_file(path_of(folder, key), digest(body) + body);
}

}  // namespace tg::cuda
