#include "runtime/tensor/node.h"

#include <pthread.h>

#include <mutex>
#include <vector>

#include "compiler/support/fail.h"

namespace tvjit {
namespace {

constinit std::mutex graph_mutex;
constinit uint64_t last_visit = 0;
constinit std::vector<Node*>* read_shared_roots = nullptr;

// Nothing that holds this lock takes another, so a fork only has to wait for it.
const int fork_handlers =
    pthread_atfork([] { graph_mutex.lock(); }, [] { graph_mutex.unlock(); }, [] { graph_mutex.unlock(); });

void list_shared_root(Node& root) {
  if (!read_shared_roots) read_shared_roots = new std::vector<Node*>;
  root.shared_position = read_shared_roots->size();
  read_shared_roots->push_back(&root);
}

void unlist_shared_root(const Node& root) {
  Node* last = read_shared_roots->back();
  (*read_shared_roots)[last->shared_position = root.shared_position] = last;
  read_shared_roots->pop_back();
}

}  // namespace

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
  for (size_t k = 0; k < dead_.size(); ++k) drop_inputs(*dead_[k]);  // NOLINT(modernize-loop-convert)
  graph_mutex.unlock();
  for (Node* node : dead_) delete node;
}

uint64_t GraphLock::new_visit() const { return ++last_visit; }

void GraphLock::connect(Node& user, llvm::ArrayRef<Node*> inputs) {
  user.inputs.resize(inputs.size());
  for (auto [edge, input] : llvm::zip(user.inputs, inputs)) {
    if (input->is_shared && !input->users) list_shared_root(*input);
    edge = {input, &user, input->users, &input->users};
    if (edge.next) edge.next->link = &edge.next;
    input->users = &edge;
    ++input->references;
  }
}

void GraphLock::drop_inputs(Node& node) {
  for (Edge& edge : node.inputs) {
    *edge.link = edge.next;
    if (edge.next) edge.next->link = edge.link;
    if (edge.input->is_shared && !edge.input->users) unlist_shared_root(*edge.input);
    release(*edge.input);
  }
  node.inputs.clear();
}

void GraphLock::drop_snapshot(Node& node) {
  if (node.snapshot) stale_.push_back(std::move(node.snapshot));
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

void GraphLock::share(Node& root) {
  if (!std::exchange(root.is_shared, true) && root.users) list_shared_root(root);
}

llvm::ArrayRef<Node*> GraphLock::shared_roots() const {
  return read_shared_roots ? llvm::ArrayRef(*read_shared_roots) : llvm::ArrayRef<Node*>();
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
    if (node.strides != location.strides)
      node.lost_strides = std::make_unique<Dims>(std::exchange(node.strides, std::move(location.strides)));
  }
  node.storage = std::move(location.storage);
  node.address = location.address;
  drop_snapshot(node);
  drop_inputs(node);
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
