#pragma once

#include <optional>
#include <vector>

#include "runtime/frontends/python/convert.h"

/// The two ways in which a function under `jit` is called: by running its body, or from a recording of that.
namespace tvjit::python {

/// What stays the same for one function. Its Python object holds the handles.
struct Jitted {
  nb::handle body;
  nb::handle statics;  ///< The set of the positions and names of the static arguments.
  Device device;
  /// None, or says whether the running body has a statement that writes between two addresses.
  nb::handle may_overwrite;
  /// Whether the body has state, and a subscript that is no constant.
  bool computes_starts = false;
};

/// One call, or one `prepare`.
struct JitCall {
  /// Calls `visit(value, is_static)` for each argument.
  template <class Visit>
  void for_each_argument(const Visit& visit) const {
    const bool has_statics = PySet_Size(function.statics.ptr()) > 0;
    const auto is_static = [&](nb::handle key) {
      return PySet_Contains(function.statics.ptr(), key.ptr()) == 1;
    };
    int position = 0;
    for (const nb::handle value : arguments) visit(value, has_statics && is_static(nb::int_(position++)));
    if (!keywords.empty())
      for (const auto [name, value] : keywords) visit(value, has_statics && is_static(name));
  }

  /// The arguments by position and by name, with `change(value, is_static)` in place of each.
  template <class Change>
  [[nodiscard]] std::pair<nb::object, nb::object> changed_arguments(const Change& change) const {
    nb::object by_position = nb::steal(PyTuple_New(static_cast<Py_ssize_t>(arguments.size())));
    nb::object by_name = keywords.empty() ? nb::object() : nb::dict();
    size_t position = 0;
    auto keyword = keywords.begin();
    for_each_argument([&](nb::handle value, bool is_static) {
      nb::object changed = change(value, is_static);
      if (position < arguments.size())
        NB_TUPLE_SET_ITEM(by_position.ptr(), position++, changed.release().ptr());
      else
        by_name[(*keyword).first] = changed, ++keyword;
    });
    return {std::move(by_position), std::move(by_name)};
  }

  [[nodiscard]] nb::object call_body(const std::pair<nb::object, nb::object>& given) const;
  /// The arrays and numbers in `results`, in the order of those in `out`.
  [[nodiscard]] std::vector<Tensor> arranged(nb::handle results) const;

  const Jitted& function;
  const nb::tuple& arguments;
  const nb::dict& keywords;
  nb::handle out, scratch;  ///< Null where none is given.
  bool prepares = false;    ///< The result is then the bytes of scratch.
};

/// Runs the body, with the arrays lent to it as tensors, and evaluates what it leaves.
nb::object run_body(const JitCall& call);

/// Recordings of a body that depends on nothing but its arguments, and changes nothing but its arrays.
class Recordings {
 public:
  Recordings();
  Recordings(const Recordings&) = delete;
  Recordings& operator=(const Recordings&) = delete;
  ~Recordings();

  /// Serves the call from a recording where that gives what the body would, and else by `run_body`.
  nb::object run(const JitCall& call);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tvjit::python
