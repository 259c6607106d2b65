#pragma once

#include <functional>
#include <string>

#include <gmock/gmock.h>

#include "tvjit/error.h"
#include "tvjit/inspect.h"

namespace tvjit::test {

/// Calls `check` with the text of the chosen schedule, and then with that of each other candidate of each
/// kernel. It must pass the text to a ScheduleScope around one evaluation.
inline void for_each_candidate(const std::function<void(const std::string&)>& check) {
  check("");
  std::string earlier_kernels;
  for (int number = 1;; ++number) {
    const std::string schedule = earlier_kernels + std::to_string(number);
    SCOPED_TRACE("schedule " + schedule);
    try {
      check(schedule);
    } catch (const ValueError& error) {
      if (std::string_view(error.what()).find("but the work takes") != std::string_view::npos) return;
      ASSERT_THAT(error.what(), testing::HasSubstr("there is no candidate"));
      earlier_kernels += "|";
      number = 0;
    }
  }
}

}  // namespace tvjit::test
