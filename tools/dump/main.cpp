// tvjit-dump: shows a .tv program at any stage of its way to a kernel.

#include "compiler/support/fail.h"
#include "tools/common/command_line.h"

namespace tvjit::tools {
namespace {

namespace cl = llvm::cl;

cl::list<std::string> paths(cl::Positional, cl::desc("PROGRAM.tv"), cl::cat(options()));
cl::opt<std::string> inline_text("e", cl::desc("The program itself, in place of a file"),
                                 cl::value_desc("text"), cl::cat(options()));
cl::opt<std::string> stage("stage", cl::desc("What to show (default: summary, or schedule if one is given)"),
                           cl::value_desc("name"), cl::init("summary"), cl::cat(options()));
cl::opt<std::string> arch("arch", cl::desc("The GPU to show kernels for (default: sm_90)"),
                          cl::value_desc("name"), cl::init(DumpOptions{}.arch), cl::cat(options()));
cl::opt<std::string> name("name", cl::desc("The function that a map or a standalone file defines"),
                          cl::value_desc("identifier"), cl::init(SourceOptions{}.name), cl::cat(options()));
cl::opt<bool> any_batch("any-batch", cl::desc("Make the leading extent an argument of that function"),
                        cl::cat(options()));
cl::opt<std::string> schedule("schedule", cl::desc("The schedule to use, as `--stage candidates` lists them"),
                              cl::value_desc("text"), cl::cat(options()));
cl::opt<bool> json("json", cl::desc("Short for --stage json"), cl::cat(options()));

std::string overview() {
  std::string text =
      "Shows a .tv program at any stage of its way to a kernel. No stage needs a GPU.\n\nSTAGES:";
  for (const Stage& listed : stages()) text += format("\n  {0,-10} {1}", listed.name, listed.description);
  return text + "\n";
}

void show() {
  llvm::ArrayRef<std::string> files = paths;
  const Program program = take_program(inline_text, files);
  if (!files.empty()) fail("give one program; {0} is one too many", files.front());
  if (json && stage.getNumOccurrences() > 0 && stage != "json") fail("give --json or --stage, not both");
  if (stage.getNumOccurrences() == 0 && !schedule.empty()) stage = "schedule";
  llvm::outs() << program.dump(json ? "json" : stage.getValue(),
                               {.arch = arch, .source = {name, any_batch}, .schedule = schedule});
}

}  // namespace
}  // namespace tvjit::tools

int main(int argc, char** argv) {
  return tvjit::tools::run_tool(argc, argv, tvjit::tools::overview(), tvjit::tools::show);
}
