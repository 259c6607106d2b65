find_package(benchmark REQUIRED)
add_executable(tvjit-time-overheads overheads.cpp)
target_link_libraries(tvjit-time-overheads PRIVATE tvjit_static benchmark::benchmark_main)

add_executable(tvjit-time-simplifier simplifier.cpp)
target_link_libraries(tvjit-time-simplifier PRIVATE tvjit_static)
tvjit_share_precompiled(tvjit_compiler tvjit-time-overheads tvjit-time-simplifier)

add_executable(tvjit-time-launch launch.cpp)
target_include_directories(tvjit-time-launch SYSTEM PRIVATE ${TVJIT_CUDA_INCLUDE_DIR})
target_link_libraries(tvjit-time-launch PRIVATE tvjit ${CMAKE_DL_LIBS})
