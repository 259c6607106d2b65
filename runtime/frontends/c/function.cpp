// Functions, programs and dumps.
#include <llvm/ADT/ScopeExit.h>

#include "runtime/frontends/c/boundary.h"
#include "tvjit/program.h"

using namespace tvjit;
using namespace tvjit::c;

struct tvjit_function {
  Function function;
  size_t result_count;
};

struct tvjit_program {
  Program program;
  std::vector<tvjit_port> inputs, outputs;
};

namespace {

const Function& function_in(const tvjit_function* function) {
  return need(function, "the function")->function;
}
const Program& program_in(const tvjit_program* program) { return need(program, "the program")->program; }

DumpOptions options_in(const char* arch) { return arch ? DumpOptions{arch} : DumpOptions{}; }

std::vector<tvjit_port> ports_of(const std::vector<Program::Port>& ports) {
  std::vector<tvjit_port> result;
  result.reserve(ports.size());
  for (const Program::Port& port : ports)
    result.push_back({port.name.c_str(), to_c(port.dtype), to_c(port.shape)});
  return result;
}

std::vector<Tensor> run_body(tvjit_body body, void* context, std::span<const Tensor> arguments,
                             size_t result_count) {
  std::vector<tvjit_tensor*> handles(arguments.size() + result_count);
  const auto free_handles = llvm::make_scope_exit([&] {
    // A body that returns an argument, or one handle twice, has forgotten to retain it, which need do no
    // harm.
    std::ranges::sort(handles);
    std::for_each(handles.begin(), std::unique(handles.begin(), handles.end()), tvjit_tensor_free);
  });
  for (auto [handle, argument] : llvm::zip(handles, arguments)) handle = new tvjit_tensor{argument};
  tvjit_tensor** results = handles.data() + arguments.size();
  const uint64_t failures = failure_count();
  if (const tvjit_status status = body(context, handles.data(), arguments.size(), results))
    throw CallbackFailure{status, failure_count() > failures};
  for (const tvjit_tensor* result : std::span(results, result_count)) need(result, "a result of the body");
  return in(results, result_count);
}

}  // namespace

tvjit_status tvjit_function_new(tvjit_body body, size_t result_count, tvjit_device device,
                                tvjit_release release, void* context, tvjit_function** out) {
  Context owner(release, context);
  return give(out, [&] {
    auto record = [body = need(body, "the body"), held = std::move(owner).share(),
                   result_count](std::span<const Tensor> arguments) {
      return run_body(body, held->get(), arguments, result_count);
    };
    return new tvjit_function{Function(std::move(record), in(device)), checked_count(result_count)};
  });
}

void tvjit_function_free(tvjit_function* function) { delete function; }

tvjit_status tvjit_function_run(const tvjit_function* function, const tvjit_operand* arguments, size_t count,
                                tvjit_tensor** results, size_t result_count) {
  return guard([&] {
    const Function& callable = function_in(function);
    const auto places = places_in(results, result_count, function->result_count);
    give_all(places, callable(in(arguments, count)));
  });
}

tvjit_status tvjit_function_call(const tvjit_function* function, const tvjit_operand* arguments, size_t count,
                                 tvjit_tensor* const* outputs, size_t output_count, tvjit_tensor* scratch) {
  return guard([&] {
    function_in(function).call(in(arguments, count), in(outputs, output_count),
                               scratch ? in(scratch) : Tensor());
  });
}

tvjit_status tvjit_function_prepare(const tvjit_function* function, const tvjit_operand* arguments,
                                    size_t count, tvjit_tensor* const* outputs, size_t output_count,
                                    size_t* scratch_bytes) {
  return give(scratch_bytes,
              [&] { return function_in(function).prepare(in(arguments, count), in(outputs, output_count)); });
}

tvjit_status tvjit_program_parse(const char* text, const char* file_name, tvjit_program** out) {
  return give(out, [&] {
    const Program program = Program::parse(in(text), in(file_name));
    return new tvjit_program{program, ports_of(program.inputs()), ports_of(program.outputs())};
  });
}

void tvjit_program_free(tvjit_program* program) { delete program; }

tvjit_status tvjit_program_ports(const tvjit_program* program, tvjit_ports* out) {
  return give(out, [&] {
    const auto& [parsed, inputs, outputs] = *need(program, "the program");
    return tvjit_ports{inputs.data(), inputs.size(), outputs.data(), outputs.size()};
  });
}

tvjit_status tvjit_program_record(const tvjit_program* program, tvjit_tensor* const* inputs, size_t count,
                                  tvjit_tensor** results, size_t result_count) {
  return guard([&] {
    const auto places = places_in(results, result_count, program_in(program).outputs().size());
    give_all(places, program_in(program).record(in(inputs, count)));
  });
}

tvjit_status tvjit_program_function(const tvjit_program* program, tvjit_device device, tvjit_function** out) {
  return give(out, [&] {
    return new tvjit_function{program_in(program).function(in(device)), program->outputs.size()};
  });
}

tvjit_status tvjit_dump(tvjit_tensor* const* outputs, size_t count, const char* stage, const char* arch,
                        char** out) {
  return give(out, [&] { return to_c(dump(in(outputs, count), in(stage), options_in(arch))); });
}

tvjit_status tvjit_program_dump(const tvjit_program* program, const char* stage, const char* arch,
                                char** out) {
  return give(out, [&] { return to_c(program_in(program).dump(in(stage), options_in(arch))); });
}
