# The quick part of the Python suite. `tools/dev test-python` runs the folder slow/.
if(NOT TARGET tvjit_python)
  return()
endif()

get_directory_property(python DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/frontends/python DEFINITION Python_EXECUTABLE)
foreach(device cpu cuda)
  add_test(NAME python_${device} WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
           COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
                   ${python} -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR} --device=${device})
  tvjit_test_environment(python_${device})
  add_test(NAME stress_${device}
           COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
                   ${python} ${PROJECT_SOURCE_DIR}/tools/reference/stress.py --count 20 --elements 50000 --device ${device})
  tvjit_test_environment(stress_${device})
endforeach()
