# Adds to test_views the rows of the documentation's tables, and the device compilers.
set(page ${PROJECT_SOURCE_DIR}/docs/source-apis.md)
set(script ${CMAKE_CURRENT_SOURCE_DIR}/doc_rows.awk)
add_custom_command(OUTPUT doc_rows.inc COMMAND awk -f ${script} ${page} > doc_rows.inc DEPENDS ${script} ${page})
add_custom_target(doc_rows DEPENDS doc_rows.inc)
add_dependencies(test_views doc_rows)

target_include_directories(test_views SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${TVJIT_CUDA_INCLUDE_DIR})
target_compile_definitions(test_views PRIVATE TVJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_views PRIVATE ${TVJIT_NVRTC_LIBRARY})

find_program(TVJIT_NVCC nvcc HINTS ${TVJIT_CUDA_INCLUDE_DIR}/../bin /usr/local/cuda/bin)
if(TVJIT_NVCC)
  add_test(NAME views_nvcc
           COMMAND ${TVJIT_NVCC} -Werror all-warnings -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
                   -c ${CMAKE_CURRENT_SOURCE_DIR}/kernel.cu -o kernel.o)
else()
  message(STATUS "No nvcc: the accessor headers are tested with NVRTC alone")
endif()
