// What lets a series of in-place writes run to its end when memory is short.
#pragma once

namespace tg {

// Gives this thread its scratch stack, or raises. After that no map, reduction or matrix product
// that it runs on the CPU needs more memory than its operands.
void reserve_working_space();

}  // namespace tg
