#pragma once

#include <optional>
#include <string>
#include <vector>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include "tvjit/dims.h"

/// A schedule says how a kernel runs. It never changes the bits of a result.
namespace tvjit {

/// How to run one box: a method and its settings, as in `tiles pack=4,4 tile=64,64`. Whatever a wish leaves
/// out is for the target to choose.
struct BoxSchedule {
  std::string method = "auto";
  std::vector<std::pair<std::string, std::string>> settings;

  bool operator==(const BoxSchedule&) const = default;
  [[nodiscard]] bool allows(std::string_view name) const { return method == "auto" || method == name; }

  /// These give nothing for a setting that is missing, or has another form.
  [[nodiscard]] llvm::StringRef word(std::string_view name) const;
  [[nodiscard]] std::optional<Dims> numbers(std::string_view name, int count) const;
  [[nodiscard]] std::optional<int64_t> number(std::string_view name) const;
  [[nodiscard]] std::optional<bool> flag(std::string_view name) const;

  [[nodiscard]] BoxSchedule with(std::string_view name, std::string_view word) const;
  [[nodiscard]] BoxSchedule with(std::string_view name, const Dims& numbers) const;
  [[nodiscard]] BoxSchedule with_flag(std::string_view name, bool flag) const;
};

/// How to run one kernel.
struct Schedule {
  std::vector<BoxSchedule> boxes;  ///< From the largest down.
  size_t candidate = 0;            ///< If not 0, this stands for the candidate with that number.

  bool operator==(const Schedule&) const = default;
  /// Those past the end leave everything open.
  [[nodiscard]] BoxSchedule box(size_t place) const {
    return place < boxes.size() ? boxes[place] : BoxSchedule{};
  }
};

/// The schedules of a plan's kernels, with `|` between kernels and `;` between boxes. Throws ValueError.
std::vector<Schedule> parse_schedules(std::string_view text);
std::string to_string(const Schedule& schedule);

/// `wishes`, filled up to one for each kernel. Throws ValueError if there are more.
std::vector<Schedule> for_kernels(std::vector<Schedule> wishes, size_t kernels);

/// What a target asks of a method, or of a setting, whose name ends in `=`.
struct Rule {
  llvm::StringRef name;
  const char* text;
};

/// Targets pass over what they cannot do. This throws ValueError, with the rule, if `made` falls short of
/// `wish`.
void expect_kept(const Schedule& wish, const Schedule& made, const char* target, llvm::ArrayRef<Rule> rules);

}  // namespace tvjit
