#include "runtime/stages/kernels.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/driver/lower.h"
#include "compiler/nest/generalize.h"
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

Plan plan_for(const Subject& subject, const Target& target) {
  return make_plan(subject.evaluated,
                   std::holds_alternative<CudaTarget>(target) ? Execution::Gpu : Execution::Host);
}

std::vector<ShownKernel> kernels_for(const Subject& subject, const Target& target) {
  std::vector<ShownKernel> kernels;
  std::vector<Step> steps = plan_for(subject, target).steps;
  for (auto [step, wish] : llvm::zip(steps, for_kernels(subject.wishes, steps.size()))) {
    const auto [nest, parameters] = at_first_sight(step.nest);
    const auto [schedule, kernel] = lower(nest, target, wish);
    const LaunchShape launch{evaluate(kernel.blocks, parameters),
                             static_cast<int>(evaluate(kernel.threads, parameters)),
                             static_cast<int>(array_bytes(kernel.body))};
    kernels.push_back({std::move(step), schedule, kernel.description, print(kernel, target), launch});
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

std::string heading_of(const Target& target) {
  if (const auto* gpu = std::get_if<CudaTarget>(&target)) return format("GPU (sm_{0})\n", gpu->arch);
  return format("Host ({0}, {1}-byte vectors)\n", host_target().cpu, host_target().vector_bytes);
}

std::string schedules_for(const Subject& subject, const Target& target) {
  std::string text;
  for (const ShownKernel& kernel : kernels_for(subject, target)) {
    const std::string launch =
        std::holds_alternative<CudaTarget>(target)
            ? gpu_launch_text(kernel.launch)
            : format("{0} on up to {1}", text::counted(kernel.launch.blocks, "work item"),
                     text::counted(kernel.launch.threads, "thread"));
    const std::string reason = kernel.step.reason.empty() ? "" : "split off: " + kernel.step.reason;
    text += format("  {0}: {1}\n{2}    schedule: {3}\n{4}{5}", kernel.source.name, launch,
                   indent(reason, "    "), to_string(kernel.schedule), indent(kernel.description, "    "),
                   indent(to_string(kernel.step.nest), "    | "));
  }
  return text;
}

std::string candidates_for(const Subject& subject, const Target& target) {
  std::string text;
  const Plan plan = plan_for(subject, target);
  for (const auto [position, step] : llvm::enumerate(plan.steps)) {
    if (plan.steps.size() > 1) text += format("  Kernel {0} of {1}\n", position + 1, plan.steps.size());
    for (const auto [number, schedule] : llvm::enumerate(candidates(at_first_sight(step.nest).first, target)))
      text += format("{0,4}  {1}\n", number, to_string(schedule));
  }
  return text;
}

/// A forced schedule is seldom legal on both targets, so this shows those that take it.
std::string each_target(const Subject& subject, std::string (*text_of)(const Subject&, const Target&)) {
  llvm::SmallVector<std::string> sections, refusals;
  for (const Target& target : {Target(subject.gpu), Target(host_target())}) {
    try {
      const std::string text = text_of(subject, target);
      if (text.empty()) return "No kernel is needed.\n";
      sections.push_back(heading_of(target) + text);
    } catch (const ValueError& error) {
      if (subject.wishes.empty()) throw;
      refusals.push_back(error.what());
    }
  }
  if (sections.empty()) fail("{0}", llvm::join(refusals.begin(), llvm::unique(refusals), "\n"));
  return llvm::join(sections, "\n");
}

}  // namespace

std::vector<ShownKernel> gpu_kernels(const Subject& subject) { return kernels_for(subject, subject.gpu); }

std::vector<ShownKernel> host_kernels(const Subject& subject) { return kernels_for(subject, host_target()); }

std::string gpu_launch_text(const LaunchShape& launch) {
  return format("{0} x {1} threads{2}", launch.blocks, launch.threads,
                launch.shared_bytes == 0 ? "" : format(", {0} bytes of shared memory", launch.shared_bytes));
}

std::string schedule_stage(const Subject& subject) { return each_target(subject, schedules_for); }

std::string candidates_stage(const Subject& subject) { return each_target(subject, candidates_for); }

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
