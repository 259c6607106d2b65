#include "compiler/schedule/group.h"

#include <llvm/ADT/MapVector.h>

namespace tvjit {
namespace {

/// Whether the axes inside a step of `step` elements walk about all of it.
bool bridges(const Group& group, int64_t step) {
  if (step > group.memory->longest_step / group.size) return false;
  Wide reach = 0;
  for (const auto [coefficient, atom] : group.terms)
    if (atom->kind == Kind::Axis && std::abs(coefficient) < step && atom->range.width() < step)
      reach += std::abs(coefficient) * atom->range.width();
  return group.is_store ? reach + 1 >= step : (step - reach) * group.size <= group.memory->line;
}

bool continues(const Group& group, const Store& member) {
  const int64_t step = member.offset->number - group.members.back().offset->number;
  return step > 0 && (group.count() > 1 ? step == group.step : bridges(group, step));
}

/// Adds the loads of `next` to `group` if they lie in the row after its last, along some axis.
bool joins_stencil(Group& group, const Group& next) {
  const int64_t distance = next.offset->number - group.offset->number;
  const int64_t widest = group.memory->widest_stencil / group.size;
  if (!group.reach.within(-widest, widest)) return false;
  for (const auto [coefficient, atom] : group.terms) {
    const int64_t pitch = std::abs(coefficient);
    if (atom->kind != Kind::Axis || pitch <= 2 * widest || (group.rows > 1 && pitch != group.pitch)) continue;
    const int64_t column = distance - group.rows * pitch;
    if (!(next.reach + Range{column, column}).within(-widest, widest)) continue;
    group.members.append(next.members);
    group.reach = {std::min(group.reach.low, column), std::max(group.reach.high, column + next.reach.high)};
    group.pitch = pitch;
    ++group.rows;
    return true;
  }
  return false;
}

void append_groups(std::vector<Group>& groups, const MemoryModel& memory, bool is_store,
                   llvm::ArrayRef<Store> members) {
  llvm::MapVector<std::tuple<int, int, Expr, Expr>, Stores> by_key;
  for (const Store& member : members)
    by_key[{member.buffer, size_of(member.value->type), variable_part(member.offset), member.condition}]
        .push_back(member);
  for (auto& [key, alike] : by_key) {
    llvm::stable_sort(alike,
                      [](const Store& a, const Store& b) { return a.offset->number < b.offset->number; });
    std::vector<Group> runs;
    for (const Store& member : alike) {
      if (runs.empty() || !continues(runs.back(), member)) {
        runs.push_back(with_offset(
            {&memory, is_store, member.buffer, size_of(member.value->type), {}, 1, {member}}, member.offset));
        continue;
      }
      Group& run = runs.back();
      run.step = member.offset->number - run.members.back().offset->number;
      run.reach.high += run.step;
      run.members.push_back(member);
    }
    for (const Group& run : runs)
      if (is_store || &run == runs.data() || !joins_stencil(groups.back(), run)) groups.push_back(run);
  }
}

llvm::SmallVector<Term, 8> with_remainders(llvm::SmallVector<Term, 8> terms) {
  for (const auto [coefficient, atom] : llvm::SmallVector<Term, 8>(terms)) {
    const int64_t divisor = atom->kind == Kind::Quotient ? constant_of(atom[1]).value_or(0) : 0;
    if (divisor == 0 || coefficient % divisor != 0) continue;
    const Term whole{-coefficient / divisor, remainder(atom[0], divisor)};
    const auto parts = terms_of(whole.atom);
    const auto is_part = [&](Term term) {
      return llvm::any_of(parts, [&](Term part) {
        return part.atom == term.atom && Wide{part.coefficient} * whole.coefficient == term.coefficient;
      });
    };
    if (llvm::count_if(terms, is_part) != std::ssize(parts)) continue;
    llvm::erase_if(terms, is_part);
    terms.push_back(whole);
  }
  return terms;
}

AxisSet repeats_of(const Group& store) {
  AxisSet repeats = store.offset->axes & ~store.members[0].value->axes;
  for (const auto [coefficient, atom] : store.terms)
    if (coefficient % (store.memory->vector / store.size) != 0) repeats &= ~atom->axes;
  return repeats;
}

}  // namespace

Group with_offset(Group group, Expr offset) {
  const auto rank = [](Term term) {
    return std::pair(term.atom->kind == Kind::Product, std::abs(term.coefficient));
  };
  group.offset = offset;
  group.terms = terms_of(offset);
  group.wrapped_terms = group.is_store ? group.terms : with_remainders(group.terms);
  for (auto* terms : {&group.terms, &group.wrapped_terms})
    llvm::stable_sort(*terms, [&](Term a, Term b) { return rank(a) < rank(b); });
  return group;
}

std::vector<Group> groups_of(llvm::ArrayRef<Store> stores, const MemoryModel& memory) {
  std::vector<Group> groups;
  append_groups(groups, memory, /*is_store=*/true, stores);
  if (stores.size() == 1) groups[0].repeats = repeats_of(groups[0]);
  Stores loads;
  const auto nodes = nodes_under(roots_of(stores), Kind::Load);
  for (const Expr load : llvm::reverse(nodes))
    loads.push_back({StoreKind::Set, static_cast<int>(load->number), load[0], load, load[1]});
  const auto first_load = std::ssize(groups);
  append_groups(groups, memory, /*is_store=*/false, loads);
  // A load has more loads under it than any of its indices has.
  std::ranges::stable_sort(llvm::drop_begin(groups, first_load), std::greater(), [](const Group& group) {
    return nodes_under(group.members[0].value, Kind::Load).size();
  });
  return groups;
}

double bytes_of(const Group& group, const Box& box) {
  auto bytes = static_cast<double>(group.size * group.count());
  for (int axis = 0; axis < box.rank(); ++axis)
    if (group.offset->depends_on(axis)) bytes *= static_cast<double>(estimate(box.extents[axis]));
  return bytes;
}

}  // namespace tvjit
