#include "tools/common/command_line.h"

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>
#include <new>

#include <llvm/Support/Errno.h>
#include <llvm/Support/Path.h>

#include "runtime/frontends/tv/parser.h"

namespace tvjit::tools {
namespace {

/// Stops just past the limit on a program's size, so that a wrong file of any size is refused at once.
std::string read_text(const std::string& path) {
  std::FILE* file = path == "-" ? stdin : std::fopen(path.c_str(), "rb");
  if (!file) fail("cannot read {0}: {1}", path, llvm::sys::StrError(errno));
  const auto buffer = std::make_unique_for_overwrite<char[]>(text::kMaxTextBytes + 1);
  const size_t size = std::fread(buffer.get(), 1, text::kMaxTextBytes + 1, file);
  const int error = std::ferror(file) ? errno : 0;
  std::fclose(file);
  if (error != 0) fail("cannot read {0}: {1}", path, llvm::sys::StrError(error));
  return {buffer.get(), size};
}

void flush_output() {
  llvm::outs().flush();
  const std::error_code error = llvm::outs().error();
  llvm::outs().clear_error();
  if (error) fail("cannot write to standard output: {0}", error.message());
}

}  // namespace

llvm::cl::OptionCategory& options() {
  static llvm::cl::OptionCategory category("Options");
  return category;
}

int run_tool(int argc, char** argv, const std::string& overview, llvm::function_ref<void()> body) {
  const llvm::StringRef name = llvm::sys::path::filename(argv[0]);
  // A limit on the size of files then gives an error, which leaves no half-written file behind.
  std::signal(SIGXFSZ, SIG_IGN);
  llvm::cl::HideUnrelatedOptions(options());

  llvm::cl::SetVersionPrinter([&](llvm::raw_ostream& out) { out << name << " " TVJIT_VERSION "\n"; });
  if (!llvm::cl::ParseCommandLineOptions(argc, argv, overview, &llvm::errs())) return 1;
  try {
    body();
    flush_output();
    return 0;
  } catch (const std::bad_alloc&) {
    llvm::errs() << name << ": out of memory\n";
  } catch (const std::exception& error) {
    llvm::errs() << name << ": " << error.what() << "\n";
  }
  return 1;
}

Program take_program(const llvm::cl::opt<std::string>& inline_text, llvm::ArrayRef<std::string>& files) {
  if (inline_text.getNumOccurrences() > 0) return Program::parse(inline_text);
  if (files.empty()) fail("give a .tv file, - for standard input, or -e TEXT; see --help");
  const std::string& path = files.front();
  files = files.drop_front();
  return Program::parse(read_text(path), path == "-" ? "<stdin>" : path);
}

}  // namespace tvjit::tools
