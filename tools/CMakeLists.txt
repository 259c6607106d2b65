# The tools use the shared library's public API, and LLVM's Support for their flags.
tvjit_sources(sources common)
add_library(tvjit_tools_common STATIC ${sources})
target_link_libraries(tvjit_tools_common PUBLIC tvjit tvjit_internal)
tvjit_share_precompiled(tvjit_compiler tvjit_tools_common)

foreach(tool run dump demo)
  add_executable(tvjit-${tool} ${tool}/main.cpp)
  target_link_libraries(tvjit-${tool} PRIVATE tvjit_tools_common)
  tvjit_share_precompiled(tvjit_compiler tvjit-${tool})
endforeach()
