find_package(GTest REQUIRED)

add_subdirectory(gpu_sim)

# The library with its private symbols in reach.
add_library(tvjit_static STATIC $<TARGET_OBJECTS:tvjit_compiler> $<TARGET_OBJECTS:tvjit_runtime>)
target_link_libraries(tvjit_static PUBLIC tvjit_internal Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(tvjit_static tvjit_host)

# Gives the test `name` the simulated GPU as its CUDA driver, and a kernel cache in the build folder.
function(tvjit_test_environment name)
  set(environment TVJIT_CACHE_DIR=set:${PROJECT_BINARY_DIR}/tests/cache
                  LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/sim)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION "${environment}")
endfunction()

# Makes the program `test_<name>` from the sources in the folder `name`.
function(tvjit_test name)
  tvjit_sources(sources ${name})
  if(sources)
    add_executable(test_${name} ${sources})
    target_link_libraries(test_${name} PRIVATE tvjit_static GTest::gmock GTest::gtest_main)
    target_compile_options(test_${name} PRIVATE -O0)
    add_test(NAME ${name} COMMAND test_${name})
    add_dependencies(test_${name} gpu_sim)
    tvjit_test_environment(${name})
  endif()
endfunction()

tvjit_test(views)
add_subdirectory(views)
tvjit_test(compiler)
target_compile_definitions(test_compiler PRIVATE TVJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
tvjit_test(runtime)
target_include_directories(test_runtime SYSTEM PRIVATE ${TVJIT_CUDA_INCLUDE_DIR})
tvjit_test(tensor)
target_include_directories(test_tensor SYSTEM PRIVATE ${TVJIT_CUDA_INCLUDE_DIR})
tvjit_test(host_kernels)
target_compile_options(test_host_kernels PRIVATE -O1)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_test(NAME host_kernels_avx2 COMMAND ${CMAKE_COMMAND} -E env TVJIT_CPU=haswell $<TARGET_FILE:test_host_kernels>)
  tvjit_test_environment(host_kernels_avx2)
endif()
add_subdirectory(programs)
tvjit_test(text)
add_subdirectory(tools)

option(TVJIT_BUILD_FUZZERS "Build the libFuzzer targets, which need Clang" OFF)
if(TVJIT_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()
