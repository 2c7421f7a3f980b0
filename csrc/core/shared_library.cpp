#include "core/shared_library.h"

#include <dlfcn.h>

#include "core/error.h"

namespace tg {

std::string path_beside_module(const std::string& file_name) {
  Dl_info module;
  dladdr(reinterpret_cast<void*>(&load_entry), &module);
  const std::string path = module.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + file_name;
}

void* load_entry(const std::string& file_name, const char* symbol, const char* what) {
  void* handle = dlopen(path_beside_module(file_name).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = handle ? dlsym(handle, symbol) : nullptr;
  if (!entry) fail(Fault::Runtime, "cannot load ", what, ": ", dlerror());
  return entry;
}

}  // namespace tg
