#pragma once

#include "compiler/nest/nest.h"

/// The one list of what a nest holds. Its roots, substitution, its text and the key of its kernel all follow
/// from this, and a field that is added to a nest does not compile until it is listed here.
namespace tvjit {

/// What an expression is to the part of a nest that holds it.
enum class Field : uint8_t { Extent, Lower, Upper, Offset, Value, Condition, Begin, End };

struct NestVisitor {
  virtual ~NestVisitor() = default;

  /// Each of these comes before the fields of its part.
  virtual void box(Box& /*box*/) {}
  virtual void piece(Piece& /*piece*/) {}
  virtual void fold(Fold& /*fold*/) {}
  virtual void store(Store& /*store*/) {}

  /// A field that decides the code, and is no expression.
  virtual void fact(int64_t /*value*/) {}
  /// `axis` is that of an Extent, Lower or Upper.
  virtual void expr(Expr& /*expr*/, Field /*field*/, int /*axis*/) {}
};

void traverse(Store& store, NestVisitor& visitor);
void traverse(Box& box, NestVisitor& visitor);
void traverse(Nest& nest, NestVisitor& visitor);

}  // namespace tvjit
