#include "compiler/nest/boxes.h"

#include <numeric>

#include "compiler/nest/cut.h"
#include "compiler/nest/pieces.h"

namespace tvjit {
namespace {

/// Each box is more code to compile. Past this many for one draft, guards stay.
constexpr size_t kMaxBoxes = 36;
constexpr size_t kMaxStores = 8;
/// Boxes run apart from each other, so a cache line that two of them share is fetched twice and written in
/// parts. That is rare enough if the cut axis spans this many bytes.
constexpr int64_t kLongRun = 4096;

/// The bytes that the first store moves with each step along `axis`, or 0 if that varies.
int64_t bytes_per_step(const Draft& draft, int axis) {
  const Store& store = draft.stores[0];
  const auto stride = stride_along(store.offset, axis);
  return stride ? std::abs((*stride)->number) * size_of(store.value->type) : 0;
}

/// Whether the parts of an axis can be separate boxes at no cost in traffic.
bool splits_cleanly(const Draft& draft, const Cut& cut) {
  const int64_t step = bytes_per_step(draft, cut.axis), extent = draft.extents[cut.axis];
  if (Wide{step} * extent >= kLongRun) return true;
  return llvm::all_of(cut.parts_of({0, extent - 1}), [&](Range part) {
    const int64_t bytes = (part.high + 1 - part.low) * step;
    return bytes % kLineBytes == 0 && bytes / kLineBytes >= 2;
  });
}

/// Where an axis is no multiple of a quotient's period, the cut that trims it to one, so that it can be
/// split.
std::optional<Cut> trimming_cut(const Draft& draft) {
  for (Expr quotient : nodes_under(roots_of(draft.stores), Kind::Quotient)) {
    if (is_switch(quotient)) continue;
    const int64_t divisor = quotient[1]->number;
    for (const auto [coefficient, atom] : terms_of(quotient[0])) {
      if (atom->kind != Kind::Axis) continue;
      const auto axis = static_cast<int>(atom->number);
      const int64_t common = std::gcd(divisor, coefficient), period = divisor / common,
                    extent = draft.extents[axis];
      // Where a step is the least that it can be, the whole periods can start just after a carry.
      const int64_t phase = floor_mod(quotient[0]->number / common, period);
      const int64_t head = coefficient == common    ? (period - phase) % period
                           : coefficient == -common ? (phase + 1) % period
                                                    : 0;
      if ((extent - head) / period < 2) continue;
      const Cut cut{axis, head, extent - (extent - head) % period};
      if (cut.last - cut.first < extent && splits_cleanly(draft, cut) &&
          count_divisions(with_simplest_axes(restrict_axis(draft, axis, cut.first, cut.last))) <
              count_divisions(draft))
        return cut;
    }
  }
  return std::nullopt;
}

/// A small share of the points keeps its guards: thus a window over padding has a plain interior and guarded
/// borders.
std::optional<Cut> cut_of(const Draft& draft, int64_t total) {
  constexpr int64_t kWorthTrimming = 1 << 15;
  const int64_t volume = draft.volume();
  if (volume < total / 40) return std::nullopt;
  const bool is_main = volume >= total / 8;
  const auto cut = best_cut(draft.stores, [&](const Cut& candidate) {
    return (is_main || candidate.is_exact()) && splits_cleanly(draft, candidate);
  });
  return cut || !is_main || volume < kWorthTrimming ? cut : trimming_cut(draft);
}

void cut_apart(Draft whole, std::vector<Draft>& done) {
  const int64_t total = whole.volume();
  const size_t limit = done.size() + kMaxBoxes;
  std::vector<Draft> open{std::move(whole)};
  while (!open.empty()) {
    const auto largest = std::ranges::max_element(open, {}, &Draft::volume);
    Draft draft = std::move(*largest);
    open.erase(largest);
    const auto cut = done.size() + open.size() < limit ? cut_of(draft, total) : std::nullopt;
    if (!cut) {
      done.push_back(std::move(draft));
      continue;
    }
    for (const Range part : cut->parts_of({0, draft.extents[cut->axis] - 1}))
      open.push_back(with_simplest_axes(restrict_axis(draft, cut->axis, part.low, part.high + 1)));
  }
}

/// Whether two drafts walk their outputs and one of their inputs in step, so that one pass serves both.
bool run_in_step(const Draft& a, const Draft& b) {
  const Store &first = a.stores[0], &second = b.stores[0];
  if (a.extents != b.extents || a.stores.size() + b.stores.size() > kMaxStores || first.kind != second.kind ||
      variable_part(first.offset) != variable_part(second.offset))
    return false;
  const auto others = nodes_under(roots_of(b.stores), Kind::Load);
  return llvm::any_of(nodes_under(roots_of(a.stores), Kind::Load), [&](Expr load) {
    return llvm::any_of(
        others, [&](Expr other) { return load->number == other->number && constant_of(load[0] - other[0]); });
  });
}

/// Checking an index once is enough.
Draft without_repeated_checks(Draft draft) {
  AxisSet used = 0;
  for (const Store& store : draft.stores) {
    if (store.kind != StoreKind::Discard) return draft;
    used |= store.value->axes | store.condition->axes;
  }
  for (int axis = 0; axis < draft.extents.size(); ++axis)
    if ((used & axis_bit(axis)) == 0) draft.extents[axis] = 1;
  return with_simplest_axes(std::move(draft));
}

}  // namespace

std::vector<Box> cut_boxes(std::vector<Draft> drafts, bool keeps_order) {
  std::vector<Draft> parts;
  for (Draft& draft : drafts) {
    draft = with_simplest_axes(std::move(draft));
    if (keeps_order)
      parts.push_back(std::move(draft));
    else
      cut_apart(std::move(draft), parts);
  }

  std::vector<Draft> joined;
  for (Draft& part : parts) {
    llvm::erase_if(part.stores, [](const Store& store) { return is_false(store.condition); });
    if (part.stores.empty()) continue;
    part = without_repeated_checks(std::move(part));
    const auto partner = llvm::find_if(joined, [&](const Draft& other) { return run_in_step(other, part); });
    if (partner == joined.end())
      joined.push_back(std::move(part));
    else
      partner->stores.append(part.stores);
  }

  std::vector<Box> boxes;
  for (const Draft& draft : joined) {
    Box& box = boxes.emplace_back(Box{.stores = draft.stores, .pieces = pieces_of(draft)});
    for (int64_t extent : draft.extents) box.extents.push_back(draft.arena().index(extent));
  }
  return boxes;
}

}  // namespace tvjit
