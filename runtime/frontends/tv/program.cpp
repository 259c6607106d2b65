#include "tvjit/program.h"

#include <llvm/ADT/STLExtras.h>

#include "runtime/frontends/tv/interpreter.h"
#include "runtime/process/stack.h"

namespace tvjit {

struct Program::State {
  std::string text;
  std::string file_name;
  std::vector<text::Syntax> syntax;  ///< Refers to `text`.
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  [[nodiscard]] text::Source source() const { return {file_name, text}; }
  [[nodiscard]] program::Trace trace(std::span<const Tensor> tensors = {}) const {
    program::Trace found;
    run_with_ample_stack([&] { found = program::interpret(source(), syntax, tensors); });
    return found;
  }
};

namespace {

std::vector<Program::Port> ports_of(llvm::ArrayRef<Label> labels, std::string_view stem) {
  std::vector<Program::Port> ports;
  for (const Label& label : labels)
    ports.push_back({label.name.empty() ? format("{0}{1}", stem, ports.size()) : label.name,
                     label.tensor.dtype(), label.tensor.shape(), label.values});
  return ports;
}

void check_input(const Program::Port& port, const Tensor& given) {
  if (!given.defined()) fail("the input `{0}` is an undefined Tensor", port.name);
  if (given.dtype() == port.dtype && given.shape() == port.shape) return;
  const std::string message = format("the input `{0}` is declared as {1} {2}, but is given as {3} {4}",
                                     port.name, port.dtype, port.shape, given.dtype(), given.shape());
  if (given.dtype() != port.dtype) throw TypeError(message);
  throw ValueError(message);
}

}  // namespace

Program Program::parse(std::string text, std::string file_name) {
  const auto state = std::make_shared<State>();
  state->text = std::move(text);
  state->file_name = std::move(file_name);
  const text::Source source = state->source();
  run_with_ample_stack([&] { state->syntax = text::parse(source); });
  const program::Trace trace = state->trace();
  if (trace.outputs.empty())
    source.fail_at(source.text.substr(llvm::StringRef(source.text).rtrim().size()),
                   "the program has no output; end it with output(...)");
  state->inputs = ports_of(trace.inputs, "x");
  state->outputs = ports_of(trace.outputs, "out");
  return Program(state);
}

const std::string& Program::text() const { return state_->text; }
const std::vector<Program::Port>& Program::inputs() const { return state_->inputs; }
const std::vector<Program::Port>& Program::outputs() const { return state_->outputs; }

std::vector<Tensor> Program::record(std::span<const Tensor> inputs) const {
  if (inputs.size() != state_->inputs.size())
    fail("{0} has {1}, but is given {2}", state_->file_name, text::counted(state_->inputs.size(), "input"),
         inputs.size());
  for (auto [port, given] : llvm::zip_equal(state_->inputs, inputs)) check_input(port, given);
  std::vector<Tensor> outputs;
  for (Label& output : state_->trace(inputs).outputs) outputs.push_back(std::move(output.tensor));
  return outputs;
}

Function Program::function(Device device) const {
  return Function([program = *this](std::span<const Tensor> inputs) { return program.record(inputs); },
                  device);
}

std::string Program::dump(std::string_view stage, DumpOptions options) const {
  const program::Trace trace = state_->trace();
  for (auto [input, port] : llvm::zip_equal(trace.inputs, state_->inputs))
    options.labels.push_back({input.tensor, port.name, port.values});
  llvm::append_range(options.labels, trace.assigned);
  std::vector<Tensor> outputs;
  for (auto [output, port] : llvm::zip_equal(trace.outputs, state_->outputs)) {
    outputs.push_back(output.tensor);
    options.labels.push_back({output.tensor, port.name});
  }
  return tvjit::dump(outputs, stage, options);
}

}  // namespace tvjit
