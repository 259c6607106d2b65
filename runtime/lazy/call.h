#pragma once

#include <llvm/ADT/DenseMap.h>

#include "runtime/lazy/node.h"

namespace tvjit {

/// One buffer of a graph.
struct Binding {
  StoragePtr storage;
  uintptr_t address = 0;
};

struct TypedScalar {
  DType type;
  ScalarSource source;
};

/// What a gather that checks its indices does with one that is out of range.
enum class BadIndex : uint8_t { Fails, Wraps };

/// The part of the live graph that some outputs need, taken apart into what decides the kernels and what does
/// not. It is written straight into the words that key the plan cache, so that a warm evaluation builds no
/// Graph.
class Call {
 public:
  /// Without `collapses_views`, an alias of memory stays a chain of operations.
  Call(const GraphLock& lock, bool collapses_views = true)
      : visit_(lock.new_visit()), collapses_views_(collapses_views) {}

  /// These need the lock. `add` gives the node's number.
  int add(Node& node);
  void add_output(Node& node, Demand demand, Node* destination = nullptr);
  /// An output with its axes in this order.
  void add_permuted_output(Node& node, const Dims& axes, Demand demand);
  void finish();

  /// Completes the key.
  void set_device(Device device) { key.append({start_step, device.is_cuda() ? device.index : -1}); }

  [[nodiscard]] Graph graph() const;
  /// The node's number, or -1 if it was not needed. This needs the lock too.
  [[nodiscard]] int number_of(const Node& node) const { return node.visit == visit_ ? node.number : -1; }
  /// The nodes that became Inputs. So does this.
  [[nodiscard]] auto inputs() const {
    return llvm::map_range(reads_, [](const Read& read) { return read.node; });
  }

  bool only_compiles = false;
  BadIndex bad_index = BadIndex::Fails;  ///< Set it first.
  llvm::SmallVector<int64_t, 64> key;
  /// The elements in which its offsets may move from call to call, or 0 if they are taken to stay.
  int64_t start_step = 0;
  llvm::SmallVector<Binding, 4> buffers;
  llvm::SmallVector<TypedScalar, 4> scalars;  ///< One for each slot.
  llvm::SmallVector<int, 4> output_word_bytes;
  llvm::SmallVector<int, 2> written_buffers;
  /// Storage that lies in the buffer of a destination, because it overlaps that.
  llvm::SmallVector<StoragePtr, 0> overlapping;

 private:
  /// The bytes that an Input reads, and where its attributes are in the key. `finish` completes those.
  struct Read {
    const Node* node;
    size_t position;
    uintptr_t begin, end;
    int buffer = 0;
    bool is_destination = false;
  };

  [[nodiscard]] bool is_leaf(const Node& node) const;
  void encode(Node& node);
  void encode_start(Primitive primitive, DType type, const Dims& shape, const Dims& arguments, size_t inputs);

  uint64_t visit_;
  bool collapses_views_;
  int nodes_ = 0;
  llvm::SmallVector<Read, 4> reads_;
  llvm::SmallVector<Output, 2> outputs_;
};

/// The bits of each slot, where none is the argument of a Function.
llvm::SmallVector<uint64_t, 8> bits_of(llvm::ArrayRef<TypedScalar> scalars);

/// Whether it is a lazy gather that can fail.
bool checks_indices(const Node& node);

/// The addresses `[first, second)` that hold the elements of a located node.
std::pair<uintptr_t, uintptr_t> bytes_of(const Node& node);

}  // namespace tvjit
