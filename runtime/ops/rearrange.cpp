// einops patterns, as a reshape, a permutation and a reshape.
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

#include "compiler/support/fail.h"
#include "runtime/lazy/record.h"

namespace tvjit {
namespace {

/// The names that make up each axis of one side.
using Groups = std::vector<std::vector<std::string>>;

class Pattern {
 public:
  explicit Pattern(llvm::StringRef text) : text_(text) {}

  template <class... Values>
  [[noreturn]] void refuse(const char* why, const Values&... values) const {
    constexpr size_t kShown = 200;
    fail("rearrange \"{0}\": {1}", text_.take_front(kShown), format(why, values...));
  }

  /// An ellipsis stands for `hidden` axes, which get names that no pattern can have.
  [[nodiscard]] Groups parse(llvm::StringRef side, int hidden) const {
    const auto is_letter = [](char c) { return llvm::isAlnum(c) || c == '_' || !llvm::isASCII(c); };
    Groups groups;
    bool in_group = false;
    int names = 0;
    const auto add = [&](std::string name) {
      if (++names > kMaxRank) refuse("a side names at most {0} axes", kMaxRank);
      if (!in_group) groups.emplace_back();
      groups.back().push_back(std::move(name));
    };
    while (!(side = side.ltrim()).empty()) {
      if (side.consume_front("(")) {
        if (std::exchange(in_group, true)) refuse("brackets cannot nest");
        groups.emplace_back();
      } else if (side.consume_front(")")) {
        if (!std::exchange(in_group, false)) refuse("a bracket closes that was not opened");
      } else if (side.consume_front("...")) {
        for (int k = 0; k < hidden; ++k) add(format("...{0}", k));
      } else {
        const llvm::StringRef name = side.take_while(is_letter);
        if (name.empty()) refuse("'{0}' cannot stand in a pattern", side.take_front());
        side = side.drop_front(name.size());
        if (name != "1" && llvm::isDigit(name[0]))
          refuse("'{0}' is no name: call the axis something, and give its extent", name);
        if (name != "1")
          add(name.str());
        else if (!in_group)
          groups.emplace_back();
      }
    }
    if (in_group) refuse("a bracket is not closed");
    return groups;
  }

 private:
  llvm::StringRef text_;
};

/// The extent of each name of `group`, which splits an axis of `extent`.
Dims split_axis(const Pattern& pattern, const std::vector<std::string>& group, int64_t extent,
                const llvm::StringMap<int64_t>& given) {
  Dims extents;
  int unknown = -1;
  for (const std::string& name : group) {
    if (!given.contains(name) && std::exchange(unknown, extents.size()) >= 0)
      pattern.refuse("give the extents of all but one of ({0})", llvm::join(group, " "));
    extents.push_back(given.contains(name) ? given.at(name) : 1);
  }
  const int64_t known = count_elements(extents);
  if (unknown < 0 ? known != extent : known == 0 || extent % known != 0)
    pattern.refuse("an axis of extent {0} does not split into ({1}), whose given extents make {2}", extent,
                   llvm::join(group, " "), known);
  if (unknown >= 0) extents[unknown] = extent / known;
  return extents;
}

}  // namespace

Tensor Tensor::rearrange(std::string_view text,
                         const std::vector<std::pair<std::string, int64_t>>& extents) const {
  const Pattern pattern(text);
  if (llvm::StringRef(text).count("->") != 1)
    pattern.refuse("it needs one '->' between the old axes and the new");
  const auto [left, right] = llvm::StringRef(text).split("->");
  if (left.count("...") > 1 || left.count("...") != right.count("..."))
    pattern.refuse("an ellipsis must stand once on each side, or not at all");
  const int named = static_cast<int>(pattern.parse(left, 0).size());
  const int hidden = left.contains("...") ? std::max(rank() - named, 0) : 0;
  const Groups before = pattern.parse(left, hidden), after = pattern.parse(right, hidden);
  if (std::ssize(before) != rank())
    pattern.refuse("it has {0} axes on the left, but the shape is {1}", before.size(), shape());

  llvm::StringMap<int64_t> given, positions;
  for (const auto& [name, extent] : extents) given[name] = extent;
  Dims split, order, joined;
  for (int axis = 0; axis < rank(); ++axis) {
    for (const std::string& name : before[axis])
      if (!positions.try_emplace(name, positions.size()).second)
        pattern.refuse("'{0}' stands twice on the left", name);
    split.append(split_axis(pattern, before[axis], shape()[axis], given));
  }
  count_elements(split);
  for (const auto& [name, extent] : extents)
    if (!positions.contains(name)) pattern.refuse("'{0}' has an extent, but is not in the pattern", name);
  for (const auto& group : after) {
    joined.push_back(1);
    for (const std::string& name : group) {
      if (!positions.contains(name))
        pattern.refuse("'{0}' is not on the left; use broadcast_to for a new axis", name);
      if (llvm::is_contained(order, positions.at(name)))
        pattern.refuse("'{0}' stands twice on the right", name);
      order.push_back(positions.at(name));
      joined.back() *= split[order.back()];
    }
  }
  for (const auto& group : before)
    for (const std::string& name : group)
      if (!llvm::is_contained(order, positions.at(name))) pattern.refuse("'{0}' is not on the right", name);
  return reshape(split).permute(order).reshape(joined);
}

}  // namespace tvjit
