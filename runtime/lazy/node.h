#pragma once

#include <atomic>
#include <memory>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/graph/graph.h"
#include "runtime/device/storage.h"
#include "runtime/lazy/claims.h"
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

/// One input of `user`, linked into the list of that input's users. It claims the input's memory while a lazy
/// value reads that.
struct Edge : Claim {
  Edge* next = nullptr;
  Edge** link = nullptr;  ///< What points at this edge.
};

/// The evaluated elements of a node that cannot own them: an alias of a lazy value, which must stay an alias,
/// or a value that turned out to be a view, which must not become one. It is dropped before what it shows is
/// written, and when its root gets memory.
struct Snapshot : Location {
  bool is_fresh = false;  ///< In memory of its own, rather than in that of a source.
  Claim claim;            ///< On the source's.
};

/// Why a gather that stands for a view cannot be written.
extern const char* const kNoView;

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
    uint32_t loan = 0;         ///< Likewise.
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
  StoragePtr outdated;     ///< That of a snapshot from before its root had memory. A typed view may show it.
  Node* shadow = nullptr;  ///< Its twin with no memory, which private copies name as their origin.
  /// If its start or number may differ from call to call, the elements in which it moves. Else 0.
  int64_t start_step = 0;
  Node* next_recorded = nullptr;  ///< In the list of its loan.
  Node** recorded_link = nullptr;

  // Of a root
  StoragePtr storage;
  uintptr_t address = 0;
  int held_members = 1;
  bool has_alias_snapshots = false;
  bool is_borrowed = false;
  bool is_constant = false;            ///< Made by `constant`.
  bool is_result = false;              ///< Of its loan.
  bool is_element = false;             ///< Its views are copies.
  const char* refusal = nullptr;       ///< Why it cannot be written, if so.
  std::weak_ptr<void> exported_parts;  ///< Lives as long as any copy that stands for a part of it.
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
  /// Makes `edge` lead to `input`, which has the same elements.
  void redirect(Edge& edge, Node& input);
  /// Gives a lazy value another definition of the same elements.
  void redefine(Node& value, Primitive primitive, Dims arguments, llvm::ArrayRef<Node*> inputs);
  void drop_inputs(Node& node);
  void drop_snapshot(Node& node);
  void release(Node& node);
  void drop_handle(Node& node);

  /// Gives `node` its evaluated elements, unless another thread has been quicker.
  void install(Node& node, Location location, bool is_fresh);
  [[nodiscard]] bool has_claims() const;
  /// The claims on any of the bytes of `span`.
  [[nodiscard]] llvm::SmallVector<Claim*, 4> claims_meeting(const Span& span) const;

  /// Puts `node` at the head of a loan's list, or takes it out. It leaves by itself when it dies.
  void note_loan(Node& node, Node*& head);
  void forget_loan(Node& node);

 private:
  void attach(Edge& edge, Node& input);
  void detach(Edge& edge);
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
