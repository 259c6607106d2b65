#include "compiler/cuda/stream.h"

#include <llvm/ADT/MapVector.h>

#include "compiler/cuda/requests.h"

namespace tvjit::cuda {
namespace {

/// Accesses further apart than this never share a stream.
constexpr int64_t kLongestStepBytes = 1 << 10;

/// How far the loads of a stencil may lie to the side of its first.
constexpr int64_t kWidestStencilBytes = 128;

/// Whether the axes inside a step of `step` elements walk about all of it.
bool bridges(const Stream& stream, int64_t step) {
  if (step > kLongestStepBytes / stream.size) return false;
  Wide reach = 0;
  for (const auto [coefficient, atom] : stream.terms)
    if (atom->kind == Kind::Axis && std::abs(coefficient) < step && atom->range.width() < step)
      reach += std::abs(coefficient) * atom->range.width();
  return stream.is_store ? reach + 1 >= step : (step - reach) * stream.size <= kSectorBytes;
}

bool continues(const Stream& stream, const Store& member) {
  const int64_t step = member.offset->number - stream.members.back().offset->number;
  return step > 0 && (stream.count() > 1 ? step == stream.step : bridges(stream, step));
}

/// Adds the loads of `next` to `stream` if they lie in the row after its last, along some axis.
bool joins_stencil(Stream& stream, const Stream& next) {
  const int64_t distance = next.offset->number - stream.offset->number;
  const int64_t widest = kWidestStencilBytes / stream.size;
  if (!stream.reach.within(-widest, widest)) return false;
  for (const auto [coefficient, atom] : stream.terms) {
    const int64_t pitch = std::abs(coefficient);
    if (atom->kind != Kind::Axis || pitch <= 2 * widest || (stream.rows > 1 && pitch != stream.pitch))
      continue;
    const int64_t column = distance - stream.rows * pitch;
    if (!(next.reach + Range{column, column}).within(-widest, widest)) continue;
    stream.members.append(next.members);
    stream.reach = {std::min(stream.reach.low, column),
                    std::max(stream.reach.high, column + next.reach.high)};
    stream.pitch = pitch;
    ++stream.rows;
    return true;
  }
  return false;
}

void append_streams(std::vector<Stream>& streams, bool is_store, llvm::ArrayRef<Store> members) {
  llvm::MapVector<std::tuple<int, int, Expr, Expr>, Stores> groups;
  for (const Store& member : members)
    groups[{member.buffer, size_of(member.value->type), variable_part(member.offset), member.condition}]
        .push_back(member);
  for (auto& [key, group] : groups) {
    llvm::stable_sort(group,
                      [](const Store& a, const Store& b) { return a.offset->number < b.offset->number; });
    std::vector<Stream> runs;
    for (const Store& member : group) {
      if (runs.empty() || !continues(runs.back(), member)) {
        runs.push_back(with_offset({is_store, member.buffer, size_of(member.value->type), {}, 1, {member}},
                                   member.offset));
        continue;
      }
      Stream& run = runs.back();
      run.step = member.offset->number - run.members.back().offset->number;
      run.reach.high += run.step;
      run.members.push_back(member);
    }
    for (const Stream& run : runs)
      if (is_store || &run == runs.data() || !joins_stencil(streams.back(), run)) streams.push_back(run);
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

AxisSet repeats_of(const Stream& store) {
  AxisSet repeats = store.offset->axes & ~store.members[0].value->axes;
  for (const auto [coefficient, atom] : store.terms)
    if (coefficient % (kVectorBytes / store.size) != 0) repeats &= ~atom->axes;
  return repeats;
}

}  // namespace

AxisSet axes_in(const Dims& sizes) {
  AxisSet axes = 0;
  for (int axis = 0; axis < sizes.size(); ++axis)
    if (sizes[axis] > 1) axes |= axis_bit(axis);
  return axes;
}

int64_t product_over(const Dims& sizes, AxisSet axes) {
  int64_t product = 1;
  for (int axis = 0; axis < sizes.size(); ++axis)
    if ((axes & axis_bit(axis)) != 0) product *= sizes[axis];
  return product;
}

Dims coordinates_of(int64_t position, const Dims& sizes) {
  Dims coordinates = sizes;
  for (int axis = sizes.size() - 1; axis > 0; position /= sizes[axis--])
    coordinates[axis] = position % sizes[axis];
  coordinates[0] = position;
  return coordinates;
}

Stream with_offset(Stream stream, Expr offset) {
  const auto rank = [](Term term) {
    return std::pair(term.atom->kind == Kind::Product, std::abs(term.coefficient));
  };
  stream.offset = offset;
  stream.terms = terms_of(offset);
  stream.wrapped_terms = stream.is_store ? stream.terms : with_remainders(stream.terms);
  for (auto* terms : {&stream.terms, &stream.wrapped_terms})
    llvm::stable_sort(*terms, [&](Term a, Term b) { return rank(a) < rank(b); });
  return stream;
}

std::vector<Stream> streams_of(llvm::ArrayRef<Store> stores) {
  std::vector<Stream> streams;
  append_streams(streams, /*is_store=*/true, stores);
  if (stores.size() == 1) streams[0].repeats = repeats_of(streams[0]);
  Stores loads;
  const auto nodes = nodes_under(roots_of(stores), Kind::Load);
  for (const Expr load : llvm::reverse(nodes))
    loads.push_back({StoreKind::Set, static_cast<int>(load->number), load[0], load, load[1]});
  const auto first_load = std::ssize(streams);
  append_streams(streams, /*is_store=*/false, loads);
  // A load has more loads under it than any of its indices has.
  std::ranges::stable_sort(llvm::drop_begin(streams, first_load), std::greater(), [](const Stream& stream) {
    return nodes_under(stream.members[0].value, Kind::Load).size();
  });
  return streams;
}

double bytes_of(const Stream& stream, const Box& box) {
  auto bytes = static_cast<double>(stream.size * stream.count());
  for (int axis = 0; axis < box.rank(); ++axis)
    if (stream.offset->depends_on(axis)) bytes *= static_cast<double>(estimate(box.extents[axis]));
  return bytes;
}

}  // namespace tvjit::cuda
