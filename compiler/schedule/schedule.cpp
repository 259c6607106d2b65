#include "compiler/schedule/schedule.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/support/fail.h"
#include "compiler/support/text.h"

namespace tvjit {
namespace {

/// Keeps what is worked out from a setting within the margin of `kNarrowLimit`.
constexpr uint32_t kLargestNumber = 1 << 20;

BoxSchedule parse_box(llvm::StringRef text) {
  BoxSchedule box;
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(text, words);
  llvm::ArrayRef settings(words);
  if (!words.empty() && !words[0].contains('='))
    std::tie(box.method, settings) = std::pair(words[0], settings.slice(1));
  for (const llvm::StringRef setting : settings) {
    const auto [name, value] = setting.split('=');
    if (name.empty() || value.empty())
      fail("schedule: {0} is not a setting; write NAME=VALUE with no spaces, as in tile=64,32",
           text::quote(setting));
    if (!box.word(name).empty()) fail("schedule: {0} is given twice", text::quote(name));
    box.settings.emplace_back(name, value);
  }
  return box;
}

std::string to_string(const BoxSchedule& box) {
  std::string text = box.method;
  for (const auto& [name, value] : box.settings) text += format(" {0}={1}", name, value);
  return text;
}

}  // namespace

llvm::StringRef BoxSchedule::word(std::string_view name) const {
  for (const auto& [key, value] : settings)
    if (key == name) return value;
  return {};
}

std::optional<Dims> BoxSchedule::numbers(std::string_view name, int count) const {
  Dims values;
  for (const llvm::StringRef digits : llvm::split(word(name), ',')) {
    uint32_t value = 0;
    if (digits.getAsInteger(10, value) || value > kLargestNumber) return std::nullopt;
    values.push_back(value);
  }
  return values.size() == count ? std::optional(values) : std::nullopt;
}

std::optional<int64_t> BoxSchedule::number(std::string_view name) const {
  const std::optional<Dims> values = numbers(name, 1);
  return values ? std::optional(values->back()) : std::nullopt;
}

std::optional<bool> BoxSchedule::flag(std::string_view name) const {
  return word(name).empty() ? std::nullopt : std::optional(word(name) == "yes");
}

BoxSchedule BoxSchedule::with(std::string_view name, std::string_view word) const {
  BoxSchedule changed = *this;
  std::erase_if(changed.settings, [&](const auto& setting) { return setting.first == name; });
  if (!word.empty()) changed.settings.emplace_back(name, word);
  return changed;
}

BoxSchedule BoxSchedule::with(std::string_view name, const Dims& numbers) const {
  return with(name, format("{0:$[,]}", llvm::make_range(numbers.begin(), numbers.end())));
}

BoxSchedule BoxSchedule::with_flag(std::string_view name, bool flag) const {
  return with(name, flag ? "yes" : "no");
}

std::vector<Schedule> parse_schedules(std::string_view text) {
  std::vector<Schedule> schedules;
  if (text.empty()) return schedules;
  for (const llvm::StringRef kernel : llvm::split(text, '|')) {
    Schedule& schedule = schedules.emplace_back();
    if (!kernel.trim().getAsInteger(10, schedule.candidate)) continue;
    for (const llvm::StringRef box : llvm::split(kernel, ';')) schedule.boxes.push_back(parse_box(box));
  }
  return schedules;
}

std::string to_string(const Schedule& schedule) {
  if (schedule.candidate > 0) return std::to_string(schedule.candidate);
  return llvm::join(
      llvm::map_to_vector(schedule.boxes, [](const BoxSchedule& box) { return to_string(box); }), "; ");
}

std::vector<Schedule> for_kernels(std::vector<Schedule> wishes, size_t kernels) {
  if (wishes.size() > kernels)
    fail("schedule: it is for {0}, but the work takes {1}", text::counted(std::ssize(wishes), "kernel"),
         kernels);
  wishes.resize(kernels);
  return wishes;
}

void expect_kept(const Schedule& wish, const Schedule& made, const char* target, llvm::ArrayRef<Rule> rules) {
  const auto refuse = [&](const std::string& name, const std::string& value) {
    const Rule* rule = std::ranges::find(rules, name, &Rule::name);
    if (rule == rules.end())
      fail("schedule: {0} knows no {1}; its methods and settings are {2}", target, text::quote(name),
           llvm::join(llvm::map_to_vector(rules, [](const Rule& known) { return known.name; }), " "));
    fail("schedule: {0} is not legal here: {1}. The nearest legal schedule is: {2}",
         text::quote(name + value), rule->text, to_string(made));
  };
  for (const auto [place, asked] : llvm::enumerate(wish.boxes)) {
    if (place >= made.boxes.size() && asked != BoxSchedule{})
      fail("schedule: it names box {0}, but the kernel has only {1}", place + 1, made.boxes.size());
    if (!asked.allows(made.box(place).method)) refuse(asked.method, "");
    for (const auto& [name, value] : asked.settings)
      if (made.boxes[place].word(name) != value) refuse(name + "=", value);
  }
}

}  // namespace tvjit
