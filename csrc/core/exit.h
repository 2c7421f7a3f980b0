// What the core knows of the program's end.
#pragma once

namespace tg {

// Whether Python has stopped its daemon threads, which then never finish what they had begun.
inline bool (*is_exiting)() = [] { return false; };

}  // namespace tg
