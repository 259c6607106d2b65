tvjit_sources(sources .)
add_library(tvjit_compiler OBJECT ${sources})
target_link_libraries(tvjit_compiler PUBLIC tvjit_internal)
target_precompile_headers(tvjit_compiler PRIVATE ${PROJECT_SOURCE_DIR}/tools/cmake/precompiled.h)
