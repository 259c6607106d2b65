#include "runtime/frontends/python/jit_call.h"

#include "runtime/frontends/python/lending.h"
#include "runtime/frontends/python/numbers.h"

namespace tvjit::python {
namespace {

/// Makes fresh tensors of the arrays that a function returns. A container that it has not made is its
/// caller's.
class Results final : public Editor {
 public:
  explicit Results(Loan* loan) : loan_(loan) { spares_shared = true; }

 private:
  nb::object on_leaf(nb::handle leaf) override {
    if (!is_array(leaf)) return {};
    const Tensor* own = as_tensor(leaf);
    const Tensor imported = own ? Tensor() : to_tensor(leaf);
    const Tensor& value = own ? *own : imported;
    if (std::optional<Tensor> copy = loan_ ? loan_->add_result(value) : value.astype(value.dtype()))
      return nb::cast(as_element(std::move(*copy)));
    return own ? nb::object() : nb::cast(imported);
  }

  Loan* loan_;
};

Loan::Options options_for(const JitCall& call) {
  Loan::Options options{call.function.device, call.prepares};
  if (call.scratch.is_valid()) options.scratch = to_tensor(call.scratch);
  if (const nb::handle ask = call.function.may_overwrite; !ask.is_none())
    options.may_overwrite = [ask](uintptr_t begin, uintptr_t end) {
      const WithGil gil;
      return nb::cast<bool>(in_python([&] { return ask(begin, end); }));
    };
  return options;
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
  Lending lending(/*makes_up_inputs=*/call.prepares);
  const auto given = call.changed_arguments(
      [&](nb::handle value, bool is_static) { return lending.lend(value, is_static); });
  const std::vector<Tensor> outputs =
      call.out.is_valid() ? outputs_in(lending.lend(call.out, true), Terms::Shared) : std::vector<Tensor>();

  // Inside another function under `jit`, this one only adds to the graph.
  std::optional<Loan> loan;
  std::optional<VaryingStarts> varying;
  if (!Loan::is_open() || call.prepares) {
    using Which = VaryingStarts::Which;
    loan.emplace(lending.tensors, options_for(call));
    varying.emplace(lending.has_integers            ? Which::All
                    : call.function.computes_starts ? Which::OfSlices
                                                    : Which::None);
  }

  nb::object results = call.call_body(given);
  if (call.out.is_valid()) {
    std::vector<Tensor> values = call.arranged(std::exchange(results, nb::borrow(call.out)));
    Streams streams;
    for (const Tensor& output : outputs) streams.add(output.device());
    streams.run([&] { store_results(std::move(values), outputs); });
  } else {
    results = Results(loan ? &*loan : nullptr).edit(results);
  }
  if (loan) loan->finish();
  return call.prepares ? nb::int_(loan->scratch_bytes()) : results;
}

}  // namespace tvjit::python
