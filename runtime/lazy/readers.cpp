#include "runtime/lazy/readers.h"

#include <llvm/ADT/SmallPtrSet.h>

#include "compiler/index/range.h"
#include "runtime/lazy/evaluate.h"
#include "runtime/lazy/loan.h"
#include "runtime/lazy/record.h"
#include "runtime/process/guest.h"

namespace tvjit {
namespace {

using Read = Reads::Read;

/// A larger graph is not worth weighing against a copy.
constexpr size_t kMostNodes = 64;

/// What one element of a lazy node costs, in quarters of a byte moved.
int work_of(const Node& node) {
  if (node.primitive != Primitive::Elementwise) return 1;
  return info_of(node.as<attribute::Elementwise>().op).cost == OpCost::Simple ? 1 : 32;
}

/// About how many bytes could be copied in the time that evaluating `top` takes. Nothing if that is hard to
/// tell, or if it may meet a bad index other than those that `top` itself uses.
std::optional<Wide> cost_of(const GraphLock& lock, Node& top) {
  const int64_t points =
      count_elements((top.primitive == Primitive::Reduce ? *top.inputs[0].input : top).shape);
  Wide bytes = Wide{count_elements(top.shape)} * size_of(top.type), work = work_of(top);
  for (const Edge& first : top.inputs) {
    const bool is_index = checks_indices(top) && &first != top.inputs.data();
    const uint64_t mark = lock.new_visit();
    llvm::SmallVector<Node*, 16> open{first.input};
    for (size_t count = 0; !open.empty(); ++count) {
      const Node& node = *open.pop_back_val();
      if (node.is_located()) {
        bytes += Wide{std::min(points, count_elements(node.shape))} * size_of(node.type);
        continue;
      }
      if (count > kMostNodes || node.primitive == Primitive::Put || node.primitive == Primitive::Reduce ||
          (checks_indices(node) && !is_index))
        return std::nullopt;
      work += work_of(node);
      for (const Edge& edge : node.inputs)
        if (std::exchange(edge.input->visit, mark) != mark) open.push_back(edge.input);
    }
  }
  return (bytes + points * (work / 4)) / 2;
}

bool is_quick_to_copy(llvm::ArrayRef<Read> reads, int64_t bytes) {
  const Storage& storage = *reads[0].input->root->storage;
  return bytes <= kSmallCopy && !storage.device.is_cuda() && !storage.is_placeholder;
}

/// Whether `nodes` can be evaluated here and now, for no more than copying `bytes` costs.
bool are_cheaper(const GraphLock& lock, llvm::ArrayRef<Node*> nodes, Wide bytes) {
  for (Node* node : nodes) {
    const std::optional<Wide> cost = node->is_spared ? std::nullopt : cost_of(lock, *node);
    if (!cost || (bytes -= *cost) < 0) return false;
  }
  return true;
}

/// The nearest nodes above `reads` that a handle needs, or none if they are far away.
llvm::SmallVector<Node*, 4> nearest_held(const GraphLock& lock, llvm::ArrayRef<Read> reads) {
  const uint64_t mark = lock.new_visit();
  llvm::SmallVector<Node*, 16> reached;
  const auto reach = [&](Node* node) {
    if (std::exchange(node->visit, mark) != mark) reached.push_back(node);
    return reached.size() <= kMostNodes;
  };
  for (const Read& read : reads)
    if (!reach(read.user)) return {};
  llvm::SmallVector<Node*, 4> held;
  for (size_t k = 0; k < reached.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows
    Node& node = *reached[k];
    // One held member of a family needs only its own elements. Several must stay aliases, which takes the
    // root's.
    if (node.is_held || node.root->held_members > 1) {
      held.push_back(&node);
      continue;
    }
    for (const Edge* edge = node.users; edge; edge = edge->next)
      if (!reach(edge->user)) return {};
  }
  return held;
}

/// Makes `gather` the elements at `location`, and a check of its indices that fails only when it is
/// evaluated.
void keep_check(GraphLock& lock, Node& gather, Node& elements) {
  const auto indexing = gather.as<attribute::Indexing>();
  const int axis = indexing.axis, count = indexing.count;
  const Dims& source = gather.inputs[0].input->shape;
  const int trailing = source.size() - axis - count;
  const auto make = [&](Primitive primitive, Dims shape, Dims arguments) -> Node& {
    shape.append(Dims::filled(trailing, 1));
    auto* node = new Node({primitive, DType::Bool, std::move(shape), std::move(arguments)});
    node->traits = gather.traits;
    node->strides = Shape(node->shape).strides;
    return *node;
  };
  Node& truth = make(Primitive::Scalar, source.range(axis, axis + count), {});
  truth.scalar.bits[0] = 1;
  Node& check = make(Primitive::Gather, gather.shape.range(axis, gather.shape.size() - trailing),
                     pack(attribute::Indexing{0, count, indexing.mode}));
  llvm::SmallVector<Node*, 4> inputs{&truth};
  for (const Edge& index : llvm::drop_begin(gather.inputs)) inputs.push_back(index.input);
  lock.connect(check, inputs);
  lock.redefine(gather, Primitive::Elementwise, pack(attribute::Elementwise{Op::Where}),
                {&check, &elements, &elements});
  lock.drop_handle(truth);
  lock.drop_handle(check);
}

/// Evaluates `node` although nobody has asked, so a bad index is left for when somebody does.
void evaluate_unasked(Node& node, llvm::ArrayRef<Read> reads) {
  const Device device = device_to_evaluate(node);
  const auto standing = [&](const GraphLock& lock) {
    return llvm::count_if(reads, [&](const Read& read) { return read.stands(lock); });
  };
  const auto before = standing(GraphLock());
  Location location;
  run_on_stream(device, [&] {
    location = compute(&node, Demand::Fresh, device, Order::AsRecorded, BadIndex::Wraps)[0].location;
  });
  const Tensor elements = record_memory(node.type, node.shape, location);
  GraphLock lock;
  // Another thread has given a reader its copy, and may have been writing since.
  if (standing(lock) != before) return;
  if (checks_indices(node))
    keep_check(lock, node, Node::of(elements));
  else
    lock.install(node, std::move(location), /*is_fresh=*/true);
}

/// Evaluates readers where that costs no more than a copy, and returns whether there were any.
bool evaluate_cheap_readers(llvm::ArrayRef<Read> reads) {
  const int64_t bytes = bytes_to_copy(reads);
  if (is_quick_to_copy(reads, bytes)) return false;
  Pins chosen;
  {
    const GraphLock lock;
    llvm::SmallVector<Node*, 4> nodes = nearest_held(lock, reads);
    if (nodes.empty() || !are_cheaper(lock, nodes, bytes)) {
      // The whole of a table is too much to copy for the rows that a gather picks.
      nodes.clear();
      for (const Read& read : reads)
        if (read.position == 0 && read.user->primitive == Primitive::Gather) nodes.push_back(read.user);
      if (!are_cheaper(lock, nodes, bytes)) return false;
    }
    for (Node* node : nodes) chosen.add(lock, *node);
  }
  for (Node* node : chosen.nodes()) evaluate_unasked(*node, reads);
  return !chosen.nodes().empty();
}

/// The lazy nodes that nothing but `top` needs.
llvm::SmallPtrSet<const Node*, 8> only_beneath(const GraphLock& lock, Node& top) {
  const uint64_t mark = lock.new_visit();
  llvm::SmallPtrSet<const Node*, 8> found{&top};
  for (llvm::SmallVector<Node*, 16> open{&top}; !open.empty();) {
    for (const Edge& edge : open.pop_back_val()->inputs) {
      Node& input = *edge.input;
      if (std::exchange(input.visit, mark) != mark) input.number = 0;
      if (++input.number < input.references || input.root->storage) continue;
      found.insert(&input);
      open.push_back(&input);
    }
  }
  return found;
}

/// A Function that is being recorded reads real memory when it is called, and `Tensor::input` is never read.
bool reads_now(const Node& user, const Node& destination) {
  return !user.traits.is_symbolic || destination.root->traits.is_symbolic;
}

}  // namespace

bool release_readers(Node& destination, Node* spared) {
  bool meets_spared = false;
  // Evaluating comes first and once. What still reads the memory after that gets a copy.
  for (bool may_evaluate = true;; may_evaluate = false) {
    Reads reads;
    {
      GraphLock lock;
      const auto claims = lock.claims_meeting(Span::of(destination));
      if (claims.empty()) return false;
      // Another reference is a pin: a thread that writes elsewhere in this memory is at work on it.
      const bool spares = spared && spared->references == 1;
      const auto left_alone = spares ? only_beneath(lock, *spared) : llvm::SmallPtrSet<const Node*, 8>();
      meets_spared = false;
      for (Claim* claim : claims) {
        if (claim->input == claim->user)
          lock.drop_snapshot(*claim->user);
        else if (left_alone.contains(claim->user))
          meets_spared = spared->is_spared = true;
        else if (reads_now(*claim->user, destination))
          reads.add(lock, static_cast<Edge&>(*claim));
      }
    }
    if (reads.list.empty()) return meets_spared;
    if (may_evaluate && evaluate_cheap_readers(reads.list)) continue;
    copy_privately(reads.list);
    return meets_spared;
  }
}

void protect(Node& value, Node& reader) {
  if (value.traits.is_symbolic) return;
  // A lender cannot be asked under the lock.
  llvm::SmallVector<std::pair<size_t, StoragePtr>, 4> exposed;
  {
    const GraphLock lock;
    for (const auto [k, edge] : llvm::enumerate(reader.inputs))
      if (is_shared(*edge.input)) exposed.emplace_back(k, edge.input->root->storage);
  }
  llvm::erase_if(exposed, [&](const auto& input) { return !needs_copy(reader, input.second); });
  if (exposed.empty()) return;
  Reads reads;
  {
    const GraphLock lock;
    for (const auto& [k, storage] : exposed)
      if (k < reader.inputs.size() && reader.inputs[k].serial != 0) reads.add(lock, reader.inputs[k]);
  }
  // Only these can be far smaller than their input.
  if (value.primitive == Primitive::Gather || value.primitive == Primitive::Reduce) {
    const int64_t bytes = bytes_to_copy(reads.list);
    if (bytes > kSmallCopy && are_cheaper(GraphLock(), &value, bytes / 4 * 3))
      return run_on_stream(value.traits.device, [&] { evaluate(&value, Demand::Fresh); });
  }
  copy_privately(reads.list);
}

}  // namespace tvjit
