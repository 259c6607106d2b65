find_package(GTest REQUIRED)

add_library(tvjit_test_main OBJECT main.cpp)
target_link_libraries(tvjit_test_main PUBLIC tvjit_internal GTest::gmock)
target_compile_options(tvjit_test_main PRIVATE -O0)
tvjit_precompile(tvjit_test_main filesystem fstream future random thread gmock/gmock.h gtest/gtest.h)

# Makes a program of GoogleTest tests from the remaining arguments. They take longer to optimise than to run.
function(tvjit_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE tvjit_test_main)
  # In a precompiled header, GoogleTest's macros no longer count as a system header's.
  target_compile_options(${name} PRIVATE -O0 -Wno-dangling-else)
  tvjit_share_precompiled(tvjit_test_main ${name})
endfunction()

add_subdirectory(gpu_sim)

# The library with its private symbols in reach.
add_library(tvjit_static STATIC $<TARGET_OBJECTS:tvjit_compiler> $<TARGET_OBJECTS:tvjit_runtime>)
target_link_libraries(tvjit_static PUBLIC tvjit_internal ${CMAKE_DL_LIBS})

# A build with a sanitizer borrows them from a plain one, which saves minutes.
option(TVJIT_TESTS_BUILD_MODULES "Build the host module and the simulated GPU along with any test" ON)
if(TVJIT_TESTS_BUILD_MODULES)
  add_dependencies(tvjit_static tvjit_host gpu_sim)
endif()

# Gives the test `name` the simulated GPU as its CUDA driver, and a kernel cache in the build folder.
function(tvjit_test_environment name)
  set(environment TVJIT_CACHE_DIR=set:${PROJECT_BINARY_DIR}/tests/cache
                  LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/sim)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION "${environment}")
endfunction()

# Makes the program `test_<name>` from the sources in the folder `name`.
function(tvjit_test name)
  tvjit_sources(sources ${name})
  tvjit_test_program(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE tvjit_static)
  add_test(NAME ${name} COMMAND test_${name})
  tvjit_test_environment(${name})
endfunction()

tvjit_test(views)
add_subdirectory(views)
tvjit_test(compiler)
target_compile_definitions(test_compiler PRIVATE TVJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
tvjit_test(runtime)
target_include_directories(test_runtime SYSTEM PRIVATE ${TVJIT_CUDA_INCLUDE_DIR})
tvjit_test(tensor)
target_include_directories(test_tensor SYSTEM PRIVATE ${TVJIT_CUDA_INCLUDE_DIR})
tvjit_test(faults)
target_include_directories(test_faults SYSTEM PRIVATE ${TVJIT_CUDA_INCLUDE_DIR})
set_property(TEST faults PROPERTY ENVIRONMENT GTEST_FILTER=-Slow*)
# Again on a GPU that has no memory pools. With nothing kept idle, the checks for leaks hold as they are.
foreach(name runtime faults)
  add_test(NAME ${name}_without_pools COMMAND test_${name} --gtest_filter=On*:*Driver*:*cuda*)
  tvjit_test_environment(${name}_without_pools)
  set_property(TEST ${name}_without_pools PROPERTY ENVIRONMENT TVJIT_SIM_POOLS=0 TVJIT_POOL_MB=0)
endforeach()
# These take minutes and 5 GB, so only `ctest -C slow` has them.
foreach(name Size Evaluations Kernels)
  add_test(NAME slow_${name} COMMAND test_faults --gtest_filter=Slow${name}.* CONFIGURATIONS slow)
  tvjit_test_environment(slow_${name})
endforeach()
tvjit_test(host_kernels)
target_compile_options(test_host_kernels PRIVATE -O1)
set_target_properties(test_host_kernels PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_compile_definitions(test_host_kernels PRIVATE TVJIT_LLC="${LLVM_TOOLS_BINARY_DIR}/llc")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_test(NAME host_kernels_avx2 COMMAND ${CMAKE_COMMAND} -E env TVJIT_CPU=haswell $<TARGET_FILE:test_host_kernels>)
  tvjit_test_environment(host_kernels_avx2)
  add_test(NAME host_maths_without_fma COMMAND ${CMAKE_COMMAND} -E env TVJIT_CPU=x86-64-v2
                                               $<TARGET_FILE:test_host_kernels> --gtest_filter=Maths.HasTheSameBits*)
  tvjit_test_environment(host_maths_without_fma)
endif()
tvjit_test(schedules)
target_sources(test_schedules PRIVATE ${PROJECT_SOURCE_DIR}/tools/common/made_up.cpp)
target_compile_definitions(test_schedules PRIVATE TVJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
tvjit_test(dlpack)
add_subdirectory(dlpack)
add_subdirectory(c)
add_subdirectory(consumers)
add_subdirectory(programs)
tvjit_test(text)
add_subdirectory(tools)

option(TVJIT_BUILD_FUZZERS "Build the libFuzzer targets, which need Clang" OFF)
if(TVJIT_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()
tvjit_test(cuda_kernels)
add_subdirectory(cuda_kernels)
add_subdirectory(python)
add_subdirectory(dsl)
add_subdirectory(docs)
