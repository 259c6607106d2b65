# These use the shared library, as a caller would.
add_executable(test_c main.c dsl_test.c operations_test.c runtime_test.c)
set_target_properties(test_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(test_c PRIVATE -O0 -pedantic-errors)
target_link_libraries(test_c PRIVATE tvjit)
add_dependencies(test_c gpu_sim)
add_test(NAME c COMMAND test_c)
tvjit_test_environment(c)
set_property(TEST c APPEND PROPERTY ENVIRONMENT_MODIFICATION TVJIT_NUM_THREADS=set:2 TVJIT_SIM_ABORT=set:1)

# Every function of the header that returns a status, so that a new one is tested too.
set(header ${PROJECT_SOURCE_DIR}/include/tvjit/tvjit.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} text)
string(REGEX MATCHALL "TVJIT_API tvjit_status tvjit_[A-Za-z_]+" functions "${text}")
list(TRANSFORM functions REPLACE ".* (.*)" "TVJIT_FUNCTION(\\1)")
list(JOIN functions "\n" functions)
file(CONFIGURE OUTPUT functions.inc CONTENT "${functions}\n")

tvjit_test_program(test_c_nulls nulls_test.cpp)
target_include_directories(test_c_nulls SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(test_c_nulls PRIVATE tvjit)
add_test(NAME c_nulls COMMAND test_c_nulls)
tvjit_test_environment(c_nulls)
