#include <set>
#include <string>
#include <thread>
#include <tuple>

#include <gtest/gtest.h>

#include "tvjit/tvjit.h"

namespace {

/// The functions for which nothing but zeros is a valid call.
const std::set<std::string> takes_zeros{"tvjit_eval", "tvjit_synchronize", "tvjit_poll_errors",
                                        "tvjit_set_allocator", "tvjit_set_parallel_for"};

template <class... Parameters>
void expect_refuses_nulls(const std::string& name, tvjit_status (*function)(Parameters...)) {
  SCOPED_TRACE(name);
  std::tuple<Parameters...> arguments{};
  EXPECT_EQ(std::apply(function, arguments), takes_zeros.contains(name) ? TVJIT_OK : TVJIT_VALUE_ERROR);

  // With a place for the result, the call gets as far as its first argument, and must leave that place alone.
  using First = std::decay_t<decltype(std::get<0>(arguments))>;
  auto& last = std::get<sizeof...(Parameters) - 1>(arguments);
  using Result = std::remove_pointer_t<std::decay_t<decltype(last)>>;
  if constexpr (sizeof...(Parameters) > 1 && std::is_pointer_v<First> && std::is_pointer_v<Result>) {
    Result result = nullptr;
    last = &result;
    EXPECT_EQ(std::apply(function, arguments), TVJIT_VALUE_ERROR);
    EXPECT_EQ(result, nullptr);
  }
}

TEST(CApi, NullArgumentsAreErrors) {
#define TVJIT_FUNCTION(name) expect_refuses_nulls(#name, name);
#include "functions.inc"
}

TEST(CApi, FreeingNullDoesNothingAndKeepsTheMessage) {
  EXPECT_EQ(tvjit_get_stats(nullptr), TVJIT_VALUE_ERROR);
  tvjit_tensor_free(nullptr);
  tvjit_memory_free(nullptr);
  tvjit_function_free(nullptr);
  tvjit_program_free(nullptr);
  tvjit_map_free(nullptr);
  tvjit_map_form_free(nullptr);
  tvjit_kernel_free(nullptr);
  tvjit_stream_scope_free(nullptr);
  tvjit_string_free(nullptr);
  EXPECT_STREQ(tvjit_last_error(), "tvjit_get_stats: the place for the result is null");
}

TEST(CApi, EachThreadHasItsOwnMessage) {
  tvjit_device device;
  EXPECT_EQ(tvjit_device_parse("first", &device), TVJIT_VALUE_ERROR);
  std::thread([&] {
    EXPECT_STREQ(tvjit_last_error(), "");
    EXPECT_EQ(tvjit_device_parse("second", &device), TVJIT_VALUE_ERROR);
  }).join();
  EXPECT_TRUE(std::string(tvjit_last_error()).starts_with("'first'"));
}

}  // namespace
