# The Python package, importable from python/ in the build folder. It uses the library's public API alone, so
# this folder also builds by itself against an installed tvjit, for another Python.
if(NOT PROJECT_NAME)
  cmake_minimum_required(VERSION 3.22)
  project(tvjit_python LANGUAGES CXX)
  find_package(tvjit REQUIRED)
endif()

if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_BINARY_DIR}/venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_BINARY_DIR}/venv/bin/python)
endif()
find_package(Python 3.11 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} QUIET)
if(Python_FOUND)
  find_package(nanobind 3.1 CONFIG QUIET HINTS ${Python_SITELIB}/nanobind/cmake)
endif()
if(NOT nanobind_FOUND)
  set(need "Python 3.11 or later, with its headers and nanobind")
  if(SKBUILD OR NOT PROJECT_NAME STREQUAL tvjit)
    message(FATAL_ERROR "The Python package needs ${need}")
  endif()
  message(STATUS "The Python package is left out: it needs ${need}")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/tvjit)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tvjit tvjit/*.py tvjit/py.typed)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tvjit/${module} ${package}/${module} SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# The stable ABI is used only where its component was asked for above, as `tools/dev wheel` does.
nanobind_add_module(tvjit_python STABLE_ABI NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN tvjit ${sources})
target_link_libraries(tvjit_python PRIVATE tvjit::tvjit)
target_precompile_headers(tvjit_python PRIVATE <nanobind/nanobind.h> <tvjit/tensor.h>)
target_include_directories(tvjit_python PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
target_compile_definitions(tvjit_python PRIVATE TVJIT_VERSION="${tvjit_VERSION}")
set_target_properties(tvjit_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                                              INSTALL_RPATH $ORIGIN/lib)
nanobind_add_stub(tvjit_python_stub MODULE tvjit._core OUTPUT ${package}/_core.pyi INCLUDE_PRIVATE
                  PYTHON_PATH ${package}/.. DEPENDS tvjit_python)

# The prefix is the package's own folder, so a plain install leaves this component out.
list(TRANSFORM modules PREPEND tvjit/)
install(TARGETS tvjit_python LIBRARY DESTINATION . COMPONENT Python EXCLUDE_FROM_ALL)
install(FILES ${modules} ${package}/_core.pyi DESTINATION . COMPONENT Python EXCLUDE_FROM_ALL)
