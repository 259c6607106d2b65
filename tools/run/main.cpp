// tvjit-run: runs a .tv program on .npy files or on made-up data.

#include <unistd.h>

#include <csignal>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>

#include "compiler/support/element_text.h"
#include "runtime/frontends/tv/source.h"
#include "tools/common/command_line.h"
#include "tools/common/made_up.h"
#include "tools/common/timing.h"
#include "tvjit/binding.h"
#include "tvjit/npy.h"

namespace tvjit::tools {
namespace {

namespace cl = llvm::cl;

cl::list<std::string> paths(cl::Positional, cl::desc("PROGRAM.tv [IN.npy...]"), cl::cat(options()));
cl::opt<std::string> inline_text("e", cl::desc("The program itself, in place of a file"),
                                 cl::value_desc("text"), cl::cat(options()));
cl::list<std::string> output_paths("o", cl::desc("Where to save an output; once for each, in order"),
                                   cl::value_desc("OUT.npy"), cl::cat(options()));
cl::opt<std::string> device_name("device", cl::desc("cpu, cuda or cuda:N (default: the first GPU, else cpu)"),
                                 cl::value_desc("name"), cl::cat(options()));
cl::opt<std::string> schedule("schedule",
                              cl::desc("The schedule to use, as `tvjit-dump --stage candidates` lists them"),
                              cl::value_desc("text"), cl::cat(options()));
cl::opt<bool> is_timed("time", cl::desc("Print the warm median time of producing the outputs"),
                       cl::cat(options()));

constexpr const char* kOverview =
    "Runs a .tv program on .npy files, given in the order of its inputs.\n"
    "With no input files the data is made up, and with no -o the first elements are printed.\n";

constexpr int64_t kElementsShown = 24;

void check_count(llvm::ArrayRef<Program::Port> ports, size_t files, std::string_view role) {
  if (files == 0 || files == ports.size()) return;
  llvm::SmallVector<llvm::StringRef> names;
  for (const Program::Port& port : ports) names.push_back(port.name);
  fail("the program has {0}{1}{2}, but is given {3}", text::counted(ports.size(), role),
       ports.empty() ? "" : ": ", llvm::join(names, ", "), text::counted(files, "file"));
}

Tensor load_input(const Program::Port& port, const std::string& path) {
  Tensor tensor = load_npy(path, port.dtype);
  if (tensor.dtype() != port.dtype || tensor.shape() != port.shape)
    fail("{0} holds {1} {2}, but the input `{3}` is declared as {4} {5}", path, tensor.dtype(),
         tensor.shape(), port.name, port.dtype, port.shape);
  return tensor;
}

std::string element_text(DType type, const char* element) {
  std::string real = text::element_text(type, element);
  if (kind_of(type) != TypeKind::Complex) return real;
  const std::string imaginary = text::element_text(type, element + size_of(type) / 2);
  return format("{0}{1}{2}j", real, imaginary.starts_with('-') ? "" : "+", imaginary);
}

void print_first_elements(const std::string& name, const Tensor& tensor) {
  const Tensor first = tensor.flatten().slice(0, {0, kElementsShown});
  std::vector<char> bytes(bytes_of({&first, 1}));
  first.to_host(bytes.data());
  llvm::outs() << format("{0}: {1} {2} =", name, tensor.dtype(), tensor.shape());
  for (size_t at = 0; at < bytes.size(); at += size_of(tensor.dtype()))
    llvm::outs() << " " << element_text(tensor.dtype(), &bytes[at]);
  llvm::outs() << (tensor.size() > kElementsShown ? " ...\n" : "\n");
}

volatile std::sig_atomic_t stop_signal = 0;

/// A signal ends the process at once, but for here: the files that are half written must go first.
void save(const std::vector<std::pair<std::string, Tensor>>& files) {
  set_interpreter({.check_interrupt = [] {
    if (stop_signal != 0) fail("stopped by a signal");
  }});
  struct sigaction note{};
  note.sa_handler = [](int number) {
    stop_signal = number;
    alarm(1);  // For a write into a pipe that nobody reads.
  };
  note.sa_flags = SA_RESETHAND;
  for (const int number : {SIGINT, SIGTERM, SIGHUP})
    if (struct sigaction old{}; sigaction(number, nullptr, &old) == 0 && old.sa_handler == SIG_DFL)
      sigaction(number, &note, nullptr);
  const auto pass_on = llvm::make_scope_exit([] {
    if (stop_signal != 0) std::raise(stop_signal);
  });
  save_npy(files);
}

void run() {
  llvm::ArrayRef<std::string> files = paths;
  const Program program = take_program(inline_text, files);
  check_count(program.inputs(), files.size(), "input");
  check_count(program.outputs(), output_paths.size(), "output");
  const Device device = device_name.getNumOccurrences() > 0 ? Device::parse(device_name) : Device::best();

  std::vector<Tensor> inputs;
  for (auto [position, port] : llvm::enumerate(program.inputs()))
    inputs.push_back(
        (files.empty() ? make_up(port, position) : load_input(port, files[position])).to(device));
  const std::vector<Operand> arguments(inputs.begin(), inputs.end());
  const Function function = program.function(device);
  const std::vector<Tensor> outputs = [&] {
    const ScheduleScope forced(schedule);
    return function(arguments);
  }();
  synchronize(device);

  std::string speed;
  if (is_timed)
    speed =
        speed_text(warm_median(device, [&] { function(arguments); }), bytes_of(inputs) + bytes_of(outputs));

  std::vector<std::pair<std::string, Tensor>> saved;
  for (auto [path, output] : llvm::zip(output_paths, outputs)) saved.emplace_back(path, output);
  if (!saved.empty()) save(saved);
  if (is_timed)
    llvm::outs() << format("{0} on {1} ({2})\n", speed, device.to_string(), device.description());
  else if (saved.empty())
    for (auto [port, output] : llvm::zip_equal(program.outputs(), outputs))
      print_first_elements(port.name, output);
}

}  // namespace
}  // namespace tvjit::tools

int main(int argc, char** argv) {
  return tvjit::tools::run_tool(argc, argv, tvjit::tools::kOverview, tvjit::tools::run);
}
