#pragma once

#include <cuda.h>
#include <nvrtc.h>

#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "../control.h"

#define OK(call) EXPECT_EQ(call, CUDA_SUCCESS)

/// Each test has a context of its own, and must take every violation that it causes.
class Simulated : public testing::Test {
 protected:
  void SetUp() override {
    sim.configure({});
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
  }

  void TearDown() override {
    EXPECT_THAT(sim.take_violations(), testing::IsEmpty());
    OK(cuDevicePrimaryCtxRelease(0));
  }

  void expect_violation(CUresult result, const std::string& message) {
    EXPECT_NE(result, CUDA_SUCCESS) << message;
    EXPECT_THAT(sim.take_violations(), testing::ElementsAre(testing::HasSubstr(message)));
  }

  /// Loads a kernel in which `i` is the thread's position in the grid.
  CUfunction compile(const std::string& parameters, const std::string& body) {
    const std::string source = "extern \"C\" __global__ void k(" + parameters +
                               ") { int i = blockIdx.x * blockDim.x + threadIdx.x;\n" + body + "}";
    const std::vector options{"-arch=sm_90", "-lineinfo", "--fmad=false", "-w"};
    nvrtcProgram program = nullptr;
    nvrtcCreateProgram(&program, source.c_str(), "k.cu", 0, nullptr, nullptr);
    EXPECT_EQ(nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()), NVRTC_SUCCESS)
        << source;
    size_t size = 0;
    nvrtcGetCUBINSize(program, &size);
    std::string cubin(size, 0);
    nvrtcGetCUBIN(program, cubin.data());
    nvrtcDestroyProgram(&program);
    return load(cubin);
  }

  CUfunction load(const std::string& image) {
    CUfunction function = nullptr;
    OK(cuModuleLoadData(&module, image.c_str()));
    OK(cuModuleGetFunction(&function, module, "k"));
    return function;
  }

  template <class... Arguments>
  CUresult launch(CUfunction kernel, unsigned blocks, unsigned threads, Arguments... arguments) {
    std::vector<void*> pointers{&arguments...};
    return cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, pointers.data(),
                          nullptr);
  }

  static CUdeviceptr allocate(size_t bytes) {
    CUdeviceptr address = 0;
    OK(cuMemAlloc(&address, bytes));
    return address;
  }

  template <class T>
  static CUdeviceptr upload(const std::vector<T>& values) {
    const CUdeviceptr address = allocate(values.size() * sizeof(T));
    OK(cuMemcpyHtoD(address, values.data(), values.size() * sizeof(T)));
    return address;
  }

  static CUdeviceptr zeros(size_t bytes) { return upload(std::vector<char>(bytes)); }

  template <class T>
  static std::vector<T> download(CUdeviceptr address, size_t count) {
    std::vector<T> values(count);
    OK(cuMemcpyDtoH(values.data(), address, count * sizeof(T)));
    return values;
  }

  static CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
    CUstream created = nullptr;
    OK(cuStreamCreate(&created, flags));
    return created;
  }

  gpu_sim::Control& sim = *gpu_sim::control();
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUstream stream = nullptr;
  unsigned shared_bytes = 0;
};
