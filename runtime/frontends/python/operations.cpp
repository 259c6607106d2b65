// A method, a property or a function for each entry of the registry.
#include <nanobind/stl/string.h>

#include "runtime/frontends/python/bind.h"
#include "runtime/frontends/python/numbers.h"
#include "tvjit/registry.h"

namespace tvjit::python {
namespace {

using namespace registry;
using Takes = Parameter::Takes;

/// Every entry is bound with this many parameters, so that one piece of code serves all. Those that a call
/// leaves out are NotImplemented.
constexpr size_t kSlots = 6;
using Slots = std::array<nb::handle, kSlots>;

/// `_functions.py` gives these NumPy's parameters, so here their names start with an underscore.
constexpr std::string_view kWrapped[] = {"arange", "clip", "full"};

std::string annotation_of(Kind kind) {
  switch (kind) {
    case Kind::Tensor:
    case Kind::Index:
    case Kind::Constant:
    case Kind::Operand:
    case Kind::Values:
    case Kind::Rows: return "tvjit._types.ArrayLike";
    case Kind::Tensors: return "collections.abc.Iterable[tvjit._types.ArrayLike]";
    case Kind::Number: return "float";
    case Kind::Numbers: return "collections.abc.Iterable[float]";
    case Kind::Integer:
    case Kind::Axis:
    case Kind::Sizes: return "typing.SupportsIndex";
    case Kind::Integers:
    case Kind::Counts: return "tvjit._types.Ints";
    case Kind::Flag: return "bool";
    case Kind::Type: return "tvjit._types.DTypeLike";
    case Kind::Text:
    case Kind::Mode: return "str";
  }
  __builtin_unreachable();
}

/// For the docstring and the stub.
std::string signature_of(const Entry& entry, const std::string& name) {
  std::string listed = entry.form == Form::Function ? "" : ", self";
  for (const Parameter& parameter : std::span(entry.parameters).subspan(listed.empty() ? 0 : 1)) {
    const int stars = &parameter == &entry.parameters.back() ? static_cast<int>(parameter.takes) : 0;
    listed += ", " + std::string(stars, '*') + parameter.name + ": " +
              annotation_of(stars > 0 && parameter.kind == Kind::Tensors ? Kind::Tensor : parameter.kind);
    if (parameter.may_be_none) listed += " | None";
    if (!parameter.fallback_text.empty())
      listed +=
          " = " + (parameter.kind == Kind::Type && !parameter.may_be_none ? "..." : parameter.fallback_text);
  }
  constexpr const char* kResults[] = {"None", "Tensor", "tuple[Tensor, ...]"};
  return "def " + name + "(" + listed.substr(2) + ") -> " + kResults[static_cast<int>(entry.gives)];
}

bool is_sequence(nb::handle object) {
  if (PyLong_Check(object.ptr())) return false;
  if (PyObject_Length(object.ptr()) >= 0) return true;
  PyErr_Clear();
  return false;
}

template <class Convert>
auto each(nb::handle items, const Convert& convert) {
  std::vector<decltype(convert(items))> converted;
  for (const nb::handle item : items) converted.push_back(convert(item));
  return converted;
}

[[noreturn]] void refuse(const Entry& entry, const Parameter& parameter, const char* problem) {
  entry.refuse("`" + parameter.name + "` " + problem);
}

inline void check_given(const Entry& entry, const Parameter& parameter, nb::handle given) {
  if (given.is(Py_NotImplemented) && parameter.fallback_text.empty()) refuse(entry, parameter, "is missing");
  if (given.is_none() && !parameter.may_be_none) refuse(entry, parameter, "cannot be None");
}

/// `first` is the first argument, once that has been converted.
Argument convert(const Entry& entry, const Parameter& parameter, nb::handle given, const Argument* first) {
  if (given.is(Py_NotImplemented)) return parameter.fallback;
  if (given.is_none()) return None{};
  switch (parameter.kind) {
    case Kind::Tensor: return to_tensor(given);
    case Kind::Index: return Index{to_indices(given, tensor_in(*first))};
    case Kind::Constant:
      return Constant{nb::cast<Tensor>(interop("constant", to_python(std::get<DType>(*first)), given))};
    case Kind::Operand: return to_operand(given);
    case Kind::Values: return Values{to_values(given, tensor_in(*first))};
    case Kind::Tensors: return to_tensors(given);
    case Kind::Number: return to_scalar(given);
    case Kind::Numbers: return each(given, to_scalar);
    case Kind::Integer: return to_integer(given);
    case Kind::Axis: return to_axis(given);
    case Kind::Integers:
      return parameter.takes == Takes::Rest ? to_dims(nb::borrow<nb::args>(given)) : to_dims(given);
    case Kind::Counts: return is_sequence(given) ? Counts(to_dims(given)) : Counts(to_integer(given));
    case Kind::Rows:
      if (is_sequence(given) && (nb::len(given) == 0 || is_sequence(given[0])))
        return each(given, [](nb::handle row) { return to_dims(row); });
      return std::vector{to_dims(given)};
    case Kind::Sizes: {
      Sizes sizes;
      for (const auto [name, size] : nb::borrow<nb::dict>(given))
        sizes.emplace_back(to_text(name), to_integer(size));
      return sizes;
    }
    case Kind::Flag:
      // NumPy's reductions have their `dtype` in the place of `keepdims`, and a type is true.
      if (!PyIndex_Check(given.ptr()) && !is_numpy_scalar(given))
        refuse(entry, parameter, "takes True or False");
      return static_cast<bool>(nb::bool_(given));
    case Kind::Type: return to_dtype(given);
    case Kind::Text: return to_text(given);
    case Kind::Mode: return mode_named(entry.name, to_text(given), parameter.modes);
  }
  __builtin_unreachable();
}

/// What Python does with a result, where NumPy's habits ask for more than the other interfaces do. Null for
/// most.
using Finish = void (*)(const Argument& first, Tensor& result);

Finish finish_for(const Entry& entry) {
  if (entry.name == "flatten") return [](const Argument&, Tensor& flat) { flat = flat.astype(flat.dtype()); };
  if (entry.name == "astype")
    return [](const Argument& x, Tensor& cast) { cast = like(tensor_in(x), std::move(cast)); };
  if (entry.name == "put_add")
    return [](const Argument&, Tensor&) {
      if (nb::cast<bool>(interop("result_is_dropped")))
        throw TypeError(
            "put_add gives a copy, which is dropped here; to write into x, use x.put_add_in_place");
    };
  if (!entry.gives_elements) return nullptr;
  return [](const Argument&, Tensor& result) {
    if (result.rank() == 0) result = as_element(is_view(result) ? result.astype(result.dtype()) : result);
  };
}

/// Converts the arguments of an entry with the parameters `K...`, and runs it.
template <size_t... K>
nb::object run(const Entry& entry, Finish finish, const Slots& given) {
  constexpr size_t kCount = sizeof...(K);
  (check_given(entry, entry.parameters[K], given[K]), ...);
  if constexpr (kCount < kSlots)
    if (given[kCount] && !given[kCount].is(Py_NotImplemented)) entry.refuse("there are too many arguments");
  if (entry.op) return to_python(record_elementwise(*entry.op, std::span(given).first(kCount)));

  const Tensor* self = entry.parameters[0].kind == Kind::Tensor ? as_tensor(given[0]) : nullptr;
  Argument arguments[kCount] = {K == 0 && self ? Argument(self) : in_python([&] {
    return convert(entry, entry.parameters[K], given[K], K == 0 ? nullptr : arguments);
  })...};
  if (entry.gives == Gives::Nothing) {
    run_on(tensor_in(arguments[0]).device(), [&] { entry.run(arguments); });
    return nb::none();
  }
  Results results = entry.run(arguments);
  if (auto* result = std::get_if<Tensor>(&results)) {
    if (finish) finish(arguments[0], *result);
    return to_python(std::move(*result));
  }
  auto& several = std::get<std::vector<Tensor>>(results);
  if (finish)
    for (Tensor& result : several) finish(arguments[0], result);
  return to_python(std::move(several));
}

struct Caller {
  nb::object operator()(const Slots& given) const { return run(*entry, finish, given); }

