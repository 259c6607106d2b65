# Takes tvjit from the git URL in TVJIT_URL, or else from an installed tree.
cmake_minimum_required(VERSION 3.22)
project(consumer VERSION 1 LANGUAGES C CXX)
enable_testing()

if(TVJIT_URL)
  include(FetchContent)
  FetchContent_Declare(tvjit GIT_REPOSITORY ${TVJIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(tvjit)
else()
  find_package(tvjit 0.1 REQUIRED)
endif()

add_executable(cpp_consumer main.cpp)
target_link_libraries(cpp_consumer PRIVATE tvjit::tvjit)
add_subdirectory(../c c)

# All that tvjit asks of those who link to it is its headers and C++20.
foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS LINK_OPTIONS)
  string(APPEND leaks "$<TARGET_PROPERTY:cpp_consumer,${property}>")
endforeach()
foreach(property CXX_STANDARD CXX_VISIBILITY_PRESET POSITION_INDEPENDENT_CODE RUNTIME_OUTPUT_DIRECTORY)
  get_property(value TARGET cpp_consumer PROPERTY ${property})
  string(APPEND leaks "${value}")
endforeach()
string(APPEND leaks "$<FILTER:$<TARGET_PROPERTY:cpp_consumer,INCLUDE_DIRECTORIES>,EXCLUDE,(tvjit-src|moved here)/include$>")
file(GENERATE OUTPUT leaks.txt CONTENT "${leaks}")
