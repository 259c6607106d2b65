cmake_minimum_required(VERSION 3.22)
project(c_consumer LANGUAGES C)

if(NOT TARGET tvjit::tvjit)
  find_package(tvjit 0.1 REQUIRED)
endif()
add_executable(c_consumer main.c)
target_link_libraries(c_consumer PRIVATE tvjit::tvjit)
