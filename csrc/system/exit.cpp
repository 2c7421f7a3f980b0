// Lets the program exit while daemon threads are still inside the engine.
//
// Both functions stand in for the C++ runtime's, and only for this library, which hides them.
#include <dlfcn.h>
#include <unistd.h>
#include <unwind.h>

namespace {

const auto runtime_personality =
    reinterpret_cast<_Unwind_Personality_Fn>(dlsym(RTLD_NEXT, "__gxx_personality_v0"));

}  // namespace

// The unwinder asks this what to do with each of our frames. Python ends a daemon thread by
// unwinding it, wherever it next wants the lock: in any call back into Python, or after a kernel.
// Our destructors must not run without the lock, so the thread stays here until the process ends.
extern "C" [[gnu::used]] _Unwind_Reason_Code __gxx_personality_v0(int version,
                                                                  _Unwind_Action actions,
                                                                  _Unwind_Exception_Class kind,
                                                                  _Unwind_Exception* exception,
                                                                  _Unwind_Context* frame) {
  while (actions & _UA_FORCE_UNWIND) pause();
  return runtime_personality(version, actions, kind, exception, frame);
}

// Static objects are never destroyed: a kernel may still be reading a program that one of them
// owns.
extern "C" [[gnu::used]] int __cxa_atexit(void (*)(void*), void*, void*) noexcept { return 0; }
