#include "runtime/lazy/private_copy.h"

#include <cstring>
#include <numeric>

#include "compiler/index/range.h"
#include "runtime/device/host/backend.h"
#include "runtime/lazy/evaluate.h"
#include "runtime/lazy/record.h"
#include "runtime/lazy/trace.h"
#include "runtime/process/guest.h"

namespace tvjit {
namespace {

using Read = Reads::Read;
using Bytes = std::pair<uintptr_t, uintptr_t>;

/// The gaps in so short a run cost less to copy than a kernel that skips them does to launch.
constexpr int64_t kShortRun = 16 << 10;

/// The shape of `view` without the repeats of a broadcast.
Dims distinct_shape(const Node& view) {
  Dims shape = view.shape;
  for (auto [extent, stride] : llvm::zip(shape, view.strides))
    if (stride == 0) extent = std::min<int64_t>(extent, 1);
  return shape;
}

int64_t length_of(Bytes bytes) { return static_cast<int64_t>(bytes.second - bytes.first); }

/// Calls `visit` with each group of reads that gets one copy, and with the run of bytes that is copied. A
/// read that is too sparse for that is alone, and has no run.
void plan_copies(llvm::ArrayRef<Read> given,
                 llvm::function_ref<void(llvm::ArrayRef<Read>, std::optional<Bytes>)> visit) {
  const auto dense_run = [](llvm::ArrayRef<Read> group) -> std::optional<Bytes> {
    Bytes run{UINTPTR_MAX, 0};
    Wide needed = 0;
    for (const Read& read : group) {
      const auto [begin, end] = bytes_of(*read.input);
      run = {std::min(run.first, begin), std::max(run.second, end)};
      needed += std::min<Wide>(end - begin,
                               Wide{count_elements(distinct_shape(*read.input))} * size_of(read.input->type));
    }
    return length_of(run) <= std::max<Wide>(needed * 3 / 2, kShortRun) ? std::optional(run) : std::nullopt;
  };
  llvm::SmallVector<Read, 4> reads(given);
  llvm::sort(reads, [](const Read& a, const Read& b) {
    return std::less<>()(a.input->root, b.input->root) ||
           (a.input->root == b.input->root && std::less<>()(a.input, b.input));
  });
  const auto take_same = [](llvm::ArrayRef<Read>& left, auto key) {
    const auto group = left.take_while([&](const Read& read) { return key(read) == key(left[0]); });
    left = left.drop_front(group.size());
    return group;
  };
  for (llvm::ArrayRef<Read> left = reads; !left.empty();) {
    llvm::ArrayRef<Read> family = take_same(left, [](const Read& read) { return read.input->root; });
    if (const auto run = dense_run(family); run && family.front().input != family.back().input) {
      visit(family, run);
      continue;
    }
    while (!family.empty()) {
      const llvm::ArrayRef<Read> same = take_same(family, [](const Read& read) { return read.input; });
      visit(same, dense_run(same.take_front()));
    }
  }
}

/// A small copy is part of the graph, as a number is, and takes nothing from a pool or an allocator.
StoragePtr small_storage(size_t bytes) {
  struct Small final : Storage {
    ~Small() override { ::operator delete(data); }
  };
  static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= kBufferAlignment);
  auto storage = std::make_shared<Small>();
  storage->data = static_cast<std::byte*>(::operator new(bytes));
  storage->bytes = bytes;
  return storage;
}

Binding copy_host_run(Storage& source, Bytes run) {
  check_in_place(source);
  // An earlier copy that is still right saves memory, and the fused kernel a read.
  const bool is_compared = length_of(run) > kSmallCopy;
  if (is_compared) {
    const auto [last, from] = (GraphLock(), std::pair(source.last_copy.lock(), source.last_copy_from));
    if (last && from <= run.first && run.second <= from + last->bytes &&
        are_equal_on_host(last->data + (run.first - from), as_pointer(run.first), length_of(run)))
      return {last, address_of(*last) + (run.first - from)};
  }
  // A stencil's next view differs by a border, and can share this copy if that has the border too.
  const bool takes_all = is_compared && source.bytes <= length_of(run) + length_of(run) / 8;
  const uintptr_t from = takes_all ? address_of(source) : run.first;
  const size_t bytes = takes_all ? source.bytes : length_of(run);
  StoragePtr copy = bytes <= kSmallCopy ? small_storage(bytes) : host_backend().allocate(bytes);
  copy_on_host(copy->data, as_pointer(from), bytes);
  if (is_compared) {
    const GraphLock lock;
    source.last_copy = copy;
    source.last_copy_from = from;
  }
  const uintptr_t address = address_of(*copy) + (run.first - from);
  return {std::move(copy), address};
}

/// The elements at `from`, in fresh row-major memory.
Location copy_by_kernel(DType type, Dims shape, Location from) {
  const Device device = from.storage->device;
  const Tensor source = record_memory(type, std::move(shape), std::move(from));
  Location to;
  run_on_stream(device, [&] { to = compute(&Node::of(source), Demand::Fresh, device)[0].location; });
  return to;
}

/// A copy of the bytes `run` of the memory of `root`, and where they begin in it.
Binding copy_run(const Node& root, Bytes run) {
  const StoragePtr& source = root.storage;
  if (!source->device.is_cuda() && !source->is_placeholder) return copy_host_run(*source, run);
  Location to = copy_by_kernel(root.type, {length_of(run) / size_of(root.type)}, {source, run.first, {1}});
  return {std::move(to.storage), to.address};
}

/// The elements of `view` with no gaps, and with their axes in the order that they had in memory.
Location copy_packed(const Node& view) {
  const Dims distinct = distinct_shape(view);
  Dims axes = Dims::filled(distinct.size(), 0), shape, strides;
  std::iota(axes.begin(), axes.end(), 0);
  llvm::stable_sort(
      axes, [&](int64_t a, int64_t b) { return std::abs(view.strides[a]) > std::abs(view.strides[b]); });
  for (int64_t axis : axes) {
    shape.push_back(distinct[axis]);
    strides.push_back(view.strides[axis]);
  }
  Location to = copy_by_kernel(view.type, shape, {view.root->storage, view.located_address(), strides});
  for (int k = 0; k < axes.size(); ++k) strides[axes[k]] = shape[k] > 1 ? to.strides[k] : 0;
  to.strides = std::move(strides);
  return to;
}

/// The chain of views that `view` was recorded as, over a source that has no memory.
Node& shadow_of(GraphLock& lock, Node& view) {
  llvm::SmallVector<Node*, 8> missing;
  for (Node* node = &view; node && !node->shadow; node = node->is_root() ? nullptr : node->inputs[0].input)
    missing.push_back(node);
  for (Node* node : llvm::reverse(missing)) {
    Node& shadow = *(node->shadow = new Node(Operation(*node)));
    shadow.is_held = false;
    shadow.strides = node->strides;
    shadow.offset = node->offset;
    if (node->is_root()) {
      shadow.storage = std::make_shared<Placeholder>(node->storage->device);
    } else {
      shadow.root = node->root->shadow;
      lock.connect(shadow, node->inputs[0].input->shadow);
    }
  }
  return *view.shadow;
}

void redirect(const Read& read, Location location) {
  const Tensor handle = record_memory(read.input->type, read.input->shape, std::move(location));
  Node& copy = Node::of(handle);
  GraphLock lock;
  if (!read.stands(lock)) return;
  // The index map of a chain of moves is one into the original, so the way there is kept.
  if (read.user->primitive < Primitive::Cast) {
    copy.primitive = Primitive::Copy;
    lock.connect(copy, &shadow_of(lock, *read.input));
  }
  lock.redirect(read.user->inputs[read.position], copy);
}

}  // namespace

void Reads::add(const GraphLock& lock, const Edge& edge) {
  pins_.add(lock, *edge.user);
  pins_.add(lock, *edge.input);
  list.push_back({edge.user, edge.input, edge.serial, static_cast<size_t>(&edge - edge.user->inputs.data())});
}

int64_t bytes_to_copy(llvm::ArrayRef<Read> reads) {
  int64_t bytes = 0;
  plan_copies(reads, [&](llvm::ArrayRef<Read> group, std::optional<Bytes> run) {
    const Node& view = *group[0].input;
    bytes += run ? length_of(*run) : bytes_of(view.type, distinct_shape(view));
  });
  return bytes;
}

void copy_privately(llvm::ArrayRef<Read> reads) {
  plan_copies(reads, [](llvm::ArrayRef<Read> group, std::optional<Bytes> run) {
    if (!run) {
      const Location packed = copy_packed(*group[0].input);
      for (const Read& read : group) redirect(read, packed);
      return;
    }
    const Binding copy = copy_run(*group[0].input->root, *run);
    for (const Read& read : group)
      redirect(read, {copy.storage, copy.address + (read.input->located_address() - run->first),
                      read.input->strides});
  });
}

}  // namespace tvjit
