// A function for each row of the table in "tvjit/op.h", and an operator for each row that has a symbol.
#include "tvjit/elementwise.h"

#include "runtime/python/bind.h"
#include "runtime/python/work.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;
using A = const Operand&;

/// What Python calls the methods behind its binary operators.
constexpr std::pair<std::string_view, std::string_view> kMethodStems[] = {
    {"+", "add"},  {"-", "sub"}, {"*", "mul"}, {"/", "truediv"}, {"//", "floordiv"}, {"%", "mod"},
    {"**", "pow"}, {"&", "and"}, {"|", "or"},  {"^", "xor"},     {"<<", "lshift"},   {">>", "rshift"},
    {"<", "lt"},   {"<=", "le"}, {">", "gt"},  {">=", "ge"},     {"==", "eq"},       {"!=", "ne"}};

/// Binds `method(self, other)`. Python tries the other operand if that is of a type unknown here.
template <class Method>
void bind_operator(TensorClass& tensor, const std::string& name, Method method) {
  const bool overrides_object = name == "__eq__" || name == "__ne__";
  const std::string signature = "def " + name +
                                "(self, other: " + (overrides_object ? "object" : "tvjit._types.ArrayLike") +
                                ", /) -> Tensor";
  tensor.def(
      name.c_str(),
      [method](nb::pointer_and_handle<Tensor> self, nb::handle other) {
        return is_array_like(other) ? method(self, to_operand(other)) : nb::borrow(Py_NotImplemented);
      },
      "other"_a.none(), nb::sig(signature.c_str()));
}

void bind_operators(TensorClass& tensor, const OpInfo& info) {
  using Self = nb::pointer_and_handle<Tensor>;
  const auto* row = std::ranges::find(kMethodStems, info.symbol, [](const auto& pair) { return pair.first; });
  const std::string stem = std::string(row->second) + "__";
  const Op op = info.op;
  bind_operator(tensor, "__" + stem, [op](Self x, Operand y) {
    return nb::cast(tvjit::apply(op, std::array{Operand(*x.p), std::move(y)}));
  });
  if (info.accepts == Accepts::Test) return;
  bind_operator(tensor, "__r" + stem, [op](Self x, Operand y) {
    return nb::cast(tvjit::apply(op, std::array{std::move(y), Operand(*x.p)}));
  });
  bind_operator(tensor, "__i" + stem, [op](Self x, A y) {
    run_on(x.p->device(), [&] { update(*x.p, op, y); });
    return nb::borrow(x.h);
  });
}

void bind_row(nb::module_& module, const OpInfo& info) {
  const std::string name(info.name), doc = "Elementwise, as `numpy." + name + "`.";
  const Op op = info.op;
  const auto record = [op](const auto&... operands) { return tvjit::apply(op, std::array{operands...}); };
  if (info.arity == 1)
    module.def(name.c_str(), [record](A x) { return record(x); }, "x"_a, doc.c_str());
  else if (info.arity == 2)
    module.def(name.c_str(), [record](A x, A y) { return record(x, y); }, "x"_a, "y"_a, doc.c_str());
  else
    module.def(
        name.c_str(), [record](A condition, A x, A y) { return record(condition, x, y); }, "condition"_a,
        "x"_a, "y"_a, doc.c_str());
}

}  // namespace

void bind_elementwise(nb::module_& module, TensorClass& tensor) {
  nb::list names;
  for (const OpInfo& info : kOps) {
    names.append(std::string(info.name).c_str());
    bind_row(module, info);
    if (info.arity == 2 && !info.symbol.empty()) bind_operators(tensor, info);
  }
  module.attr("_ELEMENTWISE") = names;
  tensor.def("__neg__", [](const Tensor& x) { return -x; })
      .def("__pos__", [](const Tensor& x) { return x.astype(x.dtype()); })
      .def("__invert__", [](const Tensor& x) { return ~x; })
      .def("__abs__", [](const Tensor& x) { return tvjit::abs(x); });
  module.def("_clip", clip);
}

}  // namespace tvjit::python
