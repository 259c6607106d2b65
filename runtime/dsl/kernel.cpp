#include "tvjit/kernel.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

#include "compiler/codegen/cuda_accessor.h"
#include "compiler/codegen/cuda_source.h"
#include "compiler/codegen/index_source.h"
#include "compiler/fuse/generalize.h"
#include "compiler/fuse/nest_builder.h"
#include "compiler/fuse/partition.h"
#include "compiler/fuse/summary.h"
#include "compiler/support/fail.h"
#include "runtime/tensor/bounded_cache.h"
#include "runtime/tensor/evaluate.h"
#include "runtime/tensor/record.h"
#include "runtime/tensor/recording.h"
#include "runtime/tensor/trace.h"
#include "runtime/tensor/write.h"

namespace tvjit {
namespace {

using Form = KernelArgument::Form;

constexpr const char* kDeviceHeaders =
#include "device_headers.inc"
    ;

/// All that the generated entry depends on for one argument.
struct Signature {
  Form form;
  DType type;
  int rank;  ///< -1 for a number.

  [[nodiscard]] bool is_accessor() const { return form == Form::Inline && rank >= 0; }
};

std::vector<Signature> signature_of(std::span<const KernelArgument> arguments) {
  std::vector<Signature> signature;
  for (const auto& [value, form] : arguments) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (form != Form::Inline && (!tensor || tensor->rank() == 0))
      fail("a kernel's argument {0} must be a tensor of rank 1 or more to arrive as memory",
           signature.size());
    signature.push_back({form, tensor ? tensor->dtype() : default_type(std::get<Scalar>(value)),
                         tensor ? tensor->rank() : -1});
  }
  return signature;
}

std::vector<Tensor> accessors_among(std::span<const KernelArgument> arguments) {
  std::vector<Tensor> tensors;
  for (const auto& [value, form] : arguments)
    if (const auto* tensor = std::get_if<Tensor>(&value); tensor && form == Form::Inline)
      tensors.push_back(*tensor);
  return tensors;
}

/// Whether an output is too much to inline: a scatter, or more work than one kernel should repeat.
bool needs_own_kernel(const Graph& graph, const Output& output) {
  return llvm::any_of(partition(graph, output),
                      [](Split split) { return split != Split::None && split != Split::Broadcast; });
}

Nest accessor_nest(const Graph& graph) {
  const Placements placements = input_placements(graph);
  const std::vector<Slot> slots(placements.size());
  NestBuilder builder(graph, placements, slots);
  for (const Output& output : graph.outputs) builder.add_accessor(output.node);
  return builder.finish().nest;
}

LaunchShape checked_shape(const LaunchOptions& options) {
  const auto& [grid, block, shared_bytes] = options;
  const auto within = [](const Extent3& size, int64_t least, const Extent3& most) {
    return std::min({size.x, size.y, size.z}) >= least && size.x <= most.x && size.y <= most.y &&
           size.z <= most.z;
  };
  if (!within(grid, 0, {INT32_MAX, 65535, 65535}))
    fail("a grid of {0} is past CUDA's limits of 2^31 - 1 along x and 65535 along y and z",
         Dims{grid.x, grid.y, grid.z});
  if (!within(block, 1, {1024, 1024, 64}) || block.x * block.y * block.z > 1024)
    fail("a block of {0} is past CUDA's limits of 1 to 1024 threads, with 64 along z",
         Dims{block.x, block.y, block.z});
  if (shared_bytes < 0) fail("the shared memory cannot be {0} bytes", shared_bytes);
  return {grid.y == 0 || grid.z == 0 ? 0 : grid.x,
          static_cast<int>(block.x),
          shared_bytes,
          {static_cast<unsigned>(grid.y), static_cast<unsigned>(grid.z)},
          {static_cast<unsigned>(block.y), static_cast<unsigned>(block.z)}};
}

Device device_of(std::span<const KernelArgument> arguments) {
  std::optional<Device> device;
  for (const KernelArgument& argument : arguments) {
    const auto* tensor = std::get_if<Tensor>(&argument.value);
    if (!tensor) continue;
    const Node::Traits& traits = Node::of(*tensor).traits;
    if (traits.is_symbolic || Trace::current())
      fail("a Kernel needs tensors that have elements, so it cannot be launched inside a Function");
    if (!traits.is_pinned && argument.form == Form::Inline) continue;
    if (!traits.device.is_cuda() || device.value_or(traits.device) != traits.device)
      fail("a Kernel's tensors must be on one GPU, but one is on {0}; move it with to()",
           traits.device.to_string());
    device = traits.device;
  }
  return device.value_or(Device::cuda());
}

}  // namespace

