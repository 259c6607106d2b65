#include "compiler/host/emit/shuffle.h"

#include <bit>

#include <llvm/ADT/STLExtras.h>

namespace tvjit::host {
namespace {

using ir::Value;
/// Distinct vectors, in the order in which they were made.
using Sources = llvm::SmallVector<Value, 16>;

bool is_earlier(Value a, Value b) { return a->id < b->id; }

Sources sources_of(const Lanes& lanes) {
  Sources sources;
  for (const Lane lane : lanes)
    if (lane.vector && !llvm::is_contained(sources, lane.vector)) sources.push_back(lane.vector);
  llvm::sort(sources, is_earlier);
  return sources;
}

Value widen(ir::Builder& builder, Value vector, int width) {
  llvm::SmallVector<int, 64> lanes;
  for (int k = 0; k < width; ++k) lanes.push_back(k < vector->type.lanes ? k : -1);
  return builder.shuffle(vector, vector, lanes);
}

/// Whether one instruction can make a vector from `sources`.
bool is_direct(const Sources& sources) {
  return sources.size() <= 2 || llvm::all_of(sources, [](Value source) { return source->type.lanes == 1; });
}

Value make_directly(ir::Builder& builder, const Lanes& lanes) {
  const Sources sources = sources_of(lanes);
  if (sources.size() > 2) {
    llvm::SmallVector<Value, 16> scalars;
    for (const Lane lane : lanes) scalars.push_back(lane.vector ? lane.vector : sources[0]);
    return builder.pack(scalars);
  }
  const auto width = static_cast<int>(
      std::bit_ceil<unsigned>(std::max(sources.front()->type.lanes, sources.back()->type.lanes)));
  llvm::SmallVector<int, 64> picks;
  for (const Lane lane : lanes)
    picks.push_back(!lane.vector ? -1 : lane.index + (lane.vector == sources[0] ? 0 : width));
  Value first = widen(builder, sources.front(), width);
  return builder.shuffle(first, widen(builder, sources.back(), width), picks);
}

/// The vectors of one level of the network, each filled with lanes from the level before.
class Round {
 public:
  explicit Round(int width) : width_(width) {}

  /// Finds room for those of `lanes` that come from `sources`, and gives the number of the vector.
  int place(const Lanes& lanes, llvm::ArrayRef<Value> sources) {
    Lanes part;
    for (const Lane lane : lanes)
      if (llvm::is_contained(sources, lane.vector) && !llvm::is_contained(part, lane)) part.push_back(lane);
    for (int k = 0; k < contents_.size(); ++k)
      if (try_add(k, part, sources)) return k;
    contents_.push_back(part);
    sources_.emplace_back(sources);
    return static_cast<int>(contents_.size()) - 1;
  }

  void make(ir::Builder& builder) {
    for (Lanes& lanes : contents_) lanes.resize(std::bit_ceil(lanes.size()));
    vectors_ = route(builder, contents_, width_);
  }

  /// Where `lane` is in the vector `number`, if it is there.
  [[nodiscard]] std::optional<Lane> find(int number, Lane lane) const {
    const auto* found = llvm::find(contents_[number], lane);
    if (found == contents_[number].end()) return std::nullopt;
    return Lane{vectors_[number], static_cast<int>(found - contents_[number].begin())};
  }

 private:
  /// Sharing a vector is free only if that needs no further source.
  bool try_add(int number, const Lanes& part, llvm::ArrayRef<Value> sources) {
    const Sources& present = sources_[number];
    const auto covers = [](const auto& a, const auto& b) {
      return std::includes(a.begin(), a.end(), b.begin(), b.end(), is_earlier);
    };
    if (!covers(present, sources) && !covers(sources, present)) return false;
    Lanes joined = contents_[number];
    for (const Lane lane : part)
      if (!llvm::is_contained(joined, lane)) joined.push_back(lane);
    if (joined.size() > width_) return false;
    contents_[number] = std::move(joined);
    if (sources.size() > present.size()) sources_[number] = Sources(sources);
    return true;
  }

  int width_;
  std::vector<Lanes> contents_;
  std::vector<Sources> sources_;
  llvm::SmallVector<Value> vectors_;
};

}  // namespace

llvm::SmallVector<Value> route(ir::Builder& builder, llvm::ArrayRef<Lanes> wanted, int width) {
  if (wanted.empty()) return {};
  // What each half of a vector's sources gives to it is first collected in one vector.
  Round level(width);
  std::vector<llvm::SmallVector<int, 2>> halves(wanted.size());
  for (auto [lanes, numbers] : llvm::zip(wanted, halves)) {
    const Sources sources = sources_of(lanes);
    if (is_direct(sources)) continue;
    const llvm::ArrayRef<Value> all = sources;
    const size_t middle = std::bit_ceil(all.size()) / 2;
    for (const llvm::ArrayRef<Value> half : {all.take_front(middle), all.drop_front(middle)})
      if (half.size() > 1) numbers.push_back(level.place(lanes, half));
  }
  level.make(builder);

  llvm::SmallVector<Value> vectors;
  for (auto [lanes, numbers] : llvm::zip(wanted, halves)) {
    Lanes moved = lanes;
    for (Lane& lane : moved)
      for (const int number : numbers)
        if (lane.vector) lane = level.find(number, lane).value_or(lane);
    vectors.push_back(make_directly(builder, moved));
  }
  return vectors;
}

}  // namespace tvjit::host
