#pragma once

/// Marks what the shared library exports.
#define TVJIT_API __attribute__((visibility("default")))
