// Runs programs in turn on the CUDA device, for kernel_report.py to read the simulator's counts. Then it
// prints the processor time that the last one takes from graph to cubin, and what NVRTC takes for a bare
// transpose.
#include <ctime>
#include <iostream>

#include <llvm/Support/CommandLine.h>

#include "compiler/support/fail.h"
#include "runtime/device/toolchain.h"
#include "tools/common/made_up.h"

namespace {

using namespace tvjit;

const KernelSource kBareTranspose{"transpose", R"(
extern "C" __global__ void transpose(const float* __restrict__ in, float* __restrict__ out, int rows, int columns) {
  __shared__ float tile[32][33];
  const int row = blockIdx.y * 32, column = blockIdx.x * 32;
  for (int k = 0; k < 32; k += 8) {
    const int y = threadIdx.y + k, x = threadIdx.x;
    if (row + y < rows && column + x < columns) tile[y][x] = in[(row + y) * columns + column + x];
  }
  __syncthreads();
  for (int k = 0; k < 32; k += 8) {
    const int y = threadIdx.y + k, x = threadIdx.x;
    if (column + y < columns && row + x < rows) out[(column + y) * rows + row + x] = tile[x][y];
  }
})"};

/// Only indices affect the counts, so the other inputs are left unwritten.
void run(const Program& program) {
  std::vector<Operand> inputs;
  for (const Program::Port& port : program.inputs())
    inputs.emplace_back(port.values ? tools::make_up(port, inputs.size()).to(Device::cuda())
                                    : Tensor::empty(port.dtype, port.shape, Device::cuda()));
  program.function(Device::cuda())(inputs);
  synchronize(Device::cuda());
}

double best_milliseconds(llvm::function_ref<void()> work) {
  std::clock_t best = std::numeric_limits<std::clock_t>::max();
  for (int round = 0; round < 3; ++round) {
    const std::clock_t start = std::clock();
    work();
    best = std::min(best, std::clock() - start);
  }
  return 1000.0 * static_cast<double>(best) / CLOCKS_PER_SEC;
}

}  // namespace

int main(int count, char** arguments) try {
  namespace cl = llvm::cl;
  const cl::list<std::string> texts(cl::Positional, cl::OneOrMore, cl::desc("PROGRAM_TEXT..."));
  const cl::opt<bool> times("time", cl::desc("Time the compiler"));
  const cl::opt<bool> everywhere("all-architectures",
                                 cl::desc("Compile for each architecture that NVRTC lists"));
  cl::ParseCommandLineOptions(count, arguments);

  for (const std::string& text : texts) run(Program::parse(text));
  const Program last = Program::parse(texts[texts.size() - 1]);
  const auto compile = [&](int arch) { std::ignore = last.dump("ptx", {format("sm_{0}", arch)}); };
  if (everywhere) llvm::for_each(cuda_architectures(), compile);
  if (times)
    std::cout << best_milliseconds([&] { compile(90); }) << " "
              << best_milliseconds([&] { compile_cuda(kBareTranspose, 90); }) << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
