// Moving values between devices.
#pragma once

#include "core/instruction.h"

namespace tg {

// Copies between contiguous views of one shape and dtype, of which just one is on the CPU.
void transfer(const View& source, const View& destination);

// The view itself if it is there already; else a contiguous copy.
View moved_to(const View& view, Backend& backend);

// For an instruction whose views are on several devices. Moves 0-d CPU tensors and indices to the
// device of the rest, and raises for anything else.
void submit_across_devices(const Instruction& instruction);

}  // namespace tg
