// The few calls of CUDA's runtime library that a standalone file makes, forwarded to the driver: the real
// library does not run on the simulated GPU. It serves one file, built with `-cudart none -no-compress` for a
// virtual architecture, so that its PTX is plain text. The caller makes a context current.
#include <cuda.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace {

struct Extents {
  unsigned x, y, z;
};

struct File {
  std::string ptx;
  CUmodule module = nullptr;
  std::map<const void*, std::string> names;
  std::map<const void*, CUdeviceptr> variables;
};

File& file() {
  static File only;
  return only;
}

/// The simulator does not hand out the addresses of a module's variables, so this reads the initialiser from
/// the PTX: `name[size] = {1, 2}`, less any zeros at the end.
std::vector<unsigned char> bytes_of(const std::string& name) {
  const size_t start = file().ptx.find(name + "[") + name.size() + 1;
  std::string declaration = file().ptx.substr(start, file().ptx.find(';', start) - start);
  for (char& c : declaration) c = c >= '0' && c <= '9' ? c : ' ';
  std::istringstream numbers(declaration);
  size_t size = 0;
  numbers >> size;
  std::vector<unsigned char> bytes;
  for (unsigned byte = 0; numbers >> byte;) bytes.push_back(byte);
  bytes.resize(size);
  return bytes;
}

}  // namespace

// NOLINTBEGIN(*-reserved-identifier, readability-identifier-naming): the runtime's names
#pragma GCC visibility push(default)
extern "C" {

void* __cudaRegisterFatBinary(const char* const* wrapper) {
  const char* text = wrapper[1];
  while (std::strncmp(text, ".version", 8) != 0) ++text;
  file().ptx = text;
  return &file();
}

void __cudaRegisterFunction(void* /*handle*/, const void* stub, const char* name) {
  file().names[stub] = name;
}
void __cudaRegisterVar(void* /*handle*/, const void* shadow, const char* name) {
  file().names[shadow] = name;
}
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}

// Only the stubs behind `<<<...>>>` call these.
void __cudaInitModule() { std::abort(); }
void __cudaPopCallConfiguration() { std::abort(); }
void __cudaGetKernel() { std::abort(); }
void __cudaLaunchKernel() { std::abort(); }

int cudaLaunchKernel(const void* stub, Extents grid, Extents block, void** arguments, size_t shared_bytes,
                     CUstream stream) {
  if (!file().module)
    if (const CUresult error = cuModuleLoadData(&file().module, file().ptx.c_str())) return error;
  CUfunction kernel = nullptr;
  if (const CUresult error = cuModuleGetFunction(&kernel, file().module, file().names.at(stub).c_str()))
    return error;
  return cuLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes, stream,
                        arguments, nullptr);
}

int cudaMemsetAsync(CUdeviceptr address, int value, size_t bytes, CUstream stream) {
  return cuMemsetD8Async(address, value, bytes, stream);
}

int cudaGetSymbolAddress(CUdeviceptr* address, const void* shadow) {
  CUdeviceptr& variable = file().variables[shadow];
  if (variable == 0) {
    const std::vector<unsigned char> bytes = bytes_of(file().names.at(shadow));
    if (const CUresult error = cuMemAlloc(&variable, bytes.size())) return error;
    if (const CUresult error = cuMemcpyHtoD(variable, bytes.data(), bytes.size())) return error;
    if (const CUresult error = cuCtxSynchronize()) return error;
  }
  *address = variable;
  return CUDA_SUCCESS;
}
}
#pragma GCC visibility pop
// NOLINTEND(*-reserved-identifier, readability-identifier-naming)
