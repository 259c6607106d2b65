add_executable(tvjit-count-kernel ${PROJECT_SOURCE_DIR}/tools/bench/count_kernel.cpp
                                  ${PROJECT_SOURCE_DIR}/tools/common/made_up.cpp)
target_link_libraries(tvjit-count-kernel PRIVATE tvjit_static)
target_sources(test_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR}/tools/common/made_up.cpp)
