// Only instructions that cannot fail are queued. So a bad index raises at its own op, as without
// the jit, before any later Python has run.
#pragma once

#include "jit/trace.h"

namespace tg::jit {

// False if an index is out of range, or has not been computed yet.
bool indices_are_known_valid(const Instruction& instruction, Trace& trace);

// Remembers which of a queued instruction's outputs are positions, and so need no check.
void note_positions(const Instruction& instruction, Trace& trace);

}  // namespace tg::jit
