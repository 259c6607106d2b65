// An operator for each row of the table in "tvjit/op.h" that has a symbol, and `@`.
#include "tvjit/elementwise.h"

#include "runtime/frontends/python/bind.h"
#include "runtime/frontends/python/numbers.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;
using A = ArrayLike;

/// What Python calls the methods behind its binary operators.
constexpr std::pair<std::string_view, std::string_view> kMethodStems[] = {
    {"+", "add"},  {"-", "sub"}, {"*", "mul"}, {"/", "truediv"}, {"//", "floordiv"}, {"%", "mod"},
    {"**", "pow"}, {"&", "and"}, {"|", "or"},  {"^", "xor"},     {"<<", "lshift"},   {">>", "rshift"},
    {"<", "lt"},   {"<=", "le"}, {">", "gt"},  {">=", "ge"},     {"==", "eq"},       {"!=", "ne"}};

/// The value of an exponent chooses the formula, and numbers with no tensor beside them would stay weak.
template <size_t N>
Tensor record(Op op, const std::array<nb::handle, N>& objects) {
  const bool takes_open = op != Op::Pow && std::ranges::any_of(objects, as_tensor);
  std::array<Operand, N> operands;
  for (size_t k = 0; k < N; ++k)
    operands[k] = takes_open ? to_open_operand(objects[k]) : to_operand(objects[k]);
  Tensor result = tvjit::apply(op, operands);
  return op == Op::Where ? result : as_element(std::move(result));
}

/// `x += y`.
nb::object update_in_place(nb::pointer_and_handle<Tensor> x, Op op, nb::handle other) {
  if (is_element(*x.p)) return to_python(record<2>(op, {x.h, other}));
  const Operand y = op == Op::Pow ? to_operand(other) : to_open_operand(other);
  // `x[i] += y` goes on to assign the result to `x[i]`, so that write is not lost.
  const bool is_assigned = stands_for_view(*x.p) && nb::cast<bool>(interop("result_goes_to_subscript"));
  const Tensor target = is_assigned ? x.p->astype(x.p->dtype()) : *x.p;
  run_on(target.device(), [&] { update(target, op, y); });
  return is_assigned ? nb::cast(target) : nb::borrow(x.h);
}

/// Whether Python should try the other operand: it is of a type unknown here, or a list for an integer
/// element to repeat, as NumPy's scalars do.
bool leaves_to(const Tensor& self, Op op, nb::handle other) {
  if (PyList_Check(other.ptr()) || PyTuple_Check(other.ptr()))
    return op == Op::Multiply && is_element(self) && is_integer(self.dtype());
  return !is_array_like(other) && !as_open_number(other);
}

/// Binds `method(self, other)`.
template <class Method>
void bind_operator(TensorClass& tensor, const std::string& name, Op op, Method method) {
  const bool overrides_object = name == "__eq__" || name == "__ne__";
  const std::string signature = "def " + name +
                                "(self, other: " + (overrides_object ? "object" : "tvjit._types.ArrayLike") +
                                ", /) -> Tensor";
  tensor.def(
      name.c_str(),
      [op, method](nb::pointer_and_handle<Tensor> self, nb::handle other) {
        return leaves_to(*self.p, op, other) ? nb::borrow(Py_NotImplemented) : method(self, op, other);
      },
      "other"_a.none(), nb::sig(signature.c_str()));
}

void bind_operators(TensorClass& tensor, const OpInfo& info) {
  using Self = nb::pointer_and_handle<Tensor>;
  const auto* row = std::ranges::find(kMethodStems, info.symbol, [](const auto& pair) { return pair.first; });
  const std::string stem = std::string(row->second) + "__";
  bind_operator(tensor, "__" + stem, info.op,
                [](Self x, Op op, nb::handle y) { return to_python(record<2>(op, {x.h, y})); });
  if (info.accepts == Accepts::Test) return;
  bind_operator(tensor, "__r" + stem, info.op,
                [](Self x, Op op, nb::handle y) { return to_python(record<2>(op, {y, x.h})); });
  bind_operator(tensor, "__i" + stem, info.op, update_in_place);
}

nb::object multiply_matrices(nb::handle a, nb::handle b) {
  if (!is_array_like(a) || !is_array_like(b)) return nb::borrow(Py_NotImplemented);
  const auto [left, right] = in_python([&] { return std::pair(to_tensor(a), to_tensor(b)); });
  return to_python(as_element(left.matmul(right)));
}

/// `x @= y`.
nb::object multiply_matrices_in_place(nb::pointer_and_handle<Tensor> x, const TensorLike& y) {
  const Tensor product = x.p->matmul(y);
  if (product.shape() != x.p->shape() || product.dtype() != x.p->dtype())
    throw ValueError("matmul in place gives " + to_string(product) + ", which does not fit " +
                     to_string(*x.p));
  run_on(product.device(), [&] { x.p->assign(product); });
  return nb::borrow(x.h);
}

void bind_matrix_product(TensorClass& tensor) {
  tensor
      .def("__matmul__", multiply_matrices, "other"_a.none(),
           nb::sig("def __matmul__(self, other: tvjit._types.ArrayLike, /) -> Tensor"))
      .def(
          "__rmatmul__", [](nb::handle x, nb::handle y) { return multiply_matrices(y, x); }, "other"_a.none(),
          nb::sig("def __rmatmul__(self, other: tvjit._types.ArrayLike, /) -> Tensor"))
      .def("__imatmul__", multiply_matrices_in_place,
           nb::sig("def __imatmul__(self, other: tvjit._types.ArrayLike, /) -> Tensor"));
}

}  // namespace

Tensor record_elementwise(Op op, std::span<const nb::handle> objects) {
  if (objects.size() == 1) return record<1>(op, {objects[0]});
  if (objects.size() == 2) return record<2>(op, {objects[0], objects[1]});
  return record<3>(op, {objects[0], objects[1], objects[2]});
}

void bind_elementwise(nb::module_& module, TensorClass& tensor) {
  nb::list names;
  for (const OpInfo& info : kOps) {
    names.append(std::string(info.name).c_str());
    if (info.arity == 2 && !info.symbol.empty()) bind_operators(tensor, info);
  }
  module.attr("_ELEMENTWISE") = names;
  bind_matrix_product(tensor);
  tensor.def("__neg__", [](const Tensor& x) { return as_element(-x); })
      .def("__pos__", [](const Tensor& x) { return as_element(x.astype(x.dtype())); })
      .def("__invert__", [](const Tensor& x) { return as_element(~x); })
      .def("__abs__", [](const Tensor& x) { return as_element(tvjit::abs(x)); })
      .def(
          "__divmod__",
          [](nb::handle x, A y) {
            return nb::make_tuple(record<2>(Op::FloorDivide, {x, y}), record<2>(Op::Remainder, {x, y}));
          },
          nb::sig("def __divmod__(self, other: tvjit._types.ArrayLike, /) -> tuple[Tensor, Tensor]"))
      .def(
          "__rdivmod__",
          [](nb::handle x, A y) {
            return nb::make_tuple(record<2>(Op::FloorDivide, {y, x}), record<2>(Op::Remainder, {y, x}));
          },
          nb::sig("def __rdivmod__(self, other: tvjit._types.ArrayLike, /) -> tuple[Tensor, Tensor]"));
}

}  // namespace tvjit::python
