#include "compiler/driver/standalone.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/driver/lower.h"
#include "compiler/fuse/batch.h"
#include "compiler/map/source.h"
#include "compiler/nest/generalize.h"
#include "compiler/support/fail.h"

namespace tvjit {
namespace {

using ArgumentKind = ir::Argument::Kind;
/// The most that any kernel assumes of a pointer.
constexpr int kAlignment = 64;

BatchedPlan plan_as_it_is(const Graph& graph) {
  BatchedPlan result{make_plan(graph, Execution::Gpu)};
  for (Step& step : result.plan.steps)
    std::tie(step.nest, result.parameters.emplace_back()) = at_first_sight(step.nest);
  return result;
}

/// By default nvcc fuses a product into a sum, which changes the rounding. It never fuses these intrinsics.
void keep_roundings(ir::Kernel& kernel) {
  for (ir::Instruction& instruction : *kernel.instructions) {
    const bool adds = instruction.code == ir::Code::Add;
    if (!is_float(instruction.type.element) || (!adds && instruction.code != ir::Code::Subtract)) continue;
    instruction.code = ir::Code::Intrinsic;
    instruction.callee =
        format("__{0}{1}_rn", instruction.type.element == DType::F32 ? "f" : "d", adds ? "add" : "sub");
  }
}

class StandalonePrinter {
 public:
  StandalonePrinter(const Graph& graph, const text::Annotations& annotations, const CudaTarget& target,
                    const SourceOptions& options, std::vector<Schedule> wishes)
      : graph_(graph),
        annotations_(annotations),
        target_(target),
        options_(options),
        listing_(graph, annotations),
        planned_(options.any_batch ? plan_any_batch(graph, [&](int buffer) { return name_of(buffer); })
                                   : plan_as_it_is(graph)),
        wishes_(for_kernels(std::move(wishes), planned_.plan.steps.size())),
        addresses_(planned_.plan.slots.size()) {}

  std::string print() {
    for (const int node : listing_.order())
      if (graph_[node].primitive == Primitive::Input) add_input(node, listing_[node].name);
    for (size_t k = 0; k < graph_.outputs.size(); ++k) add_output(k, listing_[graph_.outputs[k].node].name);
    add_scratch();
    for (size_t step = 0; step < planned_.plan.steps.size(); ++step) add_launch(step);
    if (options_.any_batch) add_parameter("long long", "batch", "the number of items, from 0 to 2^31 - 1");
    if (can_fail_)
      add_parameter("struct tvjit_fault*", "fault",
                    "zeroed, where the GPU can reach it; a bad index counts as 0 and sets its state to 2");
    add_parameter("void*", "stream", "a cudaStream_t");
    return declarations() + definitions();
  }

 private:
  [[nodiscard]] std::string name_of(int buffer) const {
    const auto is_it = [&](int node) {
      return graph_[node].primitive == Primitive::Input &&
             graph_[node].as<attribute::Input>().buffer == buffer;
    };
    return listing_[*llvm::find_if(listing_.order(), is_it)].name;
  }

  void add_parameter(std::string_view type, const std::string& name, const std::string& meaning) {
    parameters_.push_back(format("{0} {1}", type, name));
    meanings_.emplace_back(" *   " + name, meaning);
  }

  void add_pointer(std::string_view type, const std::string& name, int slot, const Operation& tensor,
                   const std::string& rest) {
    const std::string shape = planned_.strides.lookup(slot) != 0 ? batched_shape(tensor.shape, planned_.batch)
                                                                 : to_string(tensor.shape);
    add_parameter(type, name, format("{0} {1}{2}", tensor.type, shape, rest));
    addresses_[slot] = format("(unsigned long long){0}", name);
    aligned_.push_back(addresses_[slot]);
  }