struct Kernel::State {
  /// The entry takes the members of the accessors, and then the words of the other arguments.
  [[nodiscard]] PrintedKernel print(const Nest& nest, llvm::ArrayRef<Signature> signature) const {
    PrintedKernel kernel{.blocks = nest.arena->index(1), .threads = nest.arena->index(1)};
    std::set<std::string> callees;
    std::string classes;
    std::vector<std::string> members, words, values;
    bool has_fault = false;
    const Box* box = nest.boxes.data();
    for (const Signature& argument : signature) {
      const std::string type = cuda::element_type_name(argument.type), name = format("a{0}", values.size());
      std::vector<std::string> names;
      if (argument.is_accessor()) {
        const std::string accessor = format("Lazy{0}", values.size());
        const auto [text, own] = cuda::print_accessor(nest, *box++, argument.type, accessor, callees);
        classes += text;
        for (const ir::Argument& member : own) {
          const bool is_fault = member.kind == ir::Argument::Kind::Fault;
          names.push_back(is_fault ? member.name : format("{0}_{1}", name, member.name));
          if (is_fault && std::exchange(has_fault, true)) continue;  // One record serves all.
          members.push_back(format("decltype({0}::{1}) {2}", accessor, member.name, names.back()));
          kernel.arguments.push_back(member);
        }
        values.push_back(format("{0}{{{1}}", accessor, llvm::join(names, ", ")));
        continue;
      }
      words.push_back(format("{0} {1}", argument.rank < 0 ? type : "void*", name));
      for (int k = 0; k < 2 * argument.rank; ++k) {
        names.push_back(
            format("{0}_{1}{2}", name, k < argument.rank ? "stride" : "extent", k % argument.rank));
        words.push_back("tvjit::LongIndex " + names.back());
      }
      values.push_back(argument.rank < 0
                           ? name
                           : format("tvjit::FullTensorWrap<{0}{1}, {2}>({3}, {{{4}}, {{{5}})",
                                    argument.form == Form::Readable ? "const " : "", type, argument.rank,
                                    name, llvm::join(llvm::ArrayRef(names).take_front(argument.rank), ", "),
                                    llvm::join(llvm::ArrayRef(names).drop_front(argument.rank), ", ")));
    }
    llvm::append_range(members, words);
    kernel.source.name = "tvjit_" + entry;
    kernel.source.text = format(
        "{0}\n#line 1 \"{1}\"\n{2}\n\n#line 1 \"generated by tvjit\"\nnamespace tvjit_generated {{\n\n{3}{4}"
        "extern \"C\" __global__ void {5}(\n    {6}) {{\n  ::{7}({8});\n}\n\n}  // namespace "
        "tvjit_generated\n",
        kDeviceHeaders, file_name, source, cuda::print_helpers(callees), classes, kernel.source.name,
        llvm::join(members, ",\n    "), entry, llvm::join(values, ",\n      "));
    return kernel;
  }

  /// The kernel for the graph of the accessors, or null if some of them had to be evaluated first.
  std::shared_ptr<const BoundKernel> bind(Call& call, std::vector<Tensor>& accessors,
                                          llvm::ArrayRef<Signature> signature, Device device) {
    std::vector<int64_t> own(digest.begin(), digest.end());
    for (const auto& [form, type, rank] : signature)
      own.push_back(static_cast<int64_t>(form) << 16 | static_cast<int64_t>(type) << 8 | (rank + 1));
    call.set_device(device);
    call.key.append(own.begin(), own.end());
    call.key.push_back(std::ssize(own));
    if (auto known = bound.find(call.key)) return known;

    const Graph graph = call.graph();
    bool is_ready = true;
    for (auto [output, tensor] : llvm::zip(graph.outputs, accessors)) {
      if (!needs_own_kernel(graph, output)) continue;
      tensor = tensor.to(device).copy();
      is_ready = false;
    }
    if (!is_ready) return nullptr;
    const auto printer = [&](const Nest& nest) { return print(nest, signature); };
    return bound.insert(call.key, std::make_shared<BoundKernel>(bind_kernel(accessor_nest(graph), device,
                                                                            Fit::Shared, {own, printer})));
  }

