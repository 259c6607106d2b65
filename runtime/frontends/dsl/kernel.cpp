#include "tvjit/kernel.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

#include "compiler/cuda/print/accessor.h"
#include "compiler/cuda/print/helpers.h"
#include "compiler/cuda/print/source.h"
#include "compiler/fuse/nest_builder.h"
#include "compiler/fuse/partition.h"
#include "compiler/fuse/summary.h"
#include "compiler/map/source.h"
#include "compiler/nest/generalize.h"
#include "compiler/support/fail.h"
#include "runtime/device/cache/bounded_cache.h"
#include "runtime/lazy/evaluate.h"
#include "runtime/lazy/extract.h"
#include "runtime/lazy/record.h"
#include "runtime/lazy/trace.h"
#include "runtime/lazy/write.h"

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
    if (!traits.is_pinned && argument.form != Form::Writable) continue;
    if (!traits.device.is_cuda() || device.value_or(traits.device) != traits.device)
      fail("a Kernel's tensors must be on one GPU, but one is on {0}; move it with to()",
           traits.device.to_string());
    device = traits.device;
  }
  return device.value_or(Device::cuda());
}

/// The `__global__` function that makes the arguments and calls the user's. It takes the members of the
/// accessors, and then the words of the other arguments.
class EntryPrinter {
 public:
  void add_accessor(const Nest& nest, const Box& box, DType type) {
    const std::string name = format("Lazy{0}", values_.size());
    const cuda::Accessor accessor = cuda::print_accessor(nest, box, type, name, callees_);
    classes_ += accessor.text;
    std::vector<std::string> names;
    for (const ir::Argument& member : accessor.members) {
      const bool is_fault = member.kind == ir::Argument::Kind::Fault;
      names.push_back(is_fault ? member.name : format("a{0}_{1}", values_.size(), member.name));
      if (is_fault && std::exchange(has_fault_, true)) continue;  // One record serves all.
      parameters_.push_back(format("decltype({0}::{1}) {2}", name, member.name, names.back()));
      members_.push_back(member);
    }
    values_.push_back(format("{0}{{{1}}", name, llvm::join(names, ", ")));
  }

  void add_number(DType type) { values_.push_back(add_word(cuda::element_type_name(type), "")); }

  void add_memory(const Signature& argument) {
    const auto add_each = [&](const char* what) {
      std::vector<std::string> names(argument.rank);
      for (auto [axis, name] : llvm::enumerate(names))
        name = add_word("tvjit::LongIndex", format("_{0}{1}", what, axis));
      return "{" + llvm::join(names, ", ") + "}";
    };
    const std::string data = add_word("void*", ""), strides = add_each("stride"),
                      extents = add_each("extent");
    values_.push_back(format("tvjit::FullTensorWrap<{0}{1}, {2}>({3}, {4}, {5})",
                             argument.form == Form::Readable ? "const " : "",
                             cuda::element_type_name(argument.type), argument.rank, data, strides, extents));
  }

  [[nodiscard]] std::string text(const std::string& name, const std::string& callee) const {
    return format(R"(namespace tvjit_accessors {{

{0}{1}extern "C" __global__ void {2}(
    {3}) {{
  ::{4}({5});
}

}  // namespace tvjit_accessors
)",
                  cuda::print_helpers(callees_), classes_, name,
                  llvm::join(llvm::concat<const std::string>(parameters_, words_), ",\n    "), callee,
                  llvm::join(values_, ",\n      "));
  }

  [[nodiscard]] const std::vector<ir::Argument>& members() const { return members_; }

 private:
  std::string add_word(const std::string& type, const std::string& suffix) {
    const std::string name = format("a{0}{1}", values_.size(), suffix);
    words_.push_back(type + " " + name);
    return name;
  }

  std::set<std::string> callees_;
  std::string classes_;
  std::vector<std::string> parameters_, words_, values_;
  std::vector<ir::Argument> members_;
  bool has_fault_ = false;
};

/// Evaluates the values that read what the kernel writes, and copies the views that it reads of that.
std::vector<KernelArgument> with_reads_first(std::span<const KernelArgument> given, Device device) {
  llvm::SmallVector<Node*, 4> written;
  for (const auto& [value, form] : given) {
    if (form != Form::Writable) continue;
    written.push_back(&Node::of(std::get<Tensor>(value)));
    check_writable_layout(*written.back());
    prepare_write(*written.back());
  }
  std::vector arguments(given.begin(), given.end());
  for (auto& [value, form] : arguments) {
    auto* tensor = std::get_if<Tensor>(&value);
    if (!tensor || form == Form::Writable) continue;
    if (form == Form::Readable) *tensor = tensor->to(device).eval();
    if (llvm::any_of(written, [&](const Node* other) { return share_memory(Node::of(*tensor), *other); }))
      *tensor = tensor->copy();
  }
  return arguments;
}

