# LLVM is linked statically with its symbols hidden, since the process may hold other LLVMs.
find_package(LLVM 19.1 CONFIG HINTS /usr/lib/llvm-19/lib/cmake/llvm)
if(NOT LLVM_FOUND)
  message(FATAL_ERROR "tvjit needs LLVM 19: run tools/dev build, install llvm-19-dev, or set LLVM_DIR")
endif()

# The project's private headers, with LLVM's ADT and Support.
add_library(tvjit_internal INTERFACE)
target_include_directories(tvjit_internal INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(tvjit_internal SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_compile_definitions(tvjit_internal INTERFACE TVJIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(tvjit_internal INTERFACE LLVMSupport Threads::Threads)
# A program exports nothing unasked, and must be able to export a sanitizer's allocator.
set(is_library "$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>")
target_link_options(tvjit_internal INTERFACE "$<${is_library}:LINKER:--exclude-libs,ALL>" LINKER:--as-needed)
