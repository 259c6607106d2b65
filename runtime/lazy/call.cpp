#include "runtime/lazy/call.h"

#include <bit>
#include <numeric>

#include "runtime/lazy/record.h"
#include "runtime/lazy/trace.h"

namespace tvjit {
namespace {

/// The first word of a node. The number of inputs, the shape, the arguments and the inputs follow.
struct Header {
  Primitive primitive;
  DType type;
  uint8_t rank;
  uint8_t unused;
  int32_t arguments;
};

}  // namespace

std::pair<uintptr_t, uintptr_t> bytes_of(const Node& node) {
  const Dims& strides = node.located_strides();
  uintptr_t begin = node.located_address(), end = begin + size_of(node.type);
  for (int axis = 0; axis < strides.size(); ++axis) {
    if (node.shape[axis] == 0) return {node.located_address(), node.located_address()};
    (strides[axis] < 0 ? begin : end) +=
        static_cast<uintptr_t>(strides[axis]) * (node.shape[axis] - 1) * size_of(node.type);
  }
  return {begin, end};
}

bool checks_indices(const Node& node) {
  if (node.primitive != Primitive::Gather || node.is_located()) return false;
  const IndexMode mode = node.as<attribute::Indexing>().mode;
  return mode == IndexMode::Raise || mode == IndexMode::Strict;
}

llvm::SmallVector<uint64_t, 8> bits_of(llvm::ArrayRef<TypedScalar> scalars) {
  llvm::SmallVector<uint64_t, 8> bits;
  for (const TypedScalar& scalar : scalars) bits.push_back(scalar.source.bits[0]);
  return bits;
}

bool Call::is_leaf(const Node& node) const {
  return collapses_views_ ? node.is_located()
                          : (node.storage && node.inputs.empty()) || node.primitive == Primitive::Input;
}

int Call::add(Node& node) {
  llvm::SmallVector<std::pair<Node*, size_t>, 16> open{{&node, 0}};
  while (node.visit != visit_) {
    auto& [top, next] = open.back();
    if (next == top->inputs.size() || is_leaf(*top))
      encode(*open.pop_back_val().first);
    else if (Node* input = top->inputs[next++].input; input->visit != visit_)
      open.emplace_back(input, 0);
  }
  return node.number;
}

void Call::encode_start(Primitive primitive, DType type, const Dims& shape, const Dims& arguments,
                        size_t inputs) {
  const size_t size = key.size();
  key.resize_for_overwrite(size + 2 + shape.size() + arguments.size());
  int64_t* next = &key[size];
  *next++ = std::bit_cast<int64_t>(
      Header{primitive, type, static_cast<uint8_t>(shape.size()), 0, arguments.size()});
  *next++ = static_cast<int64_t>(inputs);
  for (int64_t extent : shape) *next++ = extent;
  for (int64_t word : arguments) *next++ = word;
}

void Call::encode(Node& node) {
  node.visit = visit_;
  node.number = nodes_++;
  const auto start = [&](Primitive primitive, const Dims& arguments, size_t inputs) {
    encode_start(primitive, node.type, node.shape, arguments, inputs);
  };
  if (is_leaf(node)) {
    const auto [begin, end] = bytes_of(node);
    Dims strides = node.located_strides();
    for (int axis = 0; axis < strides.size(); ++axis)
      if (collapses_views_ && (node.shape[axis] == 1 || begin == end)) strides[axis] = 0;
    const Dims arguments = pack(attribute::Input{.strides = strides});
    start(Primitive::Input, arguments, 0);
    reads_.push_back({&node, key.size() - arguments.size(), begin, end});
    // A start that moves by whole alignments shows only in the address.
    if (node.start_step * size_of(node.type) % kBufferAlignment != 0)
      start_step = std::gcd(start_step, node.start_step);
  } else if (node.primitive == Primitive::Literal && node.start_step != 0 && collapses_views_) {
    start(Primitive::Scalar, pack(attribute::Scalar{std::ssize(scalars)}), 0);
    scalars.push_back({node.type, {bits_of(node.as<attribute::Literal>().value, node.type)}});
  } else if (node.primitive == Primitive::Scalar) {
    start(Primitive::Scalar, pack(attribute::Scalar{std::ssize(scalars)}), 0);
    scalars.push_back({node.type, node.scalar});
    if (node.type == DType::C128) scalars.push_back({DType::U64, {{node.scalar.bits[1]}}});
  } else {
    if (bad_index == BadIndex::Wraps && checks_indices(node)) {
      auto indexing = node.as<attribute::Indexing>();
      indexing.mode = IndexMode::Wrap;
      start(node.primitive, pack(indexing), node.inputs.size());
    } else {
      start(node.primitive, node.arguments, node.inputs.size());
    }
    start_step = std::gcd(start_step, node.start_step);
    for (const Edge& edge : node.inputs) key.push_back(edge.input->number);
  }
}

void Call::add_output(Node& node, Demand demand, Node* destination) {
  const int into = destination ? add(*destination) : -1;
  if (destination)
    llvm::find_if(reads_, [&](const Read& read) { return read.node == destination; })->is_destination = true;
  output_word_bytes.push_back(size_of(word_type(node.type)));
  outputs_.push_back({add(node), demand, into});
}

void Call::add_permuted_output(Node& node, const Dims& axes, Demand demand) {
  add_output(node, demand);
  Dims shape;
  for (int64_t axis : axes) shape.push_back(node.shape[axis]);
  encode_start(Primitive::Permute, node.type, shape, pack(attribute::Axes{axes}), 1);
  key.push_back(std::exchange(outputs_.back().node, nodes_++));
}

void Call::finish() {
  // Views of one storage share a buffer, so that the compiler sees how they lie to each other. So does
  // whatever overlaps a destination. A buffer starts at its lowest view, so that the key does not say where
  // that lies.
  llvm::SmallDenseMap<const void*, int, 8> numbers;
  const auto* destination = llvm::find_if(reads_, [](const Read& read) { return read.is_destination; });
  for (Read& read : reads_) {
    const StoragePtr* storage = &read.node->located_storage();
    if (destination != reads_.end() && read.begin < destination->end && destination->begin < read.end) {
      const StoragePtr& written = destination->node->located_storage();
      if (*storage != written && (*storage)->device == written->device && !as_placeholder(**storage) &&
          !as_placeholder(*written))
        overlapping.push_back(*std::exchange(storage, &written));
    }
    const auto [entry, is_new] = numbers.try_emplace(
        collapses_views_ ? static_cast<const void*>(storage->get()) : read.node, buffers.size());
    if (is_new)
      buffers.push_back({*storage, UINTPTR_MAX});
    else
      start_step = std::gcd(start_step, read.node->start_step);
    uintptr_t& address = buffers[entry->second].address;
    address = std::min(address, read.begin - read.begin % kBufferAlignment);
    read.buffer = entry->second;
    if (read.is_destination) written_buffers.push_back(entry->second);
  }
  // Offsets that are equal by chance, as a start of 0 makes them, would give a kernel that counts on that.
  if (start_step != 0)
    for (auto [k, buffer] : llvm::enumerate(buffers)) buffer.address -= (k + 1) * 4 * kBufferAlignment;
  for (const Read& read : reads_) {
    const uintptr_t distance = read.node->located_address() - buffers[read.buffer].address;
    const auto offset =
        static_cast<int64_t>(distance >> std::countr_zero<unsigned>(size_of(word_type(read.node->type))));
    llvm::copy(pack(attribute::Input{read.buffer, collapses_views_ ? offset : 0}), &key[read.position]);
  }
  for (const Output& output : outputs_)
    key.append({output.node, static_cast<int64_t>(output.demand), output.destination});
  key.push_back(nodes_);
}

Graph Call::graph() const {
  Graph graph;
  graph.nodes.reserve(nodes_);
  graph.outputs.assign(outputs_.begin(), outputs_.end());
  const int64_t* next = key.begin();
  const auto take = [&](size_t count) { return std::span(std::exchange(next, next + count), count); };
  while (std::ssize(graph.nodes) < nodes_) {
    const auto header = std::bit_cast<Header>(*next++);
    const int64_t inputs = *next++;
    GraphNode& node = graph.nodes.emplace_back(
        GraphNode{{header.primitive, header.type, take(header.rank), take(header.arguments)}});
    for (int64_t input : take(inputs)) node.inputs.push_back(static_cast<int>(input));
  }
  return graph;
}

}  // namespace tvjit
