# Runs the code blocks of the README and the docs. See test_blocks.py.
if(NOT TARGET tvjit_python)
  return()
endif()

get_directory_property(python DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/frontends/python DEFINITION Python_EXECUTABLE)
add_test(NAME docs WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
         COMMAND ${CMAKE_COMMAND} -E env TVJIT_BUILD_DIR=${PROJECT_BINARY_DIR} CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER}
                 ${python} -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR})
tvjit_test_environment(docs)
