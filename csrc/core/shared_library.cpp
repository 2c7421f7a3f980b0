#include "core/shared_library.h"

#include <filesystem>

#include "core/error.h"
#include "system/os.h"

namespace tg {
namespace {

std::filesystem::path path_beside_module(const std::string& file_name) {
  return std::filesystem::path(system::own_library_path()).replace_filename(file_name);
}

}  // namespace

bool is_installed(const std::string& file_name) {
  std::error_code ignored;
  return std::filesystem::exists(path_beside_module(file_name), ignored);
}

void* load_entry(const std::string& file_name, const char* symbol, const char* what) {
  void* library = system::open_library(path_beside_module(file_name).string());
  void* entry = library ? system::find_symbol(library, symbol) : nullptr;
  if (!entry) fail(Fault::Runtime, "cannot load ", what, ": ", system::library_error());
  return entry;
}

}  // namespace tg
