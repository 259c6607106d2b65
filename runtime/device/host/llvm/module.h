#pragma once

#include <memory>
#include <string>

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Error.h>

#include "runtime/device/host/llvm/interface.h"

/// What stands behind the functions of TvjitHostModule.
namespace tvjit::llvm_module {

/// Changes whenever `compile` would make other code of the same source.
inline constexpr char pipeline_revision[] = "1";

void initialize_compiler();
llvm::Expected<std::string> describe(llvm::StringRef cpu);
llvm::Expected<std::string> compile(llvm::StringRef source, const TvjitMachine& machine, bool assembly);

/// An object in executable memory, for as long as this lives.
struct LinkedObject {
  virtual ~LinkedObject() = default;
  void* entry = nullptr;
};

llvm::Expected<std::unique_ptr<LinkedObject>> link(llvm::StringRef object, llvm::StringRef entry);

}  // namespace tvjit::llvm_module
