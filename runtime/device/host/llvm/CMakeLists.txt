# LLVM's code generator and ORC, apart from the core library so that only those who run on the host load them.
tvjit_sources(sources .)
add_library(tvjit_host MODULE ${sources})
tvjit_share_precompiled(tvjit_compiler tvjit_host)
llvm_map_components_to_libnames(llvm_libraries AsmParser OrcJIT ScalarOpts ${LLVM_NATIVE_ARCH}CodeGen)
target_link_libraries(tvjit_host PRIVATE tvjit_internal ${llvm_libraries} ${CMAKE_DL_LIBS})
target_link_options(tvjit_host PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# It is loaded by name, whatever a parent project appends to those of its libraries.
set_target_properties(tvjit_host PROPERTIES DEBUG_POSTFIX "")

# LLVM refers to zlib and zstd. Copies of them go in first, so that the module needs only the C and C++ runtimes.
find_library(TVJIT_ZLIB_ARCHIVE libz.a REQUIRED)
find_library(TVJIT_ZSTD_ARCHIVE libzstd.a REQUIRED)
target_link_options(tvjit_host PRIVATE
                    LINKER:--whole-archive,${TVJIT_ZLIB_ARCHIVE},${TVJIT_ZSTD_ARCHIVE},--no-whole-archive)
