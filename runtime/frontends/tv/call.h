#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include <llvm/ADT/SmallVector.h>

#include "runtime/frontends/tv/value.h"

namespace tvjit::program {

/// An argument as the text gives it.
struct Given {
  Value value;
  std::string_view keyword = {};
};

/// Arguments, matched to the parameters of a signature in Python's form, such as "index, axis=None". `*name`
/// becomes a list, whether it is given as `f(2, 3)` or as `f([2, 3])`.
class Arguments {
 public:
  /// Throws TypeError if they do not match.
  Arguments(std::string_view operation, std::string_view signature, llvm::ArrayRef<Given> given);

  const Argument& operator[](size_t parameter) const { return bound_[parameter]; }
  /// Those that `**name` took, each with its keyword as its role.
  [[nodiscard]] llvm::ArrayRef<Argument> keywords() const { return keywords_; }

 private:
  llvm::SmallVector<Argument, 5> bound_;
  std::vector<Argument> keywords_;
};

}  // namespace tvjit::program