/// The arguments that are not accessors, as the entry takes them.
struct PlainArguments {
  explicit PlainArguments(std::span<const KernelArgument> arguments) {
    for (const auto& [value, form] : arguments) {
      if (const auto* number = std::get_if<Scalar>(&value))
        words.push_back(bits_of(*number, default_type(*number))[0]);
      if (form == Form::Inline) continue;
      const Node& node = Node::of(std::get<Tensor>(value).eval());
      const Location place = (GraphLock(), node.location());
      words.push_back(place.address);
      for (int64_t stride : place.strides)
        words.push_back(static_cast<uint64_t>(stride) * size_of(node.type));
      words.append(node.shape.begin(), node.shape.end());
      memories.emplace_back(place.storage, form == Form::Writable);
    }
  }

  llvm::SmallVector<uint64_t, 32> words;
  llvm::SmallVector<std::pair<StoragePtr, bool>, 4> memories;  ///< With whether each is written.
};

}  // namespace

struct Kernel::State {
  [[nodiscard]] PrintedKernel print(const Nest& nest, llvm::ArrayRef<Signature> signature) const {
    EntryPrinter printer;
    const Box* box = nest.boxes.data();
    for (const Signature& argument : signature) {
      if (argument.rank < 0)
        printer.add_number(argument.type);
      else if (argument.form == Form::Inline)
        printer.add_accessor(nest, *box++, argument.type);
      else
        printer.add_memory(argument);
    }
    const std::string name = "tvjit_" + entry;
    const std::string text = format("{0}\n#line 1 \"{1}\"\n{2}\n\n#line 1 \"generated by tvjit\"\n{3}",
                                    kDeviceHeaders, file_name, source, printer.text(name, entry));
    return {{name, text}, printer.members(), nest.arena->index(1), nest.arena->index(1)};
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
                                                                            Fit::Shared, {printer, own})));
  }

  std::string source, entry, file_name;
  std::array<int64_t, 4> digest{};
  BoundedCache<const BoundKernel> bound{256};
};

Extent3 Extent3::of(const Dims& extents) {
  if (extents.size() > 3)
    fail("a grid or block has at most three extents, but {0} has {1}", extents, extents.size());
  const auto along = [&](int axis) { return axis < extents.size() ? extents[axis] : 1; };
  return {along(0), along(1), along(2)};
}

Kernel::Kernel(std::string source, std::string entry, std::string file_name) {
  check_identifier(entry, Language::Cuda);
  // The name goes between the quotes of a `#line`, and a byte-order mark may only start a file.
  std::ranges::replace_if(
      file_name, [](char c) { return c == '"' || c == '\\' || (llvm::isASCII(c) && !llvm::isPrint(c)); },
      '_');
  if (source.starts_with("\xEF\xBB\xBF")) source.erase(0, 3);
  const auto digest = std::bit_cast<std::array<int64_t, 4>>(
      llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(entry + " " + source)));
  state_ = std::make_shared<State>(std::move(source), std::move(entry), std::move(file_name), digest);
}

std::string Kernel::source(std::span<const KernelArgument> arguments) const {
  std::vector<Tensor> accessors = accessors_among(arguments);
  const Graph whole = extract_graph(accessors, Views::AsEvaluated).graph;
  for (auto [output, tensor] : llvm::zip(whole.outputs, accessors))
    if (needs_own_kernel(whole, output)) tensor = Tensor::input(tensor.dtype(), tensor.shape());
  const Nest nest = accessor_nest(extract_graph(accessors, Views::AsEvaluated).graph);
  return state_->print(at_first_sight(nest).first, signature_of(arguments)).source.text;
}

void Kernel::launch(const LaunchOptions& options, std::span<const KernelArgument> arguments) const {
  const LaunchShape shape = checked_shape(options);
  const std::vector<Signature> signature = signature_of(arguments);
  const Device device = device_of(arguments);
  const std::vector<KernelArgument> ready = with_reads_first(arguments, device);
  const PlainArguments plain(ready);

  std::vector<Tensor> accessors = accessors_among(ready);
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
  for (const auto& [storage, writes] : plain.memories) uses.push_back({&storage, writes});
  kernel->launch(backend_of(device), shape, memory, bits_of(call->scalars), plain.words, uses);
}

}  // namespace tvjit
