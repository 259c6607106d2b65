#include "runtime/python/jit_call.h"

#include "runtime/python/numbers.h"
#include "runtime/python/tree.h"

namespace tvjit::python {
namespace {

/// Puts tensors in the place of the arrays among the arguments.
class Importer final : public Rebuilder {
 public:
  nb::object import(nb::handle value, bool is_static) {
    is_static_ = is_static;
    const nb::handle known = stand_ins.find(value);
    return known.is_valid() ? nb::borrow(known) : rebuild(value);
  }

  StandIns stand_ins;
  std::vector<Tensor> tensors;
  bool has_integers = false;

 private:
  nb::object on_leaf(nb::handle leaf) override {
    if (const Tensor* tensor = as_tensor(leaf)) {
      tensors.push_back(*tensor);
    } else if (is_array(leaf)) {
      if (const nb::handle known = stand_ins.find(leaf); known.is_valid()) return nb::borrow(known);
      nb::object imported = nb::cast(tensors.emplace_back(to_tensor(leaf)));
      stand_ins.add(leaf, imported);
      return imported;
    } else {
      has_integers |= !is_static_ && PyIndex_Check(leaf.ptr()) && !PyBool_Check(leaf.ptr());
    }
    return {};
  }
  void on_copy(nb::handle container, nb::handle copy) override { stand_ins.add(container, copy); }

  bool is_static_ = false;
};

/// `results` with each array replaced by what `change` gives for its tensor, if anything.
template <class Change>
nb::object map_tensors(nb::handle results, const Change& change) {
  return map_leaves(results, [&](nb::handle leaf) {
    if (!is_array(leaf)) return nb::object();
    const Tensor* own = as_tensor(leaf);
    const Tensor imported = own ? Tensor() : to_tensor(leaf);
    const Tensor& tensor = own ? *own : imported;
    const std::optional<Tensor> changed = change(tensor);
    const Tensor& result = changed ? *changed : tensor;
    if (result.rank() == 0) make_element(result);
    return own && !changed ? nb::object() : nb::cast(result);
  });
}

}  // namespace

nb::object JitCall::call_body(const std::pair<nb::object, nb::object>& given) const {
  PyObject* results =
      in_python([&] { return PyObject_Call(function.body.ptr(), given.first.ptr(), given.second.ptr()); });
  if (!results) throw nb::python_error();
  return nb::steal(results);
}

std::vector<Tensor> JitCall::arranged(nb::handle results) const {
  if (as_tensor(results) && is_array(out)) return {*as_tensor(results)};
  return to_tensors(interop("arrange", results, out));
}

nb::object run_body(const JitCall& call) {
  Importer importer;
  const auto given = call.changed_arguments(
      [&](nb::handle value, bool is_static) { return importer.import(value, is_static); });
  const std::vector<Tensor> outputs =
      call.out.is_valid() ? outputs_in(call.out, Terms::Shared) : std::vector<Tensor>();
  importer.tensors.insert(importer.tensors.end(), outputs.begin(), outputs.end());

  // Inside another function under `jit`, this one only adds to the graph.
  std::optional<Loan> loan;
  std::optional<VaryingStarts> varying;
  if (!Loan::is_open() || call.prepares) {
    loan.emplace(importer.tensors,
                 Loan::Options{call.function.device, call.prepares,
                               call.scratch.is_valid() ? to_tensor(call.scratch) : Tensor()});
    varying.emplace(importer.has_integers);
  }

  nb::object results;
  try {
    results = call.call_body(given);
  } catch (const nb::python_error&) {
    importer.stand_ins.write_back();
    throw;
  }
  importer.stand_ins.write_back();

  if (call.out.is_valid()) {
    std::vector<Tensor> values = call.arranged(std::exchange(results, nb::borrow(call.out)));
    Streams streams;
    for (const Tensor& output : outputs) streams.add(output.device());
    streams.run([&] { store_results(std::move(values), outputs); });
  } else {
    results = map_tensors(results, [&](const Tensor& value) {
      return loan ? loan->add_result(value) : value.astype(value.dtype());
    });
  }
  if (loan) loan->finish();
  return call.prepares ? nb::int_(loan->scratch_bytes()) : results;
}

}  // namespace tvjit::python
