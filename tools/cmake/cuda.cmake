# Finds what the tests need of CUDA: TVJIT_CUDA_INCLUDE_DIR (cuda.h and nvrtc.h) and TVJIT_NVRTC_LIBRARY.
# NVIDIA's wheels, which tools/dev unpacks into the build folder, come before a toolkit.
set(cuda_roots ${PROJECT_BINARY_DIR}/cuda/nvidia/cu13 ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH}
               /usr/local/cuda)
find_path(TVJIT_CUDA_INCLUDE_DIR nvrtc.h HINTS ${cuda_roots} PATH_SUFFIXES include)
find_library(TVJIT_NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12 NAMES_PER_DIR HINTS ${cuda_roots}
             PATH_SUFFIXES lib64 lib)
if(NOT TVJIT_NVRTC_LIBRARY OR NOT EXISTS ${TVJIT_CUDA_INCLUDE_DIR}/cuda.h)
  message(FATAL_ERROR "tvjit's tests need NVRTC and the CUDA headers: run tools/dev build, "
                      "set CUDAToolkit_ROOT, or set TVJIT_BUILD_TESTS to OFF")
endif()
