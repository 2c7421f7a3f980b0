// The libraries that are installed beside the native module.
#pragma once

#include <string>

namespace tg {

bool is_installed(const std::string& file_name);
// Loads the library for good, and finds its entry point. `what` names it in the error.
void* load_entry(const std::string& file_name, const char* symbol, const char* what);

}  // namespace tg
