#pragma once

#include <vector>

#include "runtime/python/convert.h"

/// Arguments and results that are nested in tuples, named tuples, lists and dicts. All else is a leaf.
namespace tvjit::python {

/// Rebuilds a tree around other leaves, and leaves the original as it is.
class Rebuilder {
 public:
  /// What stands for `tree`: itself, unless a leaf in it changes or `copies_all` is set.
  nb::object rebuild(nb::handle tree) { return visit(tree, nullptr); }

 protected:
  explicit Rebuilder(bool copies_all = false) : copies_all_(copies_all) {}
  ~Rebuilder() = default;

  /// What takes the place of `leaf`, or no object.
  virtual nb::object on_leaf(nb::handle leaf) = 0;
  /// Sees each container before its items.
  virtual void on_enter(nb::handle /*container*/) {}
  /// Sees each container that has been rebuilt.
  virtual void on_copy(nb::handle /*container*/, nb::handle /*copy*/) {}

 private:
  struct Path;
  nb::object visit(nb::handle tree, const Path* outer);

  bool copies_all_;
};

/// `tree` with `change(leaf)` for each leaf where that is an object.
template <class Change>
nb::object map_leaves(nb::handle tree, const Change& change, bool copies_all = false) {
  struct Mapper final : Rebuilder {
    Mapper(const Change& change, bool copies_all) : Rebuilder(copies_all), change(change) {}
    nb::object on_leaf(nb::handle leaf) override { return change(leaf); }
    const Change& change;
  };
  return Mapper(change, copies_all).rebuild(tree);
}

/// The copies of containers that a function is given in place of its caller's.
class StandIns {
 public:
  /// `copy` is an array's tensor, or a rebuilt container.
  void add(nb::handle original, nb::handle copy);
  /// What already stands for `original`, or null.
  [[nodiscard]] nb::handle find(nb::handle original) const;
  [[nodiscard]] bool have_changed() const;
  /// Makes in the caller's lists and dicts the changes that have been made in the copies.
  void write_back() const;

 private:
  struct Entry {
    [[nodiscard]] bool has_changed() const;

    nb::object original, copy;
    nb::object items;  ///< Those that a list or dict was given, with a dict's keys.
  };

  std::vector<Entry> entries_;
};

/// The arrays in `out`, in order. A single one is the usual case.
std::vector<Tensor> outputs_in(nb::handle out, Terms terms);

}  // namespace tvjit::python
