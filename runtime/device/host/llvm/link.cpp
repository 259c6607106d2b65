#include <dlfcn.h>

#include <llvm/ExecutionEngine/JITLink/JITLinkMemoryManager.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/Process.h>

#include "runtime/device/host/llvm/module.h"

namespace tvjit::llvm_module {
namespace {

namespace orc = llvm::orc;

/// What kernels may call: memory functions, `fmod`, and stand-ins for instructions that the CPU lacks.
void* find_system_symbol(const std::string& name) {
#if defined(__x86_64__) && defined(__FLT16_MAX__)
  // For a CPU without F16C. The system's libgcc has these only from GCC 12 on, so the wheel brings its own.
  if (name == "__extendhfsf2")
    return reinterpret_cast<void*>(+[](_Float16 x) { return static_cast<float>(x); });
  if (name == "__truncsfhf2")
    return reinterpret_cast<void*>(+[](float x) { return static_cast<_Float16>(x); });
#endif
  for (const char* file : {"libm.so.6", "libc.so.6", "libgcc_s.so.1"})
    if (void* library = dlopen(file, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE)) {
      void* address = dlsym(library, name.c_str());
      dlclose(library);
      if (address) return address;
    }
  return nullptr;
}

/// ORC's own search would load these libraries into the global scope of the process.
class SystemSymbols : public orc::DefinitionGenerator {
  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/, orc::JITDylib& library,
                            orc::JITDylibLookupFlags /*flags*/, const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted)
      if (void* address = find_system_symbol((*name).str()))
        found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
    if (found.empty()) return llvm::Error::success();
    return library.define(orc::absoluteSymbols(std::move(found)));
  }
};

/// Each object has a session of its own: no lock is shared, names cannot clash, and unloading leaves nothing.
class Session final : public LinkedObject {
 public:
  Session() {
    session_.setErrorReporter([this](llvm::Error error) { problems_ += toString(std::move(error)) + "\n"; });
  }
  ~Session() override { llvm::consumeError(session_.endSession()); }

  llvm::Error add(llvm::StringRef object, llvm::StringRef name) {
    orc::JITDylib& library = session_.createBareJITDylib("kernel");
    library.addGenerator(std::make_unique<SystemSymbols>());
    if (llvm::Error error = layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object))) return error;
    auto symbol = session_.lookup({&library}, name);
    if (!symbol) return llvm::createStringError(problems_ + toString(symbol.takeError()));
    entry = symbol->getAddress().toPtr<void*>();
    return llvm::Error::success();
  }

 private:
  std::string problems_;
  llvm::jitlink::InProcessMemoryManager memory_{llvm::sys::Process::getPageSizeEstimate()};
  orc::ExecutionSession session_{std::make_unique<orc::UnsupportedExecutorProcessControl>()};
  orc::ObjectLinkingLayer layer_{session_, memory_};
};

}  // namespace

llvm::Expected<std::unique_ptr<LinkedObject>> link(llvm::StringRef object, llvm::StringRef entry) {
  auto session = std::make_unique<Session>();
  if (llvm::Error error = session->add(object, entry)) return error;
  return session;
}

}  // namespace tvjit::llvm_module
