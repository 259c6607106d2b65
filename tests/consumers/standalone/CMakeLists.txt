# A program with a standalone file and no tvjit library. It runs on the simulated GPU, through the two libraries in
# SIMULATOR, so nvcc leaves out CUDA's runtime and keeps the PTX as text.
cmake_minimum_required(VERSION 3.22)
project(standalone_consumer LANGUAGES C CUDA)
if(NOT COMMAND tvjit_add_standalone)
  find_package(tvjit 0.1 REQUIRED)
endif()

add_executable(standalone_consumer main.c)
tvjit_add_standalone(standalone_consumer channels_last.tv ANY_BATCH)

set_target_properties(standalone_consumer PROPERTIES CUDA_ARCHITECTURES 90-virtual CUDA_RUNTIME_LIBRARY None)
target_compile_options(standalone_consumer PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-no-compress>)
target_include_directories(standalone_consumer PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(standalone_consumer PRIVATE ${SIMULATOR})
