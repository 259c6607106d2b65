#pragma once

#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/Support/CommandLine.h>

#include "tvjit/program.h"

/// What the command-line tools share.
namespace tvjit::tools {

/// The category of all the options that `--help` shows.
llvm::cl::OptionCategory& options();

/// Reads the options, and runs `body`. Returns the exit status: 0, or 1 after a message on standard error.
int run_tool(int argc, char** argv, const std::string& overview, llvm::function_ref<void()> body);

/// The program that `-e` gives, or else the one in the first of `files`, which is taken off. "-" is standard
/// input.
Program take_program(const llvm::cl::opt<std::string>& inline_text, llvm::ArrayRef<std::string>& files);

}  // namespace tvjit::tools
