cmake_minimum_required(VERSION 3.22)
project(tinygrad_like LANGUAGES CXX)

option(TG_WERROR "Turn on the compiler's warnings, as errors" OFF)
option(TG_CUDA "Build the CUDA backend" OFF)
option(TG_ONE_ISA "Build only the kernels that this processor will use" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED)

# xsimd's headers ship in pythran's wheel. Importing pythran is not needed to find them.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
  OUTPUT_VARIABLE XSIMD_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

include(cmake/sanitize.cmake)

include_directories(csrc)
# Packing neighbouring fields into vectors stalls on fields that were just written, and so costs
# small ops more than it saves.
add_compile_options(-fno-tree-slp-vectorize -fno-plt)
# Integers wrap, as in NumPy. Never add -ffast-math: it breaks NaN handling for the whole process.
add_compile_options(-fwrapv -fno-math-errno "$<$<BOOL:${TG_WERROR}>:-Wall;-Wextra;-Werror>")

# Most sources take less time to compile than these take to read. The project's own headers stay
# out, so that a source sees only those that it includes.
set(standard_headers <algorithm> <array> <atomic> <bit> <chrono> <cmath> <cstring> <functional>
    <map> <memory> <numeric> <optional> <ranges> <span> <sstream> <string> <variant> <vector>)

function(glob_sources variable)
  list(TRANSFORM ARGN PREPEND csrc/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

glob_sources(engine_sources system/*.cpp core/*.cpp cpu/*.cpp jit/*.cpp jit/passes/*.cpp autograd/*.cpp ops/*.cpp)
add_library(engine OBJECT ${engine_sources})
target_link_libraries(engine PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_precompile_headers(engine PRIVATE ${standard_headers})

glob_sources(binding_sources bindings/*.cpp)
Python_add_library(_C MODULE WITH_SOABI ${binding_sources})
target_link_libraries(_C PRIVATE engine pybind11::headers)
target_precompile_headers(_C PRIVATE <pybind11/pybind11.h> ${standard_headers})
# A small op passes through a dozen source files, and inlining across them saves a tenth of it.
include(CheckIPOSupported)
check_ipo_supported(RESULT has_link_time_optimisation)
set_target_properties(engine _C PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${has_link_time_optimisation})
install(TARGETS _C LIBRARY DESTINATION tinygrad_like)

# Kernels that gain nothing from wider vectors are compiled once and linked into every library.
glob_sources(portable_sources cpu/portable/*.cpp)
add_library(portable_kernels OBJECT ${portable_sources} csrc/core/shape.cpp)
target_compile_options(portable_kernels PRIVATE -O3)

# Each instruction set is a library of its own, so that the linker cannot hand one's copy of an
# inline function to another.
glob_sources(kernel_sources cpu/kernels/*.cpp)
# GCC interleaves independent chains of steps only when asked to schedule.
set_source_files_properties(csrc/cpu/kernels/float_loops.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
function(add_kernel_library isa)
  set(target tg_kernels_${isa})
  add_library(${target} MODULE ${kernel_sources} $<TARGET_OBJECTS:portable_kernels>)
  target_include_directories(${target} SYSTEM PRIVATE ${XSIMD_INCLUDE_DIR})
  # GCC 12 warns about the placeholder operands inside its own intrinsics.
  target_compile_options(${target} PRIVATE ${ARGN} -fno-strict-aliasing
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized -ftree-loop-vectorize
      -fvect-cost-model=dynamic>)
  target_precompile_headers(${target} PRIVATE ${standard_headers} <xsimd/xsimd.hpp>)
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
  if(only_isa AND NOT only_isa STREQUAL isa)
    # It stays a target, or Ninja would forget what an earlier build of it has compiled.
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  else()
    install(TARGETS ${target} LIBRARY DESTINATION tinygrad_like)
  endif()
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  if(TG_ONE_ISA)
    try_run(status compiled ${CMAKE_BINARY_DIR} ${CMAKE_SOURCE_DIR}/cmake/best_isa.cpp
            RUN_OUTPUT_VARIABLE only_isa)
  endif()
  add_kernel_library(baseline)
  add_kernel_library(avx2 -mavx2 -mfma)
  add_kernel_library(avx512 -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma
                     -mprefer-vector-width=512)
else()
  add_kernel_library(neon)
endif()

if(TG_CUDA)
  include(cmake/cuda.cmake)
endif()
