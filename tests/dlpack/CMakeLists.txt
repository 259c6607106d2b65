target_include_directories(test_dlpack SYSTEM PRIVATE ${TVJIT_CUDA_INCLUDE_DIR})

# PyTorch, which `tools/dev bench` installs, carries a recent copy of the header.
file(GLOB torch_folders ${PROJECT_BINARY_DIR}/venv/lib/python*/site-packages/torch/include/ATen)
find_file(TVJIT_DLPACK_HEADER dlpack.h HINTS ${torch_folders} PATH_SUFFIXES dlpack)
if(TVJIT_DLPACK_HEADER)
  target_compile_definitions(test_dlpack PRIVATE TVJIT_DLPACK_HEADER="${TVJIT_DLPACK_HEADER}")
endif()