  void add_input(int node, const std::string& label) {
    const auto slot = static_cast<int>(graph_[node].as<attribute::Input>().buffer);
    const Shape layout = layout_of(graph_[node]);
    if (layout.num_elements() > 0 && layout.span().first < 0)
      fail("a standalone file cannot take {0}, since it has a negative stride", label);
    const auto constant = annotations_.constants.find(node);
    if (constant == annotations_.constants.end())
      return add_pointer(
          "const void*", format("in{0}", inputs_++), slot, graph_[node],
          format("{0}: {1}", layout.is_contiguous() ? "" : " with strides " + to_string(layout.strides),
                 label));
    if (planned_.strides.lookup(slot) != 0)
      fail("the leading extent cannot be a run-time argument: the constant {0} has a value for each item",
           label);
    std::string bytes = "0";
    if (!constant->second.empty())
      bytes = format("{0}", llvm::make_range(llvm::arrayRefFromStringRef(constant->second).begin(),
                                             llvm::arrayRefFromStringRef(constant->second).end()));
    kernels_ += format("__device__ __align__({2}) unsigned char constant{0}[] = {{{1}};\n\n", slot, bytes,
                       kAlignment);
    body_ += format(
        "  void* constant{0} = nullptr;\n  if (cudaError_t error = cudaGetSymbolAddress(&constant{0}, "
        "{1}_kernels::constant{0})) return error;\n",
        slot, options_.name);
    addresses_[slot] = format("(unsigned long long)constant{0}", slot);
  }

  void add_output(size_t position, const std::string& label) {
    const std::string name = format("out{0}", position);
    add_pointer("void*", name, planned_.plan.outputs[position].slot, graph_[graph_.outputs[position].node],
                label.empty() || label == name ? "" : ": " + label);
  }

  void add_scratch() {
    if (planned_.plan.scratch_bytes == 0) return;
    add_parameter("void*", "scratch", format("{0}_scratch_bytes of memory", options_.name));
    aligned_.emplace_back("(unsigned long long)scratch");
    for (auto [address, slot] : llvm::zip(addresses_, planned_.plan.slots))
      if (slot.role == Slot::Role::Scratch)
        address = format("(unsigned long long)scratch + {0}", slot.offset);
  }

  std::string word_for(const ir::Argument& argument, const Nest& nest,
                       llvm::function_ref<std::string(Expr)> number, llvm::ArrayRef<int64_t> parameters) {
    can_fail_ |= argument.kind == ArgumentKind::Fault;
    switch (argument.kind) {
      case ArgumentKind::Buffer: return addresses_[nest.buffers[argument.index].slot];
      case ArgumentKind::Scalar:
        return format("{0:x}ull", annotations_.scalars[nest.scalars[argument.index]]);
      case ArgumentKind::Fault: return "(unsigned long long)fault";
      case ArgumentKind::Number: return format("(unsigned long long)({0})", number(argument.number));
      default:
        if (!depends_on_batch(argument.number, parameters))
          return format("{0}ull", ir::argument_word(argument, parameters));
        needs_reciprocals_ = true;
        return format("{0}_kernels::{1}({2})", options_.name,
                      argument.kind == ArgumentKind::Shift ? "shift" : "multiplier", number(argument.number));
    }
  }

  static bool depends_on_batch(Expr uniform, llvm::ArrayRef<int64_t> known) {
    return llvm::any_of(nodes_under(uniform, Kind::Parameter),
                        [&](Expr parameter) { return parameter->number >= std::ssize(known); });
  }

  void add_launch(size_t position) {
    const Step& step = planned_.plan.steps[position];
    for (int slot : step.cleared)
      body_ += format(
          "  if (cudaError_t error = cudaMemsetAsync((void*)({0}), 0, {1}, (cudaStream_t)stream)) return "
          "error;\n",
          addresses_[slot], planned_.plan.slots[slot].bytes);
    ir::Kernel kernel = lower(step.nest, target_, wishes_[position]).kernel;
    keep_roundings(kernel);
    kernel.name = format("{0}_{1}_{2}", options_.name, position, kernel.name);
    kernels_ += format("namespace step{0} {{\n\n{1}\n}  // namespace step{0}\n\n", position,
                       tvjit::print(kernel, target_).text);

    const llvm::ArrayRef<int64_t> known = planned_.parameters[position];
    std::vector<std::string> names, words;
    for (int64_t value : known) names.push_back(format("{0}ll", value));
    names.emplace_back("batch");
    IndexSource source(Language::C, names);
    const auto number = [&](Expr uniform) {
      return depends_on_batch(uniform, known) ? source(uniform) : std::to_string(evaluate(uniform, known));
    };
    for (const ir::Argument& argument : kernel.arguments)
      words.push_back(word_for(argument, step.nest, number, known));
    const std::string blocks = number(kernel.blocks);
    body_ += "  {\n";
    for (const std::string& definition : source.definitions()) body_ += format("    {0}\n", definition);
    body_ += format("    unsigned long long words[] = {{\n        {0}};\n", llvm::join(words, ",\n        "));
    body_ += format(
        "    if (int error = {0}_kernels::launch({0}_kernels::step{1}::{2}, {3}, {4}, words, stream)) return "
        "error;\n  }\n",
        options_.name, position, kernel.name, blocks, number(kernel.threads));
  }

