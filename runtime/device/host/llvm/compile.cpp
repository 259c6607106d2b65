#include <stdexcept>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Scalar.h>

#include "runtime/device/host/llvm/module.h"

namespace tvjit::llvm_module {
namespace {

llvm::Expected<const llvm::Target&> find_target(llvm::StringRef triple) {
  std::string problem;
  if (const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem)) return *target;
  return llvm::createStringError(problem);
}

/// Kernels come with their vectors and loops decided, so these only tidy scalars. The legacy manager is the
/// one that the code generator runs in, and spares the module a PassBuilder with every pass that LLVM has.
void add_passes(llvm::legacy::PassManager& passes, llvm::TargetMachine& machine) {
  passes.add(new llvm::TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes.add(llvm::createSROAPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createLICMPass());
  passes.add(llvm::createInstSimplifyLegacyPass());
}

/// All that LLVM builds for one kernel.
class Compilation {
 public:
  llvm::Expected<std::string> run(llvm::StringRef source, const TvjitMachine& machine, bool assembly) {
    auto target = find_target(machine.triple);
    if (!target) return target.takeError();
    machine_.reset(target->createTargetMachine(machine.triple, machine.cpu, machine.features, options(),
                                               llvm::Reloc::PIC_, llvm::CodeModel::Small));
    if (!parse(source) || !emit(assembly)) return llvm::createStringError(problems_);
    return std::string(output_);
  }

 private:
  static llvm::TargetOptions options() {
    llvm::TargetOptions options;
    options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
    return options;
  }

  /// Left to itself, LLVM prints a diagnostic, and exits if it is an error.
  static void note(const llvm::DiagnosticInfo* info, void* self) {
    if (info->getSeverity() != llvm::DS_Error) return;
    llvm::DiagnosticPrinterRawOStream printer(static_cast<Compilation*>(self)->log_);
    info->print(printer);
  }

  bool parse(llvm::StringRef source) {
    context_.setDiagnosticHandlerCallBack(note, this);
    module_.setTargetTriple(machine_->getTargetTriple().str());
    module_.setDataLayout(machine_->createDataLayout());
    llvm::SMDiagnostic diagnostic;
    if (llvm::parseAssemblyInto({source, "kernel"}, &module_, nullptr, diagnostic)) {
      diagnostic.print(nullptr, log_, /*ShowColors=*/false);
      return false;
    }
    return !llvm::verifyModule(module_, &log_);
  }

  bool emit(bool assembly) {
    add_passes(passes_, *machine_);
    const auto type = assembly ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
    if (machine_->addPassesToEmitFile(passes_, output_stream_, nullptr, type))
      log_ << "the target cannot write this kind of file";
    else
      passes_.run(module_);
    return problems_.empty();
  }

  std::string problems_;
  llvm::raw_string_ostream log_{problems_};
  llvm::SmallString<0> output_;
  llvm::raw_svector_ostream output_stream_{output_};
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::Module module_{"kernel", context_};
  llvm::legacy::PassManager passes_;
};

}  // namespace

void initialize_compiler() {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  // This copy of LLVM is private, so the handler is nobody else's. Without it LLVM ends the process.
  llvm::remove_fatal_error_handler();
  llvm::install_fatal_error_handler(
      [](void*, const char* reason, bool) { throw std::runtime_error(reason); });
}

llvm::Expected<std::string> describe(llvm::StringRef cpu) {
  const std::string triple = llvm::sys::getProcessTriple();
  std::unique_ptr<llvm::MCSubtargetInfo> named;
  if (!cpu.empty()) {
    auto target = find_target(triple);
    if (!target) return target.takeError();
    named.reset(target->createMCSubtargetInfo(triple, "", ""));
    if (!named->isCPUStringValid(cpu)) return llvm::createStringError("LLVM knows no such CPU for " + triple);
    named.reset(target->createMCSubtargetInfo(triple, cpu, ""));
    if (llvm::Triple(triple).isX86() && !named->checkFeatures("+64bit"))
      return llvm::createStringError("it is not a 64-bit CPU");
  }
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    const std::string name = feature.getKey().str();
    const bool present = feature.getValue() && (!named || named->checkFeatures("+" + name));
    features.push_back((present ? "+" : "-") + name);
  }
  // On Arm only what is present is listed, and a CPU's name implies SVE even where the system has it off.
  if (llvm::Triple(triple).isAArch64() && !llvm::is_contained(features, "+sve"))
    features.emplace_back("-sve");
  // A fixed order keeps the cache's key stable.
  llvm::sort(features);
  return (triple + "\n" + (named ? cpu : llvm::sys::getHostCPUName()) + "\n" + llvm::join(features, ","))
      .str();
}

llvm::Expected<std::string> compile(llvm::StringRef source, const TvjitMachine& machine, bool assembly) {
  // A fatal error unwinds through LLVM without tidying up. What it leaves is not safe to destroy, so it
  // leaks.
  auto* compilation = new Compilation;
  llvm::Expected<std::string> result = compilation->run(source, machine, assembly);
  delete compilation;
  return result;
}

}  // namespace tvjit::llvm_module
