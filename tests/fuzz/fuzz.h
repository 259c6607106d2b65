#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "tvjit/error.h"

/// Each target defines this. It may refuse `bytes` with any Error but an InternalError.
void try_input(const std::string& bytes);

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers): libFuzzer's entry point
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    try_input(std::string(data, data + size));
  } catch (const tvjit::InternalError&) {
    throw;
  } catch (const tvjit::Error&) {
    return 0;
  }
  return 0;
}