  [[nodiscard]] std::string signature() const {
    return format("int {0}({1})", options_.name, llvm::join(parameters_, ", "));
  }

  [[nodiscard]] std::string declarations() const {
    std::string text = format(
        R"(/* Generated by tvjit for sm_{0}. Build it with nvcc. For the declarations alone, in C or C++,
 * define TVJIT_DECLARATIONS_ONLY and include it.
 *
 * {1} queues its kernels and returns a cudaError_t. Tensors are row-major in device memory,
 * aligned to {2} bytes, and no output overlaps another tensor.
{3} */
#ifdef __cplusplus
extern "C" {{
#endif
)",
        target_.arch, options_.name, kAlignment, text::two_columns(meanings_));
    if (can_fail_)
      text +=
          "#ifndef TVJIT_FAULT\n#define TVJIT_FAULT\nstruct tvjit_fault { unsigned state, kind; long long "
          "index, extent; };\n#endif\n";
    if (planned_.plan.scratch_bytes > 0)
      text += format("#define {0}_scratch_bytes {1}ll\n", options_.name, planned_.plan.scratch_bytes);
    return text + signature() + ";\n#ifdef __cplusplus\n}\n#endif\n\n";
  }

  [[nodiscard]] std::string definitions() const {
    std::string text =
        format("#ifndef TVJIT_DECLARATIONS_ONLY\nnamespace {0}_kernels {{\n\n{1}", options_.name, kernels_);
    if (needs_reciprocals_)
      text += R"(// What divides by a number that depends on the batch.
static unsigned long long shift(unsigned long long divisor) {
  return divisor == 1 ? 0 : 64 - __builtin_clzll(divisor - 1);
}
static unsigned long long multiplier(unsigned long long divisor) {
  return ((((unsigned __int128)1 << shift(divisor)) - divisor) << 64) / divisor + 1;
}

)";
    text += R"(template <class Kernel, int Count>
int launch(Kernel* kernel, long long blocks, int threads, unsigned long long (&words)[Count], void* stream) {
  if (blocks > 0x7fffffff) return cudaErrorInvalidValue;
  void* arguments[Count];
  for (int k = 0; k < Count; ++k) arguments[k] = &words[k];
  return cudaLaunchKernel((const void*)kernel, dim3(blocks), dim3(threads), arguments, 0, (cudaStream_t)stream);
}

)";
    text += format(
        "}  // namespace {0}_kernels\n\nextern \"C\" {1} {{\n  if (({2}) % {3} != 0) return "
        "cudaErrorInvalidValue;\n",
        options_.name, signature(), llvm::join(aligned_, " | "), kAlignment);
    if (can_fail_) text += "  if (!fault) return cudaErrorInvalidValue;\n";
    if (options_.any_batch)
      text +=
          "  if (batch <= 0 || batch > 0x7fffffff) return batch == 0 ? cudaSuccess : "
          "cudaErrorInvalidValue;\n";
    return text + body_ + "  return cudaSuccess;\n}\n#endif\n";
  }

  const Graph& graph_;
  const text::Annotations& annotations_;
  const CudaTarget& target_;
  const SourceOptions& options_;
  text::Listing listing_;
  BatchedPlan planned_;
  const std::vector<Schedule> wishes_;
  std::vector<std::string> addresses_;  ///< Of each slot.
  std::vector<std::string> parameters_, aligned_;
  std::vector<std::pair<std::string, std::string>> meanings_;
  std::string kernels_, body_;
  int inputs_ = 0;
  bool can_fail_ = false;
  bool needs_reciprocals_ = false;
};

}  // namespace

std::string print_standalone(const Graph& graph, const text::Annotations& annotations,
                             const CudaTarget& target, const SourceOptions& options,
                             std::vector<Schedule> wishes) {
  check_identifier(options.name, Language::Cuda);
  return StandalonePrinter(graph, annotations, target, options, std::move(wishes)).print();
}

}  // namespace tvjit
