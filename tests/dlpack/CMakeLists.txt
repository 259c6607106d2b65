target_include_directories(test_dlpack SYSTEM PRIVATE ${TVJIT_CUDA_INCLUDE_DIR})

# tools/dev names the copy in the package apache-tvm-ffi.
find_file(TVJIT_DLPACK_HEADER dlpack/dlpack.h)
if(TVJIT_DLPACK_HEADER)
  target_compile_definitions(test_dlpack PRIVATE TVJIT_DLPACK_HEADER="${TVJIT_DLPACK_HEADER}")
endif()
