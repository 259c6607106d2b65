#include "runtime/lazy/node.h"

#include <pthread.h>

#include <thread>

#include "compiler/support/fail.h"

namespace tvjit {
namespace {

/// Every operation takes this several times, and nearly always at once. Unlike a mutex, it is let go by a
/// plain store, which halves the cost.
class SpinLock {
 public:
  void lock() {
    for (int tries = 0; is_taken_.exchange(true, std::memory_order_acquire); ++tries)
      tries < 100 ? std::this_thread::yield() : std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  void unlock() { is_taken_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_taken_ = false;
};

constinit SpinLock graph_mutex;
constinit uint64_t last_visit = 0;

// Nothing that holds this lock takes another, so a fork only has to wait for it.
const int fork_handlers =
    pthread_atfork([] { graph_mutex.lock(); }, [] { graph_mutex.unlock(); }, [] { graph_mutex.unlock(); });

Claims& claims() {
  static constinit Claims* all = nullptr;
  if (!all) all = new Claims;
  return *all;
}

}  // namespace

const char* const kNoView =
    "cannot write into what an index or start of rank 0 has picked: it is a copy, so the write would be "
    "lost. "
    "Give all subscripts at once, as in x[i, j] = y, or make the index a plain integer";

Node& Node::of(const Tensor& tensor) {
  if (!tensor.node_) fail("this Tensor is not defined: it was default-constructed or moved from");
  return *tensor.node_;
}

Tensor::Tensor(const Tensor& other) : node_(other.node_) {
  if (node_) node_->handles.fetch_add(1, std::memory_order_relaxed);
}

Tensor::~Tensor() {
  if (node_ && node_->handles.fetch_sub(1, std::memory_order_acq_rel) == 1) GraphLock().drop_handle(*node_);
}

GraphLock::GraphLock() { graph_mutex.lock(); }

GraphLock::~GraphLock() {
  // The list grows as it is read, so that a long chain dies without recursion.
  for (size_t k = 0; k < dead_.size(); ++k) {  // NOLINT(modernize-loop-convert)
    Node& node = *dead_[k];
    drop_inputs(node);
    drop_snapshot(node);
    forget_loan(node);
    if (node.shadow) release(*node.shadow);
  }
  graph_mutex.unlock();
  for (Node* node : dead_) delete node;
}

uint64_t GraphLock::new_visit() const { return ++last_visit; }

void GraphLock::attach(Edge& edge, Node& input) {
  edge.input = &input;
  edge.next = std::exchange(input.users, &edge);
  edge.link = &input.users;
  if (edge.next) edge.next->link = &edge.next;
  ++input.references;
  if (input.root->storage && edge.user->is_root() && !edge.user->storage) claims().add(edge);
}

void GraphLock::detach(Edge& edge) {
  if (edge.serial != 0) claims().remove(edge);
  *edge.link = edge.next;
  if (edge.next) edge.next->link = edge.link;
  release(*edge.input);
}

void GraphLock::connect(Node& user, llvm::ArrayRef<Node*> inputs) {
  user.inputs.resize(inputs.size());
  for (auto [edge, input] : llvm::zip(user.inputs, inputs)) {
    edge.user = &user;
    attach(edge, *input);
  }
}

void GraphLock::redirect(Edge& edge, Node& input) {
  detach(edge);
  attach(edge, input);
}

void GraphLock::redefine(Node& value, Primitive primitive, Dims arguments, llvm::ArrayRef<Node*> inputs) {
  for (Node* input : inputs) ++input->references;
  drop_inputs(value);
  value.primitive = primitive;
  value.arguments = std::move(arguments);
  connect(value, inputs);
  for (Node* input : inputs) release(*input);
}

void GraphLock::drop_inputs(Node& node) {
  for (Edge& edge : node.inputs) detach(edge);
  node.inputs.clear();
}

void GraphLock::drop_snapshot(Node& node) {
  if (!node.snapshot) return;
  claims().remove(node.snapshot->claim);
  stale_.push_back(std::move(node.snapshot));
}

void GraphLock::release(Node& node) {
  if (--node.references == 0) dead_.push_back(&node);
}

void GraphLock::drop_handle(Node& node) {
  node.is_held = false;
  --node.root->held_members;
  if (node.root->has_alias_snapshots) settle_family(*node.root);
  release(node);
}

bool GraphLock::has_claims() const { return !claims().empty(); }

llvm::SmallVector<Claim*, 4> GraphLock::claims_meeting(const Span& span) const {
  return claims().meeting(span);
}

void GraphLock::note_loan(Node& node, Node*& head) {
  node.next_recorded = std::exchange(head, &node);
  node.recorded_link = &head;
  if (node.next_recorded) node.next_recorded->recorded_link = &node.next_recorded;
}

void GraphLock::forget_loan(Node& node) {
  if (!node.recorded_link) return;
  if (node.next_recorded) node.next_recorded->recorded_link = node.recorded_link;
  *std::exchange(node.recorded_link, nullptr) = node.next_recorded;
}

void GraphLock::install(Node& node, Location location, bool is_fresh) {
  auto snapshot = [&] { return std::make_unique<Snapshot>(Snapshot{std::move(location), is_fresh}); };
  if (node.root->storage || (node.snapshot && node.snapshot->is_fresh)) {
    stale_.push_back(snapshot());
  } else if (is_fresh && (node.is_root() || (node.is_held && node.root->held_members == 1))) {
    make_root(node, std::move(location));
  } else {
    drop_snapshot(node);
    node.snapshot = snapshot();
    node.root->has_alias_snapshots |= is_fresh;
    if (is_fresh) return;
    node.snapshot->claim.user = node.snapshot->claim.input = &node;
    claims().add(node.snapshot->claim);
  }
}

void GraphLock::make_root(Node& node, Location location) {
  if (Node* old = node.root; old != &node) {
    // No handle can reach the old family's other members, so those made from this one need no longer be
    // aliases.
    walk_users(*this, &node, [&](Node& user) {
      if (user.root != old) return false;
      user.root = &user;
      user.held_members = 0;
      return true;
    });
    old->held_members -= node.held_members = node.is_held ? 1 : 0;
    node.root = &node;
    node.offset = 0;
    node.refusal = old->refusal;
    node.exported_parts = old->exported_parts;
    if (node.strides != location.strides)
      node.lost_strides = std::make_unique<Dims>(std::exchange(node.strides, std::move(location.strides)));
  }
  node.storage = std::move(location.storage);
  node.address = location.address;
  drop_snapshot(node);
  drop_inputs(node);
  // Its aliases now show that memory, and the values over them read it.
  for (llvm::SmallVector<Node*, 8> members{&node}; !members.empty();) {
    for (Edge* edge = members.pop_back_val()->users; edge; edge = edge->next) {
      Node& user = *edge->user;
      if (user.root != &node) {
        claims().add(*edge);
        continue;
      }
      if (user.snapshot && user.snapshot->is_fresh) user.outdated = user.snapshot->storage;
      drop_snapshot(user);
      members.push_back(&user);
    }
  }
}

/// Once no two members are held, nobody can tell an alias from a value. An evaluated one then lets go of the
/// graph.
void GraphLock::settle_family(Node& root) {
  if (root.held_members > 1 || root.storage) return;
  llvm::SmallVector<Node*, 4> evaluated;
  walk_users(*this, &root, [&](Node& member) {
    if (member.root != &root) return false;
    if (member.snapshot && member.snapshot->is_fresh && (member.is_held || root.held_members == 0))
      evaluated.push_back(&member);
    return true;
  });
  for (Node* member : llvm::reverse(evaluated)) make_root(*member, *member->snapshot);
}

Pins::~Pins() {
  if (nodes_.empty()) return;
  GraphLock lock;
  for (Node* node : nodes_) lock.release(*node);
}

void walk_users(const GraphLock& lock, llvm::ArrayRef<Node*> start, llvm::function_ref<bool(Node&)> visit) {
  const uint64_t mark = lock.new_visit();
  llvm::SmallVector<Node*, 16> open(start);
  while (!open.empty())
    for (const Edge* edge = open.pop_back_val()->users; edge; edge = edge->next)
      if (std::exchange(edge->user->visit, mark) != mark && visit(*edge->user)) open.push_back(edge->user);
}

}  // namespace tvjit
