#include "runtime/lazy/record.h"

#include <bit>
#include <numeric>

#include "compiler/index/range.h"
#include "compiler/support/fail.h"
#include "runtime/lazy/evaluate.h"
#include "runtime/lazy/loan.h"
#include "runtime/lazy/readers.h"
#include "runtime/lazy/trace.h"
#include "runtime/process/guest.h"
#include "tvjit/map_terms.h"

namespace tvjit {
namespace {

/// A lazy value may keep this much alive that nothing else needs, or four times its own size, before it is
/// evaluated.
constexpr int64_t kMostBacklog = int64_t{256} << 20;
/// What a node counts as, so that a long chain of small operations is evaluated in parts too.
constexpr int64_t kNodeBacklog = 16 << 10;

constinit thread_local VaryingStarts::Which varying = VaryingStarts::Which::None;

uint32_t loan_id() { return Loan::State::current ? Loan::State::current->id : 0; }

Node::Traits traits_of(const Operation& operation, llvm::ArrayRef<Node*> inputs) {
  const uint32_t trace = Trace::current_id();
  const bool is_static_source =
      operation.primitive == Primitive::Arange || operation.primitive == Primitive::Literal;
  Node::Traits traits{.is_static = is_integer(operation.type) && (is_static_source || !inputs.empty()),
                      .is_symbolic = trace != 0,
                      .trace = trace,
                      .loan = loan_id()};
  for (const Node* input : inputs) {
    const Node::Traits& other = input->traits;
    if (other.trace != 0 && other.trace != trace && other.is_symbolic)
      fail(
          "a tensor that was made while a Function was recorded is used outside it: return it, or pass it as "
          "an argument");
    traits.is_static &= other.is_static;
    traits.is_symbolic |= other.is_symbolic;
    if (!other.is_pinned) continue;
    if (traits.is_pinned && traits.device != other.device)
      fail("the operands are on {0} and {1}; move one with to()", traits.device.to_string(),
           other.device.to_string());
    traits.device = other.device;
    traits.is_pinned = true;
  }
  return traits;
}

/// Sets `strides` to those of a view of memory with `source_strides`, and gives its offset, if it has them.
std::optional<int64_t> view_over(const Operation& view, const Dims& extents, const Dims& source_strides,
                                 Dims& strides) {
  Shape source;
  source.dims = extents;
  source.strides = source_strides;
  if (view.primitive == Primitive::Reshape) {
    std::optional<Shape> reshaped = source.reshape(view.shape);
    if (!reshaped) return std::nullopt;
    strides = std::move(reshaped->strides);
    return 0;
  }
  const LinearView linear = linear_view(view, extents);
  strides = source.restride(view.shape, linear.steps).strides;
  return source.offset_of(linear.origin);
}

/// Makes `node` an alias of `input`, if NumPy would.
bool try_alias(Node& node, const Node& input) {
  if ((!is_linear_view(node.primitive) && node.primitive != Primitive::Reshape) || input.is_element)
    return false;
  const std::optional<int64_t> offset = view_over(node, input.shape, input.strides, node.strides);
  if (!offset) return false;
  if (input.lost_strides) {
    auto recorded = std::make_unique<Dims>();
    if (!view_over(node, input.shape, *input.lost_strides, *recorded)) return false;
    node.lost_strides = std::move(recorded);
  }
  node.offset = llvm::is_contained(node.shape, 0) ? 0 : input.offset + *offset;
  node.root = input.root;
  node.start_step = input.start_step;
  ++node.root->held_members;
  return true;
}

/// A loop that takes views of views would keep them all. An alias of memory needs only its root, so a long
/// chain is cut there.
void shorten_chain(GraphLock& lock, Node& alias, const Node& input) {
  alias.backlog = (input.is_root() ? 0 : input.backlog) + kNodeBacklog;
  if (alias.backlog < kMostBacklog || !alias.root->storage || alias.traits.is_symbolic) return;
  alias.backlog = 0;
  alias.primitive = Primitive::Input;
  alias.arguments = {};
  lock.drop_inputs(alias);
  lock.connect(alias, alias.root);
}

/// The elements in which `node` would move if its starts, or its number, were others. 0 if it has none.
int64_t step_of_starts(const Node& node) {
  if (node.primitive == Primitive::Literal || node.primitive == Primitive::Arange)
    return varying == VaryingStarts::Which::All ? 1 : 0;
  if (node.primitive != Primitive::Subscript) return 0;
  const Node& input = *node.inputs[0].input;
  int64_t step = 0;
  node.as<attribute::Subscript>().for_each_item([&](const auto& item) {
    if (item.from >= 0 && (item.to < 0 ? 1 : node.shape[item.to]) < input.shape[item.from])
      step = std::gcd(step, input.strides[item.from]);
  });
  return step;
}

int64_t backlog_over(llvm::ArrayRef<Node*> inputs) {
  int64_t deepest = 0, bytes = 0;
  for (const Node* input : inputs) {
    if (input->root->storage)
      bytes += static_cast<int64_t>(input->root->storage->bytes);
    else
      deepest = std::max(deepest, input->root->backlog);
  }
  return deepest + bytes + kNodeBacklog;
}

/// Whether the graph beneath `top` keeps too much alive that no handle needs. If not, it is looked at again
/// later.
bool holds_too_much(const GraphLock& lock, Node& top) {
  const Wide most = std::max<Wide>(kMostBacklog, Wide{4} * count_elements(top.shape) * size_of(top.type));
  if (top.backlog < most) return false;
  const uint64_t mark = lock.new_visit();
  llvm::SmallVector<Node*, 32> open{&top};
  Wide bytes = 0, largest = 0;
  while (!open.empty()) {
    const Node* node = open.pop_back_val();
    const Wide own = node->storage && node->held_members == 0 ? node->storage->bytes : 0;
    largest = std::max(largest, own);
    bytes += kNodeBacklog + own;
    for (const Edge& edge : node->inputs)
      if (std::exchange(edge.input->visit, mark) != mark) open.push_back(edge.input);
  }
  top.backlog = static_cast<int64_t>(std::min(bytes - largest, Wide{kMostBacklog} * 3 / 4));
  // One large source is an ordinary expression, not a loop that piles them up.
  return bytes - largest >= most;
}

/// Undoes `bits_of` for the default type of a number.
Scalar number_of(uint64_t bits, DType type) {
  if (type == DType::F64) return std::bit_cast<double>(bits);
  return type == DType::I64 ? Scalar(static_cast<int64_t>(bits)) : Scalar(bits);
}

}  // namespace

VaryingStarts::VaryingStarts(Which which) : previous_(std::exchange(varying, which)) {}
VaryingStarts::~VaryingStarts() { varying = previous_; }

Tensor record(Operation&& operation, llvm::ArrayRef<const Tensor*> tensors, bool is_weak) {
  count_elements(operation.shape);
  llvm::SmallVector<Node*, 4> inputs;
  for (const Tensor* tensor : tensors) inputs.push_back(&Node::of(*tensor));
  const Node::Traits traits = traits_of(operation, inputs);
  if (traits.trace != 0) settle_captured(inputs);

  auto* node = new Node(std::move(operation));
  node->traits = traits;
  node->traits.is_weak = is_weak;
  Tensor result = Node::adopt(node);
  bool must_evaluate = false;
  bool reads_shared = false;
  {
    GraphLock lock;
    const bool is_alias = !inputs.empty() && try_alias(*node, *inputs[0]);
    lock.connect(*node, inputs);
    if (Loan::State::current) lock.note_loan(*node, Loan::State::current->recorded);
    if (varying != VaryingStarts::Which::None)
      node->start_step = std::gcd(node->start_step, step_of_starts(*node));
    if (is_alias) {
      shorten_chain(lock, *node, *inputs[0]);
    } else {
      node->strides = Shape(node->shape).strides;
      // NumPy's strides might have made this a view too.
      if (node->primitive == Primitive::Reshape && inputs[0]->root->refusal == kNoView)
        node->refusal = kNoView;
      node->backlog = traits.is_symbolic ? 0 : backlog_over(inputs);
      must_evaluate = node->backlog >= kMostBacklog && holds_too_much(lock, *node);
      reads_shared = llvm::any_of(inputs, [](const Node* input) { return is_shared(*input); });
    }
  }
  if (must_evaluate)
    run_on_stream(traits.device, [&] { evaluate(node, Demand::Fresh); });
  else if (reads_shared)
    protect(*node, *node);
  return result;
}

Tensor record(Operation&& operation, llvm::ArrayRef<Tensor> inputs, bool is_weak) {
  llvm::SmallVector<const Tensor*, 4> pointers;
  for (const Tensor& input : inputs) pointers.push_back(&input);
  return record(std::move(operation), pointers, is_weak);
}

Tensor record_copy(const Tensor& tensor) {
  return record({Primitive::Copy, tensor.dtype(), tensor.shape()}, tensor);
}

Tensor record_scalar(DType type, Dims shape, const ScalarSource& source, bool is_weak) {
  count_elements(shape);
  // It reads nothing, so the graph need not hear of it.
  auto* node = new Node({Primitive::Scalar, type, std::move(shape)});
  Tensor tensor = Node::adopt(node);
  node->traits = traits_of(*node, {});
  node->traits.is_weak = is_weak;
  if (!node->shape.empty()) node->strides = Shape(node->shape).strides;
  node->scalar = source;
  return tensor;
}

Tensor literal(DType type, int64_t value) {
  return record({Primitive::Literal, type, {}, pack(attribute::Literal{value})}, llvm::ArrayRef<Tensor>());
}

Tensor record_memory(DType type, Dims shape, Location location, llvm::function_ref<void(Node&)> adjust) {
  auto* node = new Node({Primitive::Input, type, std::move(shape)});
  node->traits = {.device = location.storage->device, .is_pinned = true, .loan = loan_id()};
  if (const Placeholder* placeholder = as_placeholder(*location.storage)) {
    node->traits.is_symbolic = true;
    node->traits.trace = placeholder->trace;
  }
  node->storage = std::move(location.storage);
  node->address = location.address;
  node->strides = std::move(location.strides);
  if (adjust) adjust(*node);
  return Node::adopt(node);
}

Tensor converted(const Operand& operand, DType type, Excess excess) {
  if (const auto* value = std::get_if<Scalar>(&operand))
    return record_scalar(type, {}, {bits_of(*value, type, excess)});
  const auto& tensor = std::get<Tensor>(operand);
  if (tensor.dtype() == type) return tensor;
  // A Function converts its numbers on the host at each call, with the checks that a Scalar gets.
  const Node& node = Node::of(tensor);
  if (node.traits.is_weak && node.traits.trace == Trace::current_id() && node.scalar.argument >= 0)
    return record_scalar(type, {}, {.argument = node.scalar.argument, .wraps = excess == Excess::Wrap});
  if (node.traits.is_weak && node.primitive == Primitive::Scalar && node.scalar.argument < 0)
    return converted(number_of(node.scalar.bits[0], node.type), type, excess);
  return tensor.astype(type);
}

}  // namespace tvjit
