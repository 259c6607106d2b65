# The simulated GPU: a stand-in for the CUDA driver, found through LD_LIBRARY_PATH=<build>/sim.
tvjit_sources(sources driver machine ptx)
add_library(gpu_sim SHARED ${sources})
set_target_properties(gpu_sim PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
                                         LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
target_include_directories(gpu_sim PRIVATE .)
target_include_directories(gpu_sim SYSTEM PUBLIC ${TVJIT_CUDA_INCLUDE_DIR})
target_link_libraries(gpu_sim PRIVATE tvjit_internal ${CMAKE_DL_LIBS})
tvjit_precompile(gpu_sim cuda.h)
# It runs where it is built, and its speed comes from loops over a warp's lanes becoming vector code.
target_compile_options(gpu_sim PRIVATE -O2 -march=native -ftree-vectorize -ffp-contract=off -fno-math-errno
                                       -fno-trapping-math -fno-strict-aliasing -fno-semantic-interposition)
target_link_options(gpu_sim PRIVATE LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

tvjit_sources(sources test)
tvjit_test_program(test_gpu_sim ${sources})
target_link_libraries(test_gpu_sim PRIVATE gpu_sim ${TVJIT_NVRTC_LIBRARY} ${CMAKE_DL_LIBS})
add_test(NAME gpu_sim COMMAND test_gpu_sim)
# NVRTC looks for its builtins by name alone.
cmake_path(GET TVJIT_NVRTC_LIBRARY PARENT_PATH nvrtc_folder)
set_tests_properties(gpu_sim PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/sim:${nvrtc_folder})
