#pragma once

#include <optional>
#include <string_view>

#include <llvm/ADT/SmallVector.h>

#include "runtime/frontends/tv/value.h"
#include "tvjit/registry.h"

namespace tvjit::program {

/// An argument as the text gives it.
struct Given {
  Value value;
  std::string_view keyword = {};
};

/// Arguments, matched to the parameters of `entry` as Python would. Those of `*name` become a list, whether
/// they are given as `f(2, 3)` or as `f([2, 3])`.
struct Matched {
  /// Throws TypeError if they do not match.
  Matched(const registry::Entry& entry, llvm::ArrayRef<Given> given);

  /// One for each parameter, and empty where its default applies.
  llvm::SmallVector<std::optional<Argument>, 6> arguments;
  /// Those that `**name` took, each with its keyword as its role.
  std::vector<Argument> keywords;
};

/// Runs an operation. The tensor before the dot is the first of `given`.
registry::Results call_entry(const registry::Entry& entry, llvm::ArrayRef<Given> given);

}  // namespace tvjit::program
