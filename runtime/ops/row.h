#pragma once

#include <functional>

#include "tvjit/registry.h"

/// How a C++ function becomes entries of the registry. Its parameters' types give their kinds.
namespace tvjit::registry {

/// The names of an enumeration that a parameter may have as its type.
constexpr std::span<const std::string_view> modes_of(PadMode /*tag*/) { return kPadModes; }
constexpr std::span<const std::string_view> modes_of(TakeMode /*tag*/) { return kTakeModes; }
constexpr std::span<const std::string_view> modes_of(PutMode /*tag*/) { return kPutModes; }

/// Describes a parameter of the type T, and takes a T out of its argument.
template <class T>
struct Typed {
  static Parameter parameter() { return {.kind = static_cast<Kind>(Argument(T{}).index())}; }
  static T&& from(Argument& argument) { return std::get<T>(std::move(argument)); }
};

template <>
struct Typed<Tensor> {
  static Parameter parameter() { return {.kind = Kind::Tensor}; }
  static const Tensor& from(Argument& argument) { return tensor_in(argument); }
};

template <class T>
  requires requires(T tag) { modes_of(tag); }
struct Typed<T> {
  static Parameter parameter() { return {.kind = Kind::Mode, .modes = modes_of(T{})}; }
  static T from(Argument& argument) { return static_cast<T>(std::get<Mode>(argument).position); }
};

template <class T>
struct Typed<std::optional<T>> {
  static Parameter parameter() {
    Parameter parameter = Typed<T>::parameter();
    parameter.may_be_none = true;
    return parameter;
  }
  static std::optional<T> from(Argument& argument) {
    if (std::holds_alternative<None>(argument)) return std::nullopt;
    return Typed<T>::from(argument);
  }
};

template <>
struct Typed<ReducedAxes> {
  static Parameter parameter() { return Typed<std::optional<Dims>>::parameter(); }
  static ReducedAxes from(Argument& argument) {
    return std::holds_alternative<None>(argument) ? ReducedAxes() : ReducedAxes(Typed<Dims>::from(argument));
  }
};

/// An entry with no names yet, made from a function, a member of Tensor, or a lambda with no captures.
struct Definition : Entry {
  Definition() = default;
  template <class Result, class... Types>
  Definition(Result (*function)(Types...)) {
    wrap<Result, std::decay_t<Types>...>(function);
  }
  template <class Result, class... Types>
  Definition(Result (Tensor::*member)(Types...) const) {
    wrap<Result, Tensor, std::decay_t<Types>...>(member);
  }
  template <class Lambda>
    requires requires(Lambda lambda) { +lambda; }
  Definition(Lambda lambda) : Definition(+lambda) {}

 private:
  template <class Result, class... Types>
  void wrap(auto function) {
    (parameters.push_back(Typed<Types>::parameter()), ...);
    gives = std::is_void_v<Result>         ? Gives::Nothing
            : std::same_as<Result, Tensor> ? Gives::Tensor
                                           : Gives::Tensors;
    const auto call = [function]<size_t... K>(std::span<Argument> arguments, std::index_sequence<K...>) {
      return std::invoke(function, Typed<Types>::from(arguments[K])...);
    };
    run = [call](std::span<Argument> arguments) -> Results {
      if constexpr (std::is_void_v<Result>)
        return call(arguments, std::index_sequence_for<Types...>()), None{};
      else
        return call(arguments, std::index_sequence_for<Types...>());
    };
  }
};

/// One operation.
struct Row {
  /// As "x.permute(*axes) | permute_dims(x, axes)": each is a method, a property such as "x.T", or a
  /// function. A name alone is a function with the parameters of the first.
  std::string spellings;
  Definition definition;
  std::string doc;
  std::string_view advice = {};
};

struct Group {
  std::string_view title;
  std::vector<Row> rows;
  bool gives_elements = false;
};

/// All the operations. See table.cpp.
std::vector<Group> table();

/// Gives `entry` the name, form and parameters of one spelling. Those that it has keep their kinds.
Entry spelled(std::string_view spelling, Entry entry = {});

}  // namespace tvjit::registry
