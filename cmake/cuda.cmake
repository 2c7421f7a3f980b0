# The CUDA backend: a library of its own, which needs only the headers in NVIDIA's wheels.

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import nvidia, pathlib; print(*(p for d in nvidia.__path__ for p in pathlib.Path(d).glob('cu*/include')), sep=';', end='')"
  OUTPUT_VARIABLE CUDA_INCLUDE_DIRS RESULT_VARIABLE lacks_wheels)
if(lacks_wheels OR NOT CUDA_INCLUDE_DIRS)
  message(FATAL_ERROR "TG_CUDA needs NVIDIA's wheels: run TG_CUDA=1 pip install \".[cuda]\"")
endif()

# The kernels' sources go into the library as text, for NVRTC.
glob_sources(kernel_files cuda/kernels/*.cuh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
foreach(path IN LISTS kernel_files)
  get_filename_component(name ${path} NAME)
  file(READ ${path} text)
  string(APPEND kernel_names "\"${name}\",\n")
  string(APPEND kernel_texts "R\"cuda(${text})cuda\",\n")
endforeach()
file(CONFIGURE OUTPUT generated/cuda_kernel_files.h @ONLY CONTENT [[
inline const char* const kKernelFileNames[] = {@kernel_names@};
inline const char* const kKernelFileTexts[] = {@kernel_texts@};
]])

glob_sources(cuda_sources cuda/*.cpp cuda/families/*.cpp)
add_library(tg_cuda MODULE ${cuda_sources} csrc/core/shape.cpp csrc/core/view.cpp csrc/system/linux.cpp)
target_include_directories(tg_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(tg_cuda SYSTEM PRIVATE ${CUDA_INCLUDE_DIRS})
target_precompile_headers(tg_cuda PRIVATE ${standard_headers} <cuda.h>)
target_link_libraries(tg_cuda PRIVATE ${CMAKE_DL_LIBS})
target_link_options(tg_cuda PRIVATE LINKER:--no-undefined)
install(TARGETS tg_cuda LIBRARY DESTINATION tinygrad_like)
