tvjit_sources(sources .)
add_library(tvjit_compiler OBJECT ${sources})
target_link_libraries(tvjit_compiler PUBLIC tvjit_internal)
tvjit_precompile(tvjit_compiler)
