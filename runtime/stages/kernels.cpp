#include "runtime/stages/kernels.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/nest/generalize.h"
#include "compiler/schedule/schedule.h"
#include "compiler/support/text.h"
#include "runtime/device/toolchain.h"

namespace tvjit::inspect {
namespace {

int64_t array_bytes(const ir::Block& block) {
  int64_t bytes = 0;
  for (const ir::Value instruction : block) {
    if (instruction->code == ir::Code::Array) bytes += instruction->immediate * instruction->type.bytes();
    bytes += array_bytes(instruction->body) + array_bytes(instruction->otherwise);
  }
  return bytes;
}

template <class Target>
std::vector<ShownKernel> kernels_for(const Graph& graph, Execution execution, const Target& target) {
  std::vector<ShownKernel> kernels;
  for (Step& step : make_plan(graph, execution).steps) {
    const auto [nest, parameters] = at_first_sight(step.nest);
    const ir::Kernel kernel = schedule(nest, target);
    const LaunchShape launch{evaluate(kernel.blocks, parameters),
                             static_cast<int>(evaluate(kernel.threads, parameters)),
                             static_cast<int>(array_bytes(kernel.body))};
    kernels.push_back({std::move(step), kernel.description, print(kernel, target), launch});
  }
  return kernels;
}

/// The text of each kernel under a heading, in a language whose comments start with `comment`.
std::string each_kernel(llvm::ArrayRef<ShownKernel> kernels, std::string_view comment,
                        llvm::function_ref<std::string(const ShownKernel&)> text_of) {
  if (kernels.empty()) return format("{0} No kernel is needed.\n", comment);
  std::string text;
  for (auto [position, kernel] : llvm::enumerate(kernels)) {
    if (kernels.size() > 1)
      text += format("{0}{1} Kernel {2} of {3}\n", position == 0 ? "" : "\n", comment, position + 1,
                     kernels.size());
    text.append(llvm::StringRef(text_of(kernel)).rtrim(llvm::StringRef("\n\0", 2))).append("\n");
  }
  return text;
}

std::string schedule_text(const ShownKernel& kernel, std::string_view launch) {
  const std::string reason = kernel.step.reason.empty() ? "" : "split off: " + kernel.step.reason;
  return format("  {0}: {1}\n{2}{3}{4}", kernel.source.name, launch, indent(reason, "    "),
                indent(kernel.description, "    "), indent(to_string(kernel.step.nest), "    | "));
}

}  // namespace

std::vector<ShownKernel> gpu_kernels(const Subject& subject) {
  return kernels_for(subject.evaluated, Execution::Gpu, subject.gpu);
}

std::vector<ShownKernel> host_kernels(const Subject& subject) {
  return kernels_for(subject.evaluated, Execution::Host, host_target());
}

std::string gpu_launch_text(const LaunchShape& launch) {
  return format("{0} x {1} threads{2}", launch.blocks, launch.threads,
                launch.shared_bytes == 0 ? "" : format(", {0} bytes of shared memory", launch.shared_bytes));
}

std::string schedule_stage(const Subject& subject) {
  const std::vector<ShownKernel> on_gpu = gpu_kernels(subject);
  if (on_gpu.empty()) return "No kernel is needed.\n";
  std::string text = format("GPU (sm_{0})\n", subject.gpu.arch);
  for (const ShownKernel& kernel : on_gpu) text += schedule_text(kernel, gpu_launch_text(kernel.launch));
  text += format("\nHost ({0}, {1}-byte vectors)\n", host_target().cpu, host_target().vector_bytes);
  for (const ShownKernel& kernel : host_kernels(subject))
    text += schedule_text(kernel, format("{0} on up to {1}", text::counted(kernel.launch.blocks, "work item"),
                                         text::counted(kernel.launch.threads, "thread")));
  return text;
}

std::string cuda_stage(const Subject& subject) {
  return each_kernel(gpu_kernels(subject), "//", [](const ShownKernel& kernel) {
    return format("// Launch: {0}\n{1}", gpu_launch_text(kernel.launch), kernel.source.text);
  });
}

std::string ptx_stage(const Subject& subject) {
  return each_kernel(gpu_kernels(subject), "//", [&](const ShownKernel& kernel) {
    const CudaBinary binary = compile_cuda(kernel.source, subject.gpu.arch);
    return format("// {0} registers, {1} bytes of shared memory, {2} bytes of stack and spills\n{3}",
                  binary.registers, binary.shared_bytes, binary.local_bytes, binary.ptx);
  });
}

std::string llvm_stage(const Subject& subject) {
  return each_kernel(host_kernels(subject), ";",
                     [](const ShownKernel& kernel) { return kernel.source.text; });
}

std::string asm_stage(const Subject& subject) {
  return each_kernel(host_kernels(subject), "#",
                     [](const ShownKernel& kernel) { return host_assembly(kernel.source, host_target()); });
}

}  // namespace tvjit::inspect
