#pragma once

#include <functional>

#include "compiler/fuse/nest_builder.h"
#include "compiler/fuse/reading.h"

namespace tvjit {

/// Makes the kernels for nodes that may have reductions beneath them. Each reduction ends up as one of these:
///
/// - unrolled into plain operations, if it is short;
/// - a Fold, if it runs along rows or down columns, and the kernel stores an element for each of its results
///   or their terms;
/// - stored by an earlier kernel.
///
/// One that is too long for either of the first two has its blocks folded first, by a kernel of their own.
class Folder {
 public:
  using AddStep = std::function<void(NestBuilder&, std::string_view reason)>;

  Folder(const Graph& graph, Execution execution, Placements& placements, std::vector<Slot>& slots,
         AddStep add_step)
      : graph_(graph),
        execution_(execution),
        placements_(placements),
        slots_(slots),
        add_step_(std::move(add_step)) {}

  /// The destinations of several copies are contiguous, and nothing else writes to them.
  void add_copies(std::vector<Copy> copies, std::string_view reason);
  /// Stores the reductions that `roots` read, so that any kernel can be made of those.
  void store_reductions(llvm::ArrayRef<int> roots);
  /// The nodes that computing `roots` reads, themselves included, down to those in memory.
  [[nodiscard]] llvm::SmallSetVector<int, 16> beneath(llvm::ArrayRef<int> roots) const;

 private:
  using Nodes = llvm::SmallVector<int, 4>;
  using Unrolled = llvm::SmallDenseSet<int>;

  [[nodiscard]] int64_t elements_of(int node) const { return count_elements(graph_[node].shape); }
  [[nodiscard]] int64_t length_of(int node) const { return folding_.length_of(graph_, node); }
  [[nodiscard]] Reading reading_of(int node) const {
    return tvjit::reading_of(graph_, node, placements_, folding_.partials, execution_);
  }
  [[nodiscard]] int64_t step_of(int node) const;
  [[nodiscard]] bool is_window(int node) const;
  [[nodiscard]] int largest_of(llvm::ArrayRef<int> nodes) const;
  [[nodiscard]] Nodes siblings_of(int node, llvm::ArrayRef<int> others) const;
  [[nodiscard]] int top_of(int node) const;
  [[nodiscard]] NestBuilder new_nest(const Unrolled& unrolled, const Grid& grid = Grid()) const;
  Placement new_scratch(DType type, const Dims& shape);

  [[nodiscard]] int64_t block_for(int node, const Reading& reading) const;
  bool shorten(llvm::ArrayRef<int> nodes);
  bool simplify(llvm::ArrayRef<int> missing, int64_t points, Unrolled& unrolled, bool is_last_resort = false);
  void store(llvm::ArrayRef<int> nodes);
  void note_stored(const Copy& copy);
  bool add_kernel(llvm::function_ref<void(NestBuilder&)> build, int64_t points, std::string_view reason,
                  int leader = -1, const Grid& grid = Grid(), Unrolled unrolled = Unrolled());
  bool add_folds(std::vector<Copy>& copies, llvm::ArrayRef<int> missing, const Unrolled& unrolled,
                 std::string_view reason);

  const Graph& graph_;
  Execution execution_;
  Placements& placements_;
  std::vector<Slot>& slots_;
  AddStep add_step_;
  Folding folding_;  ///< The partials so far.
};

}  // namespace tvjit
