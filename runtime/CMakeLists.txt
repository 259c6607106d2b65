tvjit_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/(device/host/llvm|frontends/python)/[^/]*$")
add_library(tvjit_runtime OBJECT ${sources})
tvjit_share_precompiled(tvjit_compiler tvjit_runtime)
target_link_libraries(tvjit_runtime PUBLIC tvjit_internal ${CMAKE_DL_LIBS})
# This check of UBSan's reads the bytes before a function, and a kernel starts on a page of its own.
set_property(SOURCE device/host/backend.cpp device/host/thread_pool.cpp APPEND PROPERTY COMPILE_OPTIONS
             $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

# Users' kernels are compiled after the text of these headers.
set(device_headers "")
foreach(name host_device coord tensor_wrap half)
  set(header ${PROJECT_SOURCE_DIR}/include/tvjit/${name}.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX REPLACE "#(pragma once|include)[^\n]*\n" "" text "${text}")
  string(APPEND device_headers "${text}")
endforeach()
file(CONFIGURE OUTPUT generated/device_headers.inc CONTENT "R\"header(@device_headers@)header\"\n" @ONLY)
target_include_directories(tvjit_runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_library(tvjit SHARED)
add_library(tvjit::tvjit ALIAS tvjit)
target_link_libraries(tvjit PRIVATE tvjit_compiler tvjit_runtime)
target_include_directories(tvjit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(tvjit PUBLIC cxx_std_20)
set_target_properties(tvjit PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                       LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(tvjit PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Worker threads and fork handlers run its code for as long as the process lives.
target_link_options(tvjit PRIVATE LINKER:-z,nodelete)

add_subdirectory(device/host/llvm)
add_dependencies(tvjit tvjit_host)
