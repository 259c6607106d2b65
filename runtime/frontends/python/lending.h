#pragma once

#include <unordered_map>
#include <vector>

#include "runtime/frontends/python/tree.h"

namespace tvjit::python {

/// Has tensors stand in for the arrays among a function's arguments, for as long as it lives. The caller's
/// own lists and dicts hold them meanwhile, since the function may change, keep or return those.
class Lending final : private Editor {
 public:
  /// With `makes_up_inputs`, a `tvjit.input` is given elements, which are 0.
  explicit Lending(bool makes_up_inputs) : makes_up_inputs_(makes_up_inputs) {}
  Lending(const Lending&) = delete;
  Lending& operator=(const Lending&) = delete;
  ~Lending();

  /// What the function gets for an argument.
  nb::object lend(nb::handle argument, bool is_static);

  std::vector<Tensor> tensors;  ///< All among the arguments.
  bool has_integers = false;    ///< Whether any that is not static has one, or a slice.

 private:
  nb::object on_leaf(nb::handle leaf) override;
  void on_item(nb::handle container, nb::handle before, nb::handle now) override;

  bool makes_up_inputs_, is_static_ = false;
  /// An array that is given twice is one tensor. The first few are quicker to find in a list.
  std::vector<std::pair<nb::object, nb::object>> imports_;
  std::unordered_map<PyObject*, size_t> later_imports_;
  std::vector<PyObject*> stand_ins_;  ///< Those in containers, once for each use.
};

}  // namespace tvjit::python
