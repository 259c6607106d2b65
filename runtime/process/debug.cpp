#include "runtime/process/debug.h"

#include <cstdio>
#include <cstdlib>

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

#include "compiler/support/fail.h"

namespace tvjit {

bool debugging(std::string_view topic) {
  static const auto& topics = *[] {
    auto* listed = new llvm::StringSet<>;
    if (const char* list = std::getenv("TVJIT_DEBUG"))
      for (llvm::StringRef name : llvm::split(list, ',')) listed->insert(name.trim());
    return listed;
  }();
  return topics.contains(topic);
}

void debug_print(std::string_view topic, std::string_view text) {
  std::fputs(format("tvjit {0}:\n{1}\n", topic, llvm::StringRef(text).rtrim()).c_str(), stderr);
}

}  // namespace tvjit
