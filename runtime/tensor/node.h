#pragma once

#include <atomic>
#include <memory>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/graph/graph.h"
#include "runtime/storage.h"
#include "tvjit/tensor.h"

/// The live graph behind Tensor handles.
///
/// A node is either a value or, where NumPy would have returned a view, an alias of its input. A value and
/// its aliases are a family, and the value is its root: only a root owns memory, and a write goes to the
/// root's.
namespace tvjit {

/// Where elements are.
struct Location {
  StoragePtr storage;
  uintptr_t address = 0;  ///< Of the element at coordinate zero.
  Dims strides;
};

/// One input of `user`, linked into the list of that input's users.
struct Edge {
  Node* input = nullptr;
  Node* user = nullptr;
  Edge* next = nullptr;
  Edge** link = nullptr;  ///< What points at this edge.
};

/// The evaluated elements of a node that cannot own them: an alias of a lazy value, which must stay an alias,
/// or a value that turned out to be a view, which must not become one. It is dropped before what it shows is
/// written.
struct Snapshot : Location {
  bool is_fresh = false;  ///< In memory of its own, rather than in that of a source.
};

/// A run-time number: either given, or the `argument` of the Function being traced.
struct ScalarSource {
  std::array<uint64_t, 2> bits{};
  int argument = -1;
  bool wraps = false;
};

/// The type, the shape and `traits` never change. All else is guarded by the GraphLock.
struct Node : Operation {
  struct Traits {
    Device device;
    bool is_pinned = false;  ///< To its device. If not, it follows the tensors that it meets.
    bool is_static = false;  ///< An integer made of `arange` and literals alone, which folds into index maps.
    bool is_weak = false;    ///< It promotes as a Scalar does.
    bool is_symbolic = false;  ///< It has no elements to read: it comes from a trace or from `Tensor::input`.
    uint32_t trace = 0;        ///< That in which it was made, or 0.
  };

  explicit Node(Operation&& operation) : Operation(std::move(operation)) {}

  static Node& of(const Tensor& tensor);
  /// Takes over the handle with which a node starts.
  static Tensor adopt(Node* node) {
    Tensor tensor;
    tensor.node_ = node;
    return tensor;
  }

  [[nodiscard]] bool is_root() const { return root == this; }
  [[nodiscard]] bool is_located() const { return root->storage || snapshot; }
  [[nodiscard]] const Dims& recorded_strides() const { return lost_strides ? *lost_strides : strides; }
  /// For a node that is located.
  [[nodiscard]] const StoragePtr& located_storage() const {
    return snapshot ? snapshot->storage : root->storage;
  }
  [[nodiscard]] const Dims& located_strides() const { return snapshot ? snapshot->strides : strides; }
  [[nodiscard]] uintptr_t located_address() const {
    return snapshot ? snapshot->address : root->address + static_cast<uintptr_t>(offset) * size_of(type);
  }
  [[nodiscard]] Location location() const {
    return {located_storage(), located_address(), located_strides()};
  }

  Traits traits;
  std::atomic<int> handles = 1;
  bool is_held = true;
  bool is_spared = false;  ///< It is being assigned to memory that it reads, so no write may evaluate it.
  int references = 1;      ///< One while it is held, and one for each edge or Pin.
  llvm::SmallVector<Edge, 2> inputs;
  Edge* users = nullptr;

  Node* root = this;
  Dims strides;        ///< In the root's memory. That of a lazy root counts as row-major.
  int64_t offset = 0;  ///< In elements, from the root's first.
  /// Where an alias has become a root, its memory has lost the gaps and reversals that it was recorded with.
  /// These are the strides that NumPy would still have, which decide what aliases it.
  std::unique_ptr<Dims> lost_strides;
  std::unique_ptr<Snapshot> snapshot;

  // Of a root
  StoragePtr storage;
  uintptr_t address = 0;
  int held_members = 1;
  bool has_alias_snapshots = false;
  bool is_read_only = false;
  bool is_shared = false;      ///< Borrowed or exported, so that other roots may lie over the same memory.
  bool is_constant = false;    ///< Made by `constant`.
  size_t shared_position = 0;  ///< Among the shared roots that have users.
  ScalarSource scalar;
  /// About how many bytes the graph beneath has gained since that was last measured. That of an alias counts
  /// the views down to its root.
  int64_t backlog = 0;

  // For walks
  uint64_t visit = 0;
  int number = 0;
};

/// Guards the graph. What dies under it is destroyed after it, since that may run the user's deleters.
class GraphLock {
 public:
  GraphLock();
  GraphLock(const GraphLock&) = delete;
  GraphLock& operator=(const GraphLock&) = delete;
  ~GraphLock();

  /// A mark that no node has yet.
  [[nodiscard]] uint64_t new_visit() const;
  void connect(Node& user, llvm::ArrayRef<Node*> inputs);
  void drop_inputs(Node& node);
  void drop_snapshot(Node& node);
  void release(Node& node);
  void drop_handle(Node& node);

  /// Gives `node` its evaluated elements, unless another thread has been quicker.
  void install(Node& node, Location location, bool is_fresh);
  void share(Node& root);
  /// The shared roots that have users.
  [[nodiscard]] llvm::ArrayRef<Node*> shared_roots() const;

 private:
  void make_root(Node& node, Location location);
  void settle_family(Node& root);

  llvm::SmallVector<Node*, 8> dead_;
  llvm::SmallVector<std::unique_ptr<Snapshot>, 1> stale_;
};

/// Keeps nodes alive without counting as a user's handle.
class Pins {
 public:
  Pins() = default;
  Pins(const Pins&) = delete;
  Pins& operator=(const Pins&) = delete;
  ~Pins();

  void add(const GraphLock& /*lock*/, Node& node) {
    ++node.references;
    nodes_.push_back(&node);
  }
  [[nodiscard]] llvm::ArrayRef<Node*> nodes() const { return nodes_; }

 private:
  llvm::SmallVector<Node*, 4> nodes_;
};

/// Calls `visit` once for each node that uses `start`, directly or through nodes for which it returned true.
void walk_users(const GraphLock& lock, llvm::ArrayRef<Node*> start, llvm::function_ref<bool(Node&)> visit);

}  // namespace tvjit
