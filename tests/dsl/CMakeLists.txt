tvjit_test_program(test_dsl kernel_test.cpp)
target_link_libraries(test_dsl PRIVATE tvjit_static)
target_include_directories(test_dsl SYSTEM PRIVATE ${TVJIT_CUDA_INCLUDE_DIR})
add_dependencies(test_dsl gpu_sim)
add_test(NAME dsl COMMAND test_dsl)
tvjit_test_environment(dsl)

add_library(cudart_shim SHARED cudart_shim.cpp)
target_link_libraries(cudart_shim PRIVATE gpu_sim)
target_compile_options(cudart_shim PRIVATE -O0)

if(NOT TARGET tvjit_python)
  return()
endif()

# These run a small share. `tools/dev test-dsl` runs 500 programs and builds every workload.
get_directory_property(python DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/frontends/python DEFINITION Python_EXECUTABLE)
foreach(name accessors maps standalone)
  add_test(NAME dsl_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
           COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
                   ${python} -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py
                   --nvcc=$<$<BOOL:${TVJIT_NVCC}>:${TVJIT_NVCC}>)
  tvjit_test_environment(dsl_${name})
endforeach()
