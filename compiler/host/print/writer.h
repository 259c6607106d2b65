#pragma once

#include <set>
#include <string>
#include <string_view>

#include <llvm/ADT/ArrayRef.h>

#include "compiler/kernel/ir.h"

/// The spelling of LLVM IR.
namespace tvjit::llvm_ir {

/// `element`, or a vector of it.
std::string spell(std::string_view element, int lanes);
std::string spell(ir::Type type);
/// What names the overload of an intrinsic, as in `v8f32`.
std::string suffix_of(ir::Type type);

/// A register or a constant.
struct Typed {
  ir::Type type;
  std::string text;

  [[nodiscard]] std::string typed() const { return spell(type) + " " + text; }
};

/// An integer, or the bits of a float, in every lane.
Typed constant(ir::Type type, int64_t bits);

/// Collects the body of one function, and the declarations that it needs.
class Writer {
 public:
  /// A name that no other register or block has.
  std::string fresh(std::string_view hint = "v");
  void line(std::string_view text);
  /// Writes an instruction, and gives the register of its result.
  std::string define(std::string_view text);
  Typed define(ir::Type type, std::string_view text) { return {type, define(text)}; }

  Typed binary(std::string_view opcode, const Typed& a, const Typed& b);
  Typed compare(std::string_view opcode, const Typed& a, const Typed& b);
  Typed cast(std::string_view opcode, const Typed& a, ir::Type to);
  /// A lane of -1 is any value.
  Typed shuffle(const Typed& a, const Typed& b, llvm::ArrayRef<int> lanes);
  /// The first `lanes` lanes. Those that `a` lacks are any value.
  Typed resize(const Typed& a, int lanes);
  Typed extract(const Typed& a, int lane);
  Typed insert(const Typed& vector, const Typed& scalar, int lane);
  Typed splat(const Typed& scalar, int lanes);
  Typed call(ir::Type result, std::string_view callee, llvm::ArrayRef<Typed> arguments);
  void declare(std::string declaration) { declarations_.insert("declare " + std::move(declaration)); }

  void start_block(std::string label);
  [[nodiscard]] const std::string& current_block() const { return block_; }
  void jump(const std::string& label) { line("br label " + label); }
  void branch(const Typed& condition, const std::string& yes, const std::string& no);

  [[nodiscard]] const std::string& body() const { return body_; }
  [[nodiscard]] const std::set<std::string>& declarations() const { return declarations_; }

 private:
  std::string body_;
  std::string block_ = "%entry";
  std::set<std::string> declarations_;
  int names_ = 0;
};

}  // namespace tvjit::llvm_ir
