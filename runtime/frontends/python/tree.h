#pragma once

#include <functional>
#include <vector>

#include "runtime/frontends/python/convert.h"

/// Arguments and results that are nested in tuples, named tuples, lists and dicts. All else is a leaf.
namespace tvjit::python {

struct Path;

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

/// Changes the leaves of a tree where they are, so that its lists and dicts stay the objects that they were.
/// A tuple is rebuilt. Subclasses of lists and dicts count.
class Editor {
 public:
  /// What stands for `tree`: itself, unless it is a leaf or a tuple that changes.
  nb::object edit(const nb::object& tree) { return visit(tree, nullptr); }

 protected:
  ~Editor() = default;

  /// What takes the place of `leaf`, or no object.
  virtual nb::object on_leaf(nb::handle leaf) = 0;
  /// Sees what a list or dict now has in place of each of its items.
  virtual void on_item(nb::handle /*container*/, nb::handle /*before*/, nb::handle /*now*/) {}

  /// Whether a list or dict is left as it is if more than the tree leads to it.
  bool spares_shared = false;

 private:
  nb::object visit(const nb::object& tree, const Path* outer);
};

/// Puts `change(item)` in the place of each item of a list or dict.
void replace_items(nb::handle container, const std::function<nb::object(const nb::object&)>& change);

/// The arrays in `out`, in order. A single one is the usual case.
std::vector<Tensor> outputs_in(nb::handle out, Terms terms);

}  // namespace tvjit::python
