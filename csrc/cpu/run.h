// One function for each kernel of core/instruction.h.
#pragma once

#include "core/instruction.h"

namespace tg::cpu {

// Each source file specialises this for its own family; a missing one fails the link.
template <class Attributes>
void run(const Attributes& attributes, Views inputs, Views outputs);

template <class T>
T* data_or_null(const View* view) {
  return view ? view->data<T>() : nullptr;
}

}  // namespace tg::cpu
