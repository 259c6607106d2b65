# Each .tv file here is a test of the tools: its `# RUN:` lines are shell commands, most of which end in FileCheck.
file(GLOB files CONFIGURE_DEPENDS *.tv)
foreach(file ${files})
  cmake_path(GET file STEM name)
  add_test(NAME tools_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run_lines ${file})
endforeach()

find_program(python python3 HINTS ${PROJECT_BINARY_DIR}/venv/bin NO_CACHE)
add_test(NAME tools_files COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/files_test.py)
set_tests_properties(tools_files PROPERTIES SKIP_REGULAR_EXPRESSION "No module named")

get_directory_property(tests TESTS)
set(environment PATH=path_list_prepend:${LLVM_TOOLS_BINARY_DIR} PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin
                TVJIT_CACHE_DIR=set:${CMAKE_CURRENT_BINARY_DIR}/cache)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT_MODIFICATION "${environment}")