  std::string source, entry, file_name;
  std::array<int64_t, 4> digest{};
  BoundedCache<const BoundKernel> bound{256};
};

Kernel::Kernel(std::string source, std::string entry, std::string file_name) {
  check_identifier(entry);
  // The name goes between the quotes of a `#line`, and a byte-order mark is an error anywhere but at the very
  // start.
  std::ranges::replace_if(
      file_name, [](char c) { return c == '"' || c == '\\' || (llvm::isASCII(c) && !llvm::isPrint(c)); },
      '_');
  if (source.starts_with("\xEF\xBB\xBF")) source.erase(0, 3);
  const auto digest = std::bit_cast<std::array<int64_t, 4>>(
      llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(entry + " " + source)));
  state_.reset(new State{std::move(source), std::move(entry), std::move(file_name), digest});
}

std::string Kernel::source(std::span<const KernelArgument> arguments) const {
  std::vector<Tensor> accessors = accessors_among(arguments);
  const Graph whole = record_graph(accessors, Views::AsEvaluated).graph;
  for (auto [output, tensor] : llvm::zip(whole.outputs, accessors))
    if (needs_own_kernel(whole, output)) tensor = Tensor::input(tensor.dtype(), tensor.shape());
  const Nest nest = accessor_nest(record_graph(accessors, Views::AsEvaluated).graph);
  return state_->print(at_first_sight(nest).first, signature_of(arguments)).source.text;
}

void Kernel::launch(const LaunchOptions& options, std::span<const KernelArgument> arguments) const {
  const LaunchShape shape = checked_shape(options);
  const std::vector<Signature> signature = signature_of(arguments);
  const Device device = device_of(arguments);
  for (const auto& [value, form] : arguments) {
    if (form != Form::Writable) continue;
    check_writable_layout(Node::of(std::get<Tensor>(value)));
    prepare_write(Node::of(std::get<Tensor>(value)));
  }

  llvm::SmallVector<uint64_t, 32> words;
  llvm::SmallVector<std::pair<StoragePtr, bool>, 4> memories;
  for (const auto& [value, form] : arguments) {
    if (const auto* number = std::get_if<Scalar>(&value))
      words.push_back(bits_of(*number, default_type(*number))[0]);
    if (form == Form::Inline) continue;
    const Node& node = Node::of(std::get<Tensor>(value).eval());
    const Location place = (GraphLock(), node.location());
    words.push_back(place.address);
    for (int64_t stride : place.strides) words.push_back(static_cast<uint64_t>(stride) * size_of(node.type));
    words.append(node.shape.begin(), node.shape.end());
    memories.emplace_back(place.storage, form == Form::Writable);
  }

  // Every value that reads what the kernel writes has been evaluated. A view of it is copied, so that reads
  // come first.
  std::vector<Tensor> accessors = accessors_among(arguments);
  for (Tensor& tensor : accessors) {
    const Node& node = Node::of(tensor);
    const auto shows = [&](const KernelArgument& other) {
      return other.form == Form::Writable && share_memory(node, Node::of(std::get<Tensor>(other.value)));
    };
    if (llvm::any_of(arguments, shows)) tensor = tensor.copy();
  }

  std::optional<Call> call;
  std::shared_ptr<const BoundKernel> kernel;
  while (!kernel) {
    call.reset();
    {
      const GraphLock lock;
      call.emplace(lock);
      for (const Tensor& tensor : accessors) call->add_output(Node::of(tensor), Demand::Readable);
      call->finish();
    }
    kernel = state_->bind(*call, accessors, signature, device);
  }
  if (shape.blocks == 0) return;

  llvm::SmallVector<Bound, 8> memory;
  for (Binding& buffer : call->buffers) {
    if (buffer.storage->device != device) bring_to(buffer, device);
    memory.push_back({&buffer.storage, buffer.address});
  }
  llvm::SmallVector<Use, 8> uses;
  for (const auto& [storage, writes] : memories) uses.push_back({&storage, writes});
  kernel->launch(backend_of(device), shape, memory, bits_of(call->scalars), words, uses);
}

}  // namespace tvjit