  const Entry* entry;
  Finish finish;
  nb::object (*run)(const Entry& entry, Finish finish, const Slots& given);
};

Caller caller_of(const Entry& entry) {
  constexpr std::array kByCount{run<0>,          run<0, 1>,          run<0, 1, 2>,
                                run<0, 1, 2, 3>, run<0, 1, 2, 3, 4>, run<0, 1, 2, 3, 4, 5>};
  static_assert(kByCount.size() == kSlots);
  return {&entry, finish_for(entry), kByCount.at(entry.parameters.size() - 1)};
}

/// For an entry whose last parameter is `*name` or `**name`.
nb::object call_gathering(const Caller& call, const nb::args& plain, const nb::kwargs& named) {
  const size_t fixed = call.entry->parameters.size() - 1;
  const bool takes_rest = call.entry->parameters.back().takes == Takes::Rest;
  if (plain.size() < fixed || (takes_rest ? !named.empty() : plain.size() > fixed))
    call.entry->refuse("the arguments do not match");
  Slots given;
  for (size_t k = 0; k < fixed; ++k) given[k] = plain[k];
  const nb::object last =
      takes_rest ? nb::steal(PyTuple_GetSlice(plain.ptr(), fixed, plain.size())) : nb::borrow(named);
  given[fixed] = last;
  return call(given);
}

void bind_entry(nb::module_& module, TensorClass& tensor, const Entry& entry) {
  if (entry.parameters.size() > kSlots) throw InternalError(entry.name + " has more parameters than kSlots");
  const std::string name = (std::ranges::count(kWrapped, entry.name) > 0 ? "_" : "") + entry.name;
  const std::string signature = signature_of(entry, name);
  const Caller call = caller_of(entry);
  const bool is_method = entry.form == Form::Method;
  const auto define = [&](auto& scope, auto function, const auto&... slots) {
    scope.def(name.c_str(), function, slots..., nb::sig(signature.c_str()), entry.doc.c_str());
  };
  const auto slot = [&](size_t k) {
    return nb::arg(k < entry.parameters.size() ? entry.parameters[k].name.c_str() : nullptr).none() =
               nb::handle(Py_NotImplemented);
  };
  using H = nb::handle;
  const auto fixed = [call](H a, H b, H c, H d, H e, H f) { return call({a, b, c, d, e, f}); };
  const auto gathering = [call](const nb::args& plain, const nb::kwargs& named) {
    return call_gathering(call, plain, named);
  };
  const Takes last = entry.parameters.back().takes;
  if (entry.form == Form::Property)
    tensor.def_prop_ro(
        name.c_str(), [call](H x) { return call({x}); }, nb::sig(signature.c_str()), entry.doc.c_str());
  else if (is_method && last == Takes::One)
    define(tensor, fixed, slot(1), slot(2), slot(3), slot(4), slot(5));
  else if (last == Takes::One)
    define(module, fixed, slot(0), slot(1), slot(2), slot(3), slot(4), slot(5));
  else if (is_method && last == Takes::Rest && entry.parameters.size() == 2)
    define(tensor, [call](H x, const nb::args& rest) { return call({x, rest}); });
  else if (is_method)
    define(tensor, gathering);
  else
    define(module, gathering);
}

}  // namespace

void bind_operations(nb::module_& module, TensorClass& tensor) {
  using namespace nb::literals;
  nb::list listed;
  for (const Entry& entry : entries()) {
    // A method that has been bound by hand stays.
    if (entry.form == Form::Function || !nb::hasattr(tensor, entry.name.c_str()))
      bind_entry(module, tensor, entry);
    listed.append(nb::make_tuple(std::string(entry.group), entry.usage, entry.doc));
  }
  module.attr("_ENTRIES") = listed;
  module
      .def("_constant", [](DType dtype, const Dims& shape,
                           nb::handle numbers) { return constant(dtype, shape, each(numbers, to_scalar)); })
      .def("_empty",
           [](DType dtype, const Dims& shape, Device device) {
             return run_on(device, [&] { return Tensor::empty(dtype, shape, device); });
           })
      .def("input", Tensor::input, "dtype"_a, "shape"_a, "device"_a = "cpu",
           "A shape and a type with no data, to `dump` or `prepare` with.");
}

}  // namespace tvjit::python
