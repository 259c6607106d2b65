# The quick part of the Python suite. `tools/dev test-python` runs the folder slow/.
if(NOT TARGET tvjit_python)
  return()
endif()

get_directory_property(python DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/frontends/python DEFINITION Python_EXECUTABLE)

function(tvjit_stress name)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
                                ${python} ${PROJECT_SOURCE_DIR}/tools/reference/stress.py ${ARGN})
  tvjit_test_environment(${name})
endfunction()

foreach(device cpu cuda)
  add_test(NAME python_${device} WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
           COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
                   ${python} -m pytest --quiet ${CMAKE_CURRENT_SOURCE_DIR} --device=${device})
  tvjit_test_environment(python_${device})
  tvjit_stress(stress_${device} --device ${device} --count 20 --elements 50000)
  # Other schedules start at kLargeBytes.
  tvjit_stress(stress_large_${device} --device ${device} --count 12 --elements 4000000 --least-mb 8)
endforeach()
