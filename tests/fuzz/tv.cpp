#include <algorithm>
#include <stdexcept>

#include "tests/fuzz/fuzz.h"
#include "tvjit/program.h"

using tvjit::Program;

/// What parses must also print as a program with the same outputs.
void try_input(const std::string& bytes) {
  const Program program = Program::parse(bytes);
  const std::string text = program.dump("graph");
  const auto are_alike = [](const Program::Port& a, const Program::Port& b) {
    return a.dtype == b.dtype && a.shape == b.shape;
  };
  try {
    if (std::ranges::equal(Program::parse(text).outputs(), program.outputs(), are_alike)) return;
  } catch (const tvjit::Error& error) {
    throw std::logic_error(error.what());
  }
  throw std::logic_error("the outputs have changed in\n" + text);
}
