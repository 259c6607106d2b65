# The consumers themselves are slow to build, so .ci/run calls `run` for them. The libraries' limits are those of a
# release, which carries no sanitizer.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  add_test(NAME libraries
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_libraries $<TARGET_FILE:tvjit> $<TARGET_FILE:tvjit_host>)
endif()
