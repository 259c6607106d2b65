#include "runtime/lazy/loan.h"

#include <pthread.h>

#include "compiler/support/fail.h"
#include "runtime/lazy/evaluate.h"
#include "runtime/lazy/operands.h"
#include "runtime/lazy/private_copy.h"
#include "runtime/lazy/record.h"
#include "runtime/lazy/write.h"
#include "runtime/process/guest.h"

namespace tvjit {
namespace {

bool others_may_write(const Storage& storage) {
  return storage.exports > 0 || (storage.lender && storage.lender->may_write());
}

void evaluate_on_streams(llvm::ArrayRef<Node*> nodes) {
  for (llvm::SmallVector<Node*, 4> left(nodes); !left.empty();) {
    const Device device = left[0]->traits.device;
    const auto others =
        llvm::partition(left, [&](const Node* node) { return node->traits.device == device; });
    run_on_stream(device, [&] { evaluate(llvm::ArrayRef(left.begin(), others), Demand::Fresh); });
    left.erase(left.begin(), others);
  }
}

// A child that was forked inside the function seldom returns from it.
[[maybe_unused]] const int registered =
    pthread_atfork(nullptr, nullptr, [] { Loan::State::current = nullptr; });

/// Pins the nodes that must be evaluated for no handle to need a lazy value of the loan. Those that are only
/// made of `arange` and numbers take no memory, and stay as they are.
void find_escaped(const Loan::State& loan, Pins& escaped) {
  const GraphLock lock;
  const uint64_t mark = lock.new_visit();
  const auto add = [&](Node& node) {
    if (!node.root->storage && !node.traits.is_symbolic && std::exchange(node.visit, mark) != mark)
      escaped.add(lock, node);
  };
  for (const Tensor& result : loan.results) add(Node::of(result));
  for (Node* node = loan.recorded; node; node = node->next_recorded)
    if (node->is_held && node->traits.is_pinned && node->root->traits.loan == loan.id)
      add(node->root->held_members > 1 ? *node->root : *node);
}

/// Ends the loan for its values that are still lazy, by giving them copies.
void end_for_lazy_values(Loan::State& loan) {
  Reads reads;
  {
    GraphLock lock;
    const uint64_t mark = lock.new_visit();
    llvm::SmallVector<Node*, 16> open;
    const auto reach = [&](Node& node) {
      if (!node.root->storage && !node.traits.is_symbolic && node.traits.loan == loan.id &&
          std::exchange(node.visit, mark) != mark)
        open.push_back(&node);
    };
    while (Node* node = loan.recorded) {
      lock.forget_loan(*node);
      reach(*node);
    }
    while (!open.empty()) {
      Node& node = *open.pop_back_val();
      if (node.snapshot && !node.snapshot->is_fresh) lock.drop_snapshot(node);
      for (const Edge& edge : node.inputs) edge.serial != 0 ? reads.add(lock, edge) : reach(*edge.input);
    }
  }
  llvm::erase_if(reads.list, [](const auto& read) { return !others_may_write(*read.input->root->storage); });
  if (!reads.list.empty()) copy_privately(reads.list);
}

}  // namespace

bool Loan::State::lends(const Storage& storage) const {
  // The function itself has asked for a way to write there.
  if (storage.exports > 0 && storage.last_export >= first_export) return false;
  const bool is_small = !storage.device.is_cuda() && storage.bytes <= kSmallCopy;
  // A small array that it reaches by name is likely to be its state, and is quicker to copy than to ask
  // about.
  if (is_small) return storage.argument_of.load(std::memory_order_relaxed) == id;
  return !options.may_overwrite ||
         !options.may_overwrite(address_of(storage), address_of(storage) + storage.bytes);
}

bool Loan::State::spares(const Node& root) const {
  return options.is_rehearsal &&
         (root.traits.loan != id || (root.is_borrowed && others_may_write(*root.storage)));
}

bool needs_copy(const Node& value, const StoragePtr& storage) {
  Loan::State* loan = Loan::State::current;
  if (Transient::is_open()) return false;
  if (!loan || !loan->lends(*storage)) return others_may_write(*storage);
  if (!storage->device.is_cuda() && (storage->bytes > kSmallCopy || loan->options.may_overwrite))
    loan->samples.watch(storage, value);
  return false;
}

Loan::Loan(std::span<const Tensor> arguments, Options options) : state_(new State{std::move(options)}) {
  static constinit std::atomic<uint32_t> count = 0;
  if (is_open()) fail("a Loan cannot begin inside another, or while a Function is recorded");
  State& loan = *state_;
  loan.id = count.fetch_add(2) + 1;  // Odd, so that it is never 0.
  loan.first_export = Storage::exports_made + 1;
  llvm::SmallVector<Node*, 4> nodes;
  for (const Tensor& argument : arguments) nodes.push_back(&Node::of(argument));
  const auto* pinned = llvm::find_if(nodes, [](const Node* node) { return node->traits.is_pinned; });
  if (pinned != nodes.end()) loan.options.device = (*pinned)->traits.device;
  if (loan.options.scratch.defined()) checked_scratch(loan.options.scratch, nodes, loan.options.device, 0);
  const GraphLock lock;
  for (const Node* node : nodes)
    if (node->root->storage) node->root->storage->argument_of.store(loan.id, std::memory_order_relaxed);
  State::current = &loan;
}

Loan::~Loan() {
  State::current = nullptr;
  if (state_->is_finished) return;
  state_->results.clear();
  try {
    end_for_lazy_values(*state_);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the function's own error is on its way to the caller
  }
}

bool Loan::is_open() { return State::current || Trace::current(); }

std::optional<Tensor> Loan::add_result(const Tensor& value) {
  Node& node = Node::of(value);
  bool is_own = false;
  {
    const GraphLock lock;
    is_own = node.traits.loan == state_->id && node.is_root() && !node.lost_strides &&
             (!node.refusal || node.is_element) && !std::exchange(node.is_result, true) &&
             (!node.storage || (!node.is_borrowed && Shape(node.shape, node.strides).is_contiguous()));
  }
  const Transient transient;
  const Device device = state_->options.device;
  if (!node.traits.is_pinned && device.is_cuda()) return state_->results.emplace_back(value.to(device));
  if (!is_own) return state_->results.emplace_back(record_copy(value));
  state_->results.push_back(value);
  return std::nullopt;
}

void Loan::finish() {
  State& loan = *state_;
  // Only a result's failure is the call's. Another value keeps its own for whoever reads it.
  const auto evaluate_results = [&] {
    for (const Tensor& result : loan.results)
      if (Node* node = &Node::of(result); (GraphLock(), !node->storage && !node->traits.is_symbolic))
        evaluate_on_streams(node);
  };
  try {
    Pins escaped;
    find_escaped(loan, escaped);
    evaluate_on_streams(escaped.nodes());
  } catch (const IndexError&) {
    evaluate_results();
  } catch (const MemoryError&) {
    evaluate_results();
  }
  end_for_lazy_values(loan);
  loan.is_finished = true;
}

size_t Loan::scratch_bytes() const { return state_->scratch_bytes; }

}  // namespace tvjit
