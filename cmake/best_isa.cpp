// Prints the instruction set whose kernels this processor will use.
#include <cstdio>

#include "../csrc/system/processor.h"

int main() { std::fputs(tg::system::supported_isas().front().c_str(), stdout); }
