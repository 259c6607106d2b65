# libFuzzer targets for the parsers. The code that they drive is compiled again with coverage and sanitizers, and
# takes the place of its plain objects in tvjit_static.
set(folders runtime/frontends/tv runtime/io/npy runtime/lazy runtime/ops)
list(TRANSFORM folders PREPEND ${PROJECT_SOURCE_DIR}/)
tvjit_sources(sources ${folders})
add_library(tvjit_fuzzed OBJECT ${sources})
target_link_libraries(tvjit_fuzzed PUBLIC tvjit_static)
tvjit_precompile(tvjit_fuzzed)
target_compile_options(tvjit_fuzzed PUBLIC -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
target_link_options(tvjit_fuzzed PUBLIC -fsanitize=fuzzer,address,undefined)

foreach(name tv pattern npy)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE tvjit_fuzzed)
endforeach()
