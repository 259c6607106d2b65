add_executable(tvjit-count-kernel ${PROJECT_SOURCE_DIR}/tools/bench/count_kernel.cpp
                                  ${PROJECT_SOURCE_DIR}/tools/common/made_up.cpp)
target_link_libraries(tvjit-count-kernel PRIVATE tvjit_static)
tvjit_share_precompiled(tvjit_compiler tvjit-count-kernel)
target_sources(test_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR}/tools/common/made_up.cpp)
target_include_directories(test_cuda_kernels SYSTEM PRIVATE ${TVJIT_CUDA_INCLUDE_DIR})

# The counts are exact, so each must meet its target or the limit in allowed.json.
find_program(python python3 HINTS ${PROJECT_BINARY_DIR}/venv/bin NO_CACHE REQUIRED)
set(report ${python} ${PROJECT_SOURCE_DIR}/tools/bench/kernel_report.py --build ${PROJECT_BINARY_DIR})
add_test(NAME cuda_kernel_counts COMMAND ${report} --check ${CMAKE_CURRENT_SOURCE_DIR}/allowed.json)
add_test(NAME cuda_kernel_architectures COMMAND ${report} --all-architectures --no-changing embedding
                                                transpose_odd_f16)

# Before compute capability 8.0, other instructions fill shared memory, round small floats and take a maximum.
add_test(NAME cuda_kernels_sm_75 COMMAND test_cuda_kernels --gtest_filter=*/0:*InPlace:SmallFloats.*:MathsOnCuda.Singles*)
tvjit_test_environment(cuda_kernels_sm_75)
set_property(TEST cuda_kernels_sm_75 APPEND PROPERTY ENVIRONMENT_MODIFICATION TVJIT_SIM_ARCH=set:75)
