#pragma once

#include <string>
#include <vector>

#include <llvm/ADT/DenseMap.h>

#include "compiler/index/index.h"
#include "compiler/map/case_map.h"

namespace tvjit {

/// Prints indices and conditions for code outside a kernel. Only numbers that are never negative are divided,
/// and Python gets no branch, so that the text means the same for C, for arrays and for Triton.
class IndexSource {
 public:
  /// Axes are `i0, i1, ...`, and the parameter `k` is `parameters[k]`.
  explicit IndexSource(Language language, std::vector<std::string> parameters = {})
      : language_(language), parameters_(std::move(parameters)) {}

  /// An expression, which may use the names that `definitions` gives.
  std::string operator()(Expr expr);
  /// One statement for each name, in order, with no indent or line end.
  [[nodiscard]] llvm::ArrayRef<std::string> definitions() const { return definitions_; }

 private:
  std::string define(Expr expr, const std::string& value);
  /// A name or a number, for what is written twice.
  std::string word(Expr expr);
  std::string operand(Expr expr);
  std::string minimum(Expr a, Expr b);
  std::string sum(Expr expr);
  std::string atom(Expr expr);

  Language language_;
  std::vector<std::string> parameters_;
  std::vector<std::string> definitions_;
  llvm::DenseMap<Expr, std::string> names_;
};

/// Throws ValueError unless `name` can name a function in `language`.
void check_identifier(std::string_view name, Language language);

/// The map as a function. See `IndexMap::source`.
std::string print_map(Arena& arena, const CaseMap& map, Language language, const SourceOptions& options);

}  // namespace tvjit
