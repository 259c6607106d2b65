#include "compiler/nest/join.h"

#include "compiler/index/value.h"
#include "compiler/nest/traverse.h"

namespace tvjit {
namespace {

/// Keeps the parameters of a joined kernel well within a GPU's limit.
constexpr size_t kMostArguments = 64;

bool has_folds(const Nest& nest) {
  return llvm::any_of(nest.boxes, [](const Box& box) { return !box.folds.empty(); });
}

bool is_plain(const Nest& nest) {
  return !nest.is_scatter && nest.verdict < 0 && !nest.takes_turns && !nest.boxes.empty() &&
         nest.buffers.size() + nest.scalars.size() <= kMostArguments / 2 &&
         llvm::none_of(
             nest.buffers, [](const Buffer& buffer) { return buffer.is_read && buffer.is_written; });
}

int64_t bytes_read(const Buffer& buffer) {
  return buffer.is_read ? buffer.end->number - buffer.begin->number : 0;
}

Wide points_of(const Nest& nest) {
  Wide points = 0;
  for (const Box& box : nest.boxes) points += volume_of(*nest.arena, box)->number;
  return points;
}

bool may_join(const Nest& a, const Nest& b) {
  if (!(has_folds(a) || has_folds(b)) || !is_plain(a) || !is_plain(b) || a.is_wide != b.is_wide ||
      (!a.is_wide && points_of(a) + points_of(b) > kNarrowLimit))
    return false;
  const auto is_major = [](const Nest& nest, const Buffer& buffer) {
    return llvm::all_of(nest.buffers,
                        [&](const Buffer& other) { return bytes_read(buffer) >= bytes_read(other) / 2; });
  };
  bool shares = false;
  for (const Buffer& x : a.buffers) {
    for (const Buffer& y : b.buffers) {
      if (x.slot != y.slot) continue;
      if (x.is_written || y.is_written) return false;
      shares |= is_major(a, x) && is_major(b, y);
    }
  }
  return shares;
}

/// Builds boxes again in another nest, to which it adds their buffers and scalars.
class Mover : public NestVisitor {
 public:
  Mover(const Nest& from, Nest& to) : from_(from), to_(to) {
    for (Buffer buffer : from.buffers) {
      const auto same = std::ranges::find(to.buffers, buffer.slot, &Buffer::slot);
      buffers_.push_back(static_cast<int>(same - to.buffers.begin()));
      if (same == to.buffers.end()) to.buffers.push_back(buffer);
      Buffer& joined = to.buffers[buffers_.back()];
      joined.begin = to.arena->index(std::min(joined.begin->number, buffer.begin->number));
      joined.end = to.arena->index(std::max(joined.end->number, buffer.end->number));
    }
  }

  void store(Store& store) override {
    if (store.buffer >= 0) store.buffer = buffers_[store.buffer];
  }
  void expr(Expr& expr, Field /*field*/, int /*axis*/) override { expr = rewrite_(expr); }

 private:
  Expr move(Expr node, llvm::ArrayRef<Expr> operands) {
    if (node->kind == Kind::Load) return load(buffers_[node->number], node->type, operands[0], operands[1]);
    if (node->kind != Kind::Scalar) return rebuild(*to_.arena, node, operands);
    to_.scalars.push_back(from_.scalars[node->number]);
    return scalar_value(*to_.arena, node->type, static_cast<int>(to_.scalars.size()) - 1);
  }

  const Nest& from_;
  Nest& to_;
  llvm::SmallVector<int> buffers_;
  Rewrite rewrite_{[this](Expr node, llvm::ArrayRef<Expr> operands) { return move(node, operands); }};
};

}  // namespace

bool join(Nest& nest, const Nest& next) {
  if (!may_join(nest, next)) return false;
  Mover mover(next, nest);
  for (const Box& box : next.boxes) traverse(nest.boxes.emplace_back(box), mover);
  return nest.takes_turns = true;
}

}  // namespace tvjit
