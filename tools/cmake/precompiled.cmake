# Precompiled headers. They only save time: each source still includes what it uses, and `tools/dev lint` compiles
# it without them. They are named by <...> and not by path, so that ccache can share them between checkouts.

# Precompiles for `target` what most sources include, and any further headers.
function(tvjit_precompile target)
  set(standard algorithm array atomic bit chrono cmath complex functional map memory mutex numeric optional set span
               string variant vector)
  set(llvm DenseMap DenseSet MapVector STLExtras Sequence SetVector SmallVector StringExtras StringMap)
  list(TRANSFORM llvm REPLACE ".+" "llvm/ADT/\\0.h")
  set(headers ${standard} ${llvm} llvm/Support/FormatVariadic.h ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()

# Gives the remaining targets the precompiled header of the library `owner`, whose flags they must have.
function(tvjit_share_precompiled owner)
  foreach(target ${ARGN})
    target_precompile_headers(${target} REUSE_FROM ${owner})
    # A program would otherwise be compiled with -fPIE.
    target_compile_options(${target} PRIVATE ${CMAKE_CXX_COMPILE_OPTIONS_PIC})
  endforeach()
endfunction()
