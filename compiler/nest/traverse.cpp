#include "compiler/nest/traverse.h"

namespace tvjit {
namespace {

void facts(NestVisitor& visitor, auto... values) { (visitor.fact(static_cast<int64_t>(values)), ...); }

void traverse(Piece& piece, NestVisitor& visitor) {
  visitor.piece(piece);
  auto& [lower, upper, condition, stores] = piece;
  facts(visitor, stores.size());
  for (int axis = 0; axis < std::ssize(lower); ++axis) {
    visitor.expr(lower[axis], Field::Lower, axis);
    visitor.expr(upper[axis], Field::Upper, axis);
  }
  visitor.expr(condition, Field::Condition, -1);
  for (Store& store : stores) traverse(store, visitor);
}

void traverse(Fold& fold, NestVisitor& visitor) {
  visitor.fold(fold);
  auto& [op, value] = fold;
  facts(visitor, op);
  visitor.expr(value, Field::Value, -1);
}

}  // namespace

void traverse(Box& box, NestVisitor& visitor) {
  visitor.box(box);
  auto& [extents, stores, pieces, folds] = box;
  facts(visitor, extents.size(), stores.size(), pieces.size(), folds.size());
  for (int axis = 0; axis < box.rank(); ++axis) visitor.expr(extents[axis], Field::Extent, axis);
  for (Fold& fold : folds) traverse(fold, visitor);
  for (Store& store : stores) traverse(store, visitor);
  for (Piece& piece : pieces) traverse(piece, visitor);
}

void traverse(Store& store, NestVisitor& visitor) {
  visitor.store(store);
  auto& [kind, buffer, offset, value, condition] = store;
  facts(visitor, kind, buffer);
  visitor.expr(offset, Field::Offset, -1);
  visitor.expr(value, Field::Value, -1);
  visitor.expr(condition, Field::Condition, -1);
}

// `scalars` and `slot` say only what a launch passes, so nests that differ in them share a kernel.
void traverse(Nest& nest, NestVisitor& visitor) {
  auto& [arena, boxes, buffers, scalars, is_wide, is_ordered, strides_overlap, verdict, obeys_verdict,
         is_scatter, takes_turns] = nest;
  facts(visitor, boxes.size(), buffers.size(), is_wide, is_ordered, strides_overlap, verdict, obeys_verdict,
        is_scatter, takes_turns);
  for (Box& box : boxes) traverse(box, visitor);
  for (auto& [slot, type, alignment, begin, end, is_read, is_written] : buffers) {
    facts(visitor, type, alignment, is_read, is_written);
    visitor.expr(begin, Field::Begin, -1);
    visitor.expr(end, Field::End, -1);
  }
}

}  // namespace tvjit
