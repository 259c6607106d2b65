cmake_minimum_required(VERSION 3.22)
project(tvjit VERSION 0.1.0 LANGUAGES C CXX)

option(TVJIT_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(tools/cmake/settings.cmake)
include(tools/cmake/llvm.cmake)

add_subdirectory(compiler)
add_subdirectory(runtime)
add_subdirectory(tools)

if(TVJIT_BUILD_TESTS)
  include(tools/cmake/cuda.cmake)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(tools/bench)
endif()
