#include "compiler/fuse/nest_builder.h"

#include "compiler/index/overlap.h"
#include "compiler/index/stride_map.h"
#include "compiler/index/value.h"
#include "compiler/nest/boxes.h"
#include "compiler/nest/folds.h"

namespace tvjit {
namespace {

/// Memory that tvjit allocates starts on a cache line.
constexpr int kFreshAlignment = 64;

StridedBytes strided_bytes(const Placement& placement, DType type) {
  return {placement.shape, size_of(type), placement.offset * size_of(word_type(type))};
}

bool share_a_load(const Draft& a, const Draft& b) {
  const auto loads = nodes_under(roots_of(a.stores), Kind::Load);
  return llvm::any_of(nodes_under(roots_of(b.stores), Kind::Load),
                      [&](Expr load) { return llvm::is_contained(loads, load); });
}

/// Whether equal values of `offset` mean that each of its atoms is equal.
bool settles_its_atoms(Expr offset) {
  constexpr int64_t kLargest = int64_t{1} << 52;
  Shape atoms;
  for (const auto [coefficient, atom] : terms_of(offset)) {
    if (!(atom->range * coefficient).within(-kLargest, kLargest)) return false;
    atoms.dims.push_back(static_cast<int64_t>(atom->range.width()) + 1);
    atoms.strides.push_back(coefficient);
  }
  return is_nested(atoms);
}

/// Sums wrap, so only what is compared, divided or used as an element has to fit. Offsets do if their buffers
/// do.
bool needs_wide_indices(const Nest& nest) {
  const auto is_wide = [](Expr index) { return !index->range.within(-kNarrowLimit, kNarrowLimit); };
  Wide points = 0;
  for (const Box& box : nest.boxes) {
    points += volume_of(*nest.arena, box)->number;
    if (box.stores[0].kind == StoreKind::Claim && is_wide(box.stores[0].offset)) return true;
  }
  int64_t least = 0, most = 0;
  for (Expr node : nodes_under(roots_of(nest))) {
    if (node->kind == Kind::Sum) {
      // Any number may become a parameter, and so may the difference of two constants.
      const auto is_large = [](int64_t number) { return number < -kNarrowLimit || number > kNarrowLimit; };
      least = std::min(least, node->number);
      most = std::max(most, node->number);
      if (Wide{most} - least > kNarrowLimit ||
          std::any_of(node->coefficients, node->coefficients + node->operands.size(), is_large))
        return true;
    }
    if (node->kind == Kind::Sum || node->kind == Kind::Load) continue;
    if (node->kind == Kind::NonNegative && is_wide(variable_part(node[0]))) return true;
    if (llvm::any_of(node->operands,
                     [&](Expr operand) { return operand->kind == Kind::Sum && is_wide(operand); }))
      return true;
  }
  return points > kNarrowLimit ||
         llvm::any_of(nest.buffers, [&](const Buffer& buffer) { return is_wide(buffer.end); });
}

}  // namespace

NestBuilder::NestBuilder(const Graph& graph, const Placements& placements, const std::vector<Slot>& slots,
                         Folding folding)
    : graph_(graph),
      slots_(slots),
      nest_{.arena = std::make_shared<Arena>()},
      composer_(graph, placements, *nest_.arena) {
  composer_.folding = std::move(folding);
}

void NestBuilder::add_region(Dims extents, DType type, Store store) {
  if (type == DType::C128) extents.push_back(2);
  drafts_.push_back({std::move(extents), {store}});
}

void NestBuilder::add_copy(int node, const Placement& destination) {
  const GraphNode& source = graph_[node];
  if (count_elements(source.shape) == 0) return;
  const Point point = composer_.every_point(source.shape, source.type);
  const Store store{StoreKind::Set, composer_.buffer_of(destination.slot),
                    composer_.offset_in(destination, point), composer_.element(node, point), point.guard};
  written_.push_back({destination, source.type, store.offset});
  add_region(source.shape, source.type, store);
}

Store NestBuilder::store_at(const Placement& destination, DType type, const Point& point, Expr value) {
  written_.push_back({destination, type, composer_.offset_in(destination, point)});
  return {StoreKind::Set, composer_.buffer_of(destination.slot), written_.back().offset, value, point.guard};
}

void NestBuilder::add_fold_box(const Grid& grid, Stores stores) {
  Coordinates extents{nest_.arena->index(grid.rows()), nest_.arena->index(grid.length)};
  if (grid.columns.count > 1) extents.push_back(nest_.arena->index(grid.columns.count));
  grid_ = grid;
  fold_boxes_.push_back({std::move(extents), std::move(stores), {}, composer_.take_folds()});
  composer_.refuse_folded_indices(roots_of(fold_boxes_.back()));
}

void NestBuilder::add_folds(llvm::ArrayRef<Copy> copies, int64_t step) {
  Arena& arena = *nest_.arena;
  const Grid grid = composer_.folding.grid;
  const Expr result = grid.element(arena);
  const Expr term =
      (quotient(result, step) * grid.length + arena.axis(1, grid.length)) * step + remainder(result, step);
  Stores stores;
  for (const auto& [node, destination] : copies) {
    const Dims& shape = graph_[node].shape;
    const Point point{unflatten(count_elements(shape) == grid.results ? result : term, shape),
                      arena.truth(true)};
    stores.push_back(store_at(destination, graph_[node].type, point, composer_.element(node, point)));
  }
  add_fold_box(grid, std::move(stores));
}

void NestBuilder::add_partials(llvm::ArrayRef<Copy> copies, int64_t block, std::optional<Grid> grid) {
  Arena& arena = *nest_.arena;
  const int64_t elements = count_elements(graph_[copies[0].node].shape),
                length = composer_.folding.length_of(graph_, copies[0].node);
  // The whole blocks, and then the short last one.
  for (const auto [first, count, terms] : {std::array{int64_t{0}, length / block, block},
                                           std::array{length / block, int64_t{1}, length % block}}) {
    if (count == 0 || terms == 0) continue;
    if (grid) grid = {count * elements, terms, grid->columns, grid->strands};
    const Dims extents{count, elements};
    const Coordinates at = grid ? unflatten(grid->element(arena), extents) : axes_over(arena, extents);
    const Expr start = (at[0] + first) * block;
    Stores stores;
    for (const auto& [node, destination] : copies) {
      const Point point{unflatten(at[1], graph_[node].shape), arena.truth(true)};
      const Expr value = grid ? composer_.fold(node, point, start + arena.axis(1, terms))
                              : composer_.unroll(node, point, start, terms);
      stores.push_back(
          store_at(destination, graph_[node].type, {{at[0] + first, at[1]}, point.guard}, value));
    }
    if (grid)
      add_fold_box(*grid, std::move(stores));
    else
      drafts_.push_back(with_period_unrolled({extents, std::move(stores)}));
  }
}

void NestBuilder::add_accessor(int node) {
  Arena& arena = *nest_.arena;
  Dims extents = graph_[node].shape;
  Box& box = nest_.boxes.emplace_back();
  for (int64_t& extent : extents)
    box.extents.push_back(arena.index(std::exchange(extent, std::max<int64_t>(extent, 1))));
  const Point point = composer_.every_point(extents, graph_[node].type);
  box.stores = {{StoreKind::Discard, -1, arena.index(0), composer_.element(node, point), point.guard}};
}

Dims NestBuilder::update_shape(const GraphNode& put) const {
  return indexed_shape(put.shape, put.as<attribute::Indexing>(), index_shape(graph_, put));
}

std::pair<Expr, Expr> NestBuilder::key_and_position(const GraphNode& put, const Point& point,
                                                    const Point& target) {
  const auto indexing = put.as<attribute::Indexing>();
  const auto flat = [&](const Point& at, const Dims& extents) {
    return offset_of(*nest_.arena, llvm::ArrayRef(at.coordinates).drop_front(indexing.axis),
                     Shape(extents).strides);
  };
  return {flat(target, put.shape.range(indexing.axis, indexing.axis + indexing.count)),
          from_index(flat(point, index_shape(graph_, put)), DType::I64)};
}

void NestBuilder::add_scatter(int node, const Placement& destination, int claims) {
  const GraphNode& put = graph_[node];
  const Dims extents = update_shape(put);
  const Point point = composer_.every_point(extents, put.type);
  const int buffer = composer_.buffer_of(destination.slot);
  const Point target = composer_.indexed_point(put, point);
  Store store{put.as<attribute::Indexing>().adds ? StoreKind::Add : StoreKind::Set, buffer,
              composer_.offset_in(destination, target), composer_.broadcast_element(put.inputs.back(), point),
              target.guard};
  if (claims >= 0) {
    const auto [key, position] = key_and_position(put, point, target);
    store.condition =
        both(store.condition, is_set(apply(Op::Equal, {winner(composer_.buffer_of(claims), key), position})));
  }
  nest_.is_scatter = true;
  nodes_.push_back(node);
  written_.push_back({destination, put.type, {}});
  add_region(extents, put.type, store);
}

void NestBuilder::add_claims(int node, int claims) {
  const GraphNode& put = graph_[node];
  // Only the axes of the indices matter.
  Dims extents = Dims::filled(update_shape(put).size(), 1);
  llvm::copy(index_shape(graph_, put), extents.begin() + put.as<attribute::Indexing>().axis);
  const Point point = composer_.every_point(extents, DType::I64);
  const int buffer = composer_.buffer_of(claims);
  const Point target = composer_.indexed_point(put, point);
  const auto [key, position] = key_and_position(put, point, target);
  nest_.is_scatter = true;
  add_region(extents, DType::I64, {StoreKind::Claim, buffer, key, position, target.guard});
}

bool NestBuilder::may_collide(int node) {
  const GraphNode& put = graph_[node];
  const Dims extents = index_shape(graph_, put);
  const auto indexing = put.as<attribute::Indexing>();
  if (indexing.unique || count_elements(extents) == 1) return false;
  // One index that differs at every point is enough: an affine one, perhaps from one run-time start. Counting
  // from the end cannot bring two of its values together if they are less than the axis apart.
  const Point point = composer_.every_point(extents, DType::I64);
  for (int k = 0; k < indexing.count; ++k) {
    const Expr value = composer_.broadcast_element(put.inputs[k + 1], point);
    const int64_t extent = put.shape[indexing.axis + k];
    const auto shift = as_shift(value, extent);
    const Expr steps = shift && shift->start->axes == 0 ? shift->steps : exact_index(value);
    if (steps && is_affine(steps) && steps->range.width() < extent &&
        overlaps_itself(as_view(steps, extents)->shape) == false)
      return false;
  }
  return true;
}

bool NestBuilder::reads_across(const Placement& destination, DType type) const {
  const auto own =
      llvm::find_if(written_, [&](const Written& written) { return written.placement == destination; });
  return llvm::any_of(composer_.reads(), [&](const Composer::Read& read) {
    if (read.placement.slot != destination.slot) return false;
    if (own != written_.end() && read.load[0] == own->offset && size_of(read.type) == size_of(type))
      return false;
    return may_overlap(strided_bytes(read.placement, read.type), strided_bytes(destination, type));
  });
}

void NestBuilder::keep_only_checks() {
  drafts_.clear();
  written_.clear();
}

void NestBuilder::use_verdict(int slot, bool obeys) {
  nest_.verdict = composer_.buffer_of(slot);
  nest_.obeys_verdict = obeys;
}

void NestBuilder::add_lost_checks() {
  // An index into a broadcast or constant tensor moves nothing and so drops out, but it can still be out of
  // range.
  llvm::SmallVector<Expr, 8> roots;
  for (const Draft& draft : drafts_) roots.append(roots_of(draft.stores));
  for (const Box& box : fold_boxes_) roots.append(roots_of(box));
  llvm::SmallVector<Composer::Check, 2> pending(composer_.checks());
  while (!pending.empty()) {
    const Composer::Check check = pending.pop_back_val();
    if (llvm::is_contained(nodes_under(roots, Kind::Lookup), check.lookup)) continue;
    Dims extents;
    for (Expr axis : nodes_under(check.lookup, Kind::Axis)) {
      while (extents.size() <= axis->number) extents.push_back(1);
      extents[axis->number] = axis->range.high + 1;
    }
    // Where views repeat the indices, it is less work to check them all, needed or not.
    if (const int64_t all = count_elements(graph_[check.indices].shape);
        all > 0 && all <= count_elements(extents) / 2 && !composer_.may_fold(check.indices)) {
      const size_t known = composer_.checks().size();
      composer_.check_all(check);
      llvm::append_range(pending, composer_.checks().drop_front(known));
      continue;
    }
    roots.push_back(check.lookup);
    add_region(extents, DType::I64, discard(from_index(index_of(check.lookup), DType::I64)));
  }
}

void NestBuilder::describe_buffers() {
  std::vector<Range> spans;
  for (int slot : composer_.slots()) {
    const bool is_given = slots_[slot].role == Slot::Role::Given;
    nest_.buffers.push_back({.slot = slot, .alignment = is_given ? kBufferAlignment : kFreshAlignment});
    spans.push_back({INT64_MAX, 0});
  }
  const auto cover = [&](int buffer, DType type, Range bytes) {
    if (spans[buffer].high == 0) nest_.buffers[buffer].type = word_type(type);
    spans[buffer] = {std::min(spans[buffer].low, bytes.low), std::max(spans[buffer].high, bytes.high)};
    return &nest_.buffers[buffer];
  };
  const auto cover_tensor = [&](const Placement& placement, DType type) {
    const StridedBytes memory = strided_bytes(placement, type);
    const OffsetSpan span = placement.shape.span();
    return cover(
        composer_.buffer_of(placement.slot), type,
        {memory.origin + span.first * size_of(type), memory.origin + (span.last + 1) * size_of(type)});
  };
  const auto cover_slot = [&](int buffer, DType type) {
    return cover(buffer, type, {0, slots_[nest_.buffers[buffer].slot].bytes});
  };

  for (const Written& written : written_) cover_tensor(written.placement, written.type)->is_written = true;
  for (const Composer::Read& read : composer_.reads())
    cover_tensor(read.placement, read.type)->is_read = true;
  for (const Box& box : nest_.boxes) {
    const Store& store = box.stores[0];
    if (store.kind == StoreKind::Claim) cover_slot(store.buffer, DType::U64)->is_written = true;
    if (store.kind == StoreKind::Claim || store.kind == StoreKind::Add)
      nest_.buffers[store.buffer].is_read = true;
    for (Expr table : nodes_under(store.condition, Kind::Winner))
      cover_slot(static_cast<int>(table->number), DType::U64)->is_read = true;
  }
  if (nest_.verdict >= 0) {
    Buffer* verdict = cover_slot(nest_.verdict, DType::U32);
    verdict->is_read = verdict->is_written = true;
  }
  for (auto [buffer, span] : llvm::zip(nest_.buffers, spans)) {
    buffer.begin = nest_.arena->index(std::min(span.low, span.high));
    buffer.end = nest_.arena->index(span.high);
  }
}

Step NestBuilder::finish() {
  if (checks_unused_ && nest_.boxes.empty()) add_lost_checks();
  std::vector<Draft> drafts;
  for (Draft& draft : drafts_) {
    const bool is_copy = !nest_.is_scatter && draft.stores[0].kind == StoreKind::Set;
    if (is_copy && !written_[&draft - drafts_.data()].placement.shape.is_contiguous())
      draft = in_store_order(draft);
    // Outputs that share work stay together through every cut.
    const auto partner = llvm::find_if(drafts, [&](const Draft& other) {
      return is_copy && other.extents == draft.extents && share_a_load(other, draft);
    });
    if (partner == drafts.end())
      drafts.push_back(std::move(draft));
    else
      partner->stores.append(draft.stores);
  }
  for (Box& box : fold_boxes_) box = with_strands_unrolled(box, grid_.strands.count);
  if (grid_.is_unrolled)
    llvm::transform(std::exchange(fold_boxes_, {}), std::back_inserter(drafts), with_points_unrolled);
  llvm::append_range(nest_.boxes, cut_boxes(std::move(drafts), nest_.is_ordered));
  llvm::append_range(nest_.boxes, fold_boxes_);
  nest_.strides_overlap = nest_.is_ordered && !llvm::all_of(nest_.boxes, [](const Box& box) {
                            return settles_its_atoms(box.stores[0].offset);
                          });
  nest_.scalars = composer_.scalars().vec();
  describe_buffers();
  nest_.is_wide = needs_wide_indices(nest_);

  llvm::append_range(nodes_, composer_.nodes());
  llvm::sort(nodes_);
  nodes_.erase(llvm::unique(nodes_), nodes_.end());
  return {.nest = std::move(nest_), .nodes = std::move(nodes_)};
}

}  // namespace tvjit
