#pragma once

#include <string_view>

namespace tvjit {

/// Whether `TVJIT_DEBUG` lists `topic`: the name of a stage, or "cache".
bool debugging(std::string_view topic);

/// Writes `text` to standard error in one piece, under a line that names `topic`.
void debug_print(std::string_view topic, std::string_view text);

}  // namespace tvjit
