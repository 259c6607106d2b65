// A function under `jit`: whether its body has to run.
#include "runtime/frontends/python/bind.h"
#include "runtime/frontends/python/jit_call.h"
#include "tvjit/binding.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;

/// A body whose globals keep changing is no longer examined.
constexpr int kMostExaminations = 8;

/// Something that must still be so for the body to be skipped: an item of a dict, or an attribute, is
/// `value`.
struct Guard {
  [[nodiscard]] bool holds() const {
    if (PyDict_CheckExact(holder.ptr())) return PyDict_GetItem(holder.ptr(), name.ptr()) == value.ptr();
    return nb::getattr(holder, name, nb::handle()).is(value);
  }

  nb::handle holder, name;
  nb::handle value;  ///< Null for an item that must be missing.
};

/// Its Python subclass holds all objects, so that the garbage collector sees every cycle. That has
/// `_examine()`, which gives the guards, or None if the body must always run.
class Jit {
 public:
  Jit(nb::handle body, nb::handle statics, Device device, nb::handle may_overwrite, bool takes_out,
      bool takes_scratch)
      : function_{body, statics, device, may_overwrite},
        takes_out_(takes_out),
        takes_scratch_(takes_scratch) {}

  nb::object call(nb::handle self, const nb::tuple& arguments, const nb::dict& keywords, bool prepares) {
    static const nb::handle out_name = PyUnicode_InternFromString("out"),
                            scratch_name = PyUnicode_InternFromString("scratch");
    const auto take = [&](bool takes, nb::handle name) {
      if (!takes || keywords.empty() || !keywords.contains(name)) return nb::object();
      nb::object value = keywords[name];
      nb::del(keywords[name]);
      return value.is_none() ? nb::object() : value;
    };
    const nb::object out = take(takes_out_, out_name), scratch = take(takes_scratch_, scratch_name);
    const JitCall call{function_, arguments, keywords, out, scratch, prepares};
    if (Loan::is_open() || (scratch.is_valid() && !out.is_valid())) return run_body(call);
    if (!std::ranges::all_of(guards_, &Guard::holds) || examinations_ == 0) examine(self);
    const std::shared_ptr<Recordings> recordings = recordings_;
    return recordings ? recordings->run(call) : run_body(call);
  }

  /// Whether the body itself would become a method.
  [[nodiscard]] bool binds() const { return PyType_GetSlot(Py_TYPE(function_.body.ptr()), Py_tp_descr_get); }

 private:
  void examine(nb::handle self) {
    guards_.clear();
    recordings_.reset();
    const nb::object found =
        ++examinations_ > kMostExaminations ? nb::none() : in_python([&] { return self.attr("_examine")(); });
    // Another thread may have been here meanwhile.
    guards_.clear();
    recordings_.reset();
    self.attr("_guards") = found;
    function_.computes_starts = found.is_none() && nb::cast<bool>(self.attr("_computes_starts"));
    if (found.is_none()) return;
    for (const nb::handle guard : found) {
      const auto part = [&](int k) { return nb::handle(NB_TUPLE_GET_ITEM(guard.ptr(), k)); };
      guards_.push_back({part(0), part(1), nb::len(guard) > 2 ? part(2) : nb::handle()});
    }
    recordings_ = std::make_shared<Recordings>();
  }

  Jitted function_;
  bool takes_out_, takes_scratch_;
  int examinations_ = 0;
  std::vector<Guard> guards_;
  std::shared_ptr<Recordings> recordings_;
};

/// Sets the Python error that a bound function would for `thrown`.
PyObject* raise_in_python(const std::exception_ptr& thrown) {
  return PyObject_CallNoArgs(nb::cpp_function([&thrown] { std::rethrow_exception(thrown); }).ptr());
}

/// Python's slots for a call and for binding a method. Going by way of `__call__` and `__get__` would take as
/// long as a recorded call does.
PyObject* call_slot(PyObject* self, PyObject* arguments, PyObject* keywords) {
  try {
    if (!nb::inst_ready(self)) throw TypeError("this function under jit has not been initialised");
    // `out` is taken out of the keywords, and the caller's dict is its own.
    static const nb::handle none = nb::dict().release();
    const auto own = keywords ? nb::steal<nb::dict>(PyDict_Copy(keywords)) : nb::borrow<nb::dict>(none);
    return nb::inst_ptr<Jit>(self)->call(self, nb::borrow<nb::tuple>(arguments), own, false).release().ptr();
  } catch (...) {
    return raise_in_python(std::current_exception());
  }
}

nb::handle method_type;

PyObject* bind_slot(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  if (!instance || instance == Py_None || !nb::inst_ready(self) || !nb::inst_ptr<Jit>(self)->binds())
    return Py_NewRef(self);
  return PyObject_CallFunctionObjArgs(method_type.ptr(), self, instance, nullptr);
}

void bind_open_number(nb::module_& module) {
  nb::class_<OpenNumber> number(module, "_OpenNumber", nb::is_final());
  const auto refuse = [](nb::handle, const nb::args&) {
    throw TypeError("this number's value is not known yet");
  };
  for (const char* name : {"__bool__", "__eq__", "__ne__", "__hash__", "__repr__"})
    number.attr(name) = nb::cpp_function(refuse, nb::is_method());
  // `isinstance` asks for `__class__`, and would take its absence for an answer.
  number.attr("__getattribute__") = nb::cpp_function(
      [refuse](nb::handle self, const nb::str& name) {
        if (name.equal(nb::str("__class__"))) refuse(self, {});
        throw nb::attribute_error(name.c_str());
      },
      nb::is_method());
}

}  // namespace

void bind_jit(nb::module_& module) {
  using Self = nb::pointer_and_handle<Jit>;
  bind_open_number(module);
  static const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot)},
                                      {Py_tp_descr_get, reinterpret_cast<void*>(bind_slot)},
                                      {}};
  module.def("_set_method_type", [](nb::handle type) { method_type = type.inc_ref(); });
  nb::class_<Jit>(module, "_Jit", nb::type_slots(slots))
      .def(nb::init<nb::handle, nb::handle, Device, nb::handle, bool, bool>(), "body"_a, "statics"_a,
           "device"_a, "may_overwrite"_a.none(), "takes_out"_a, "takes_scratch"_a)
      .def(
          "_prepare",
          [](Self self, const nb::args& arguments, const nb::kwargs& keywords) {
            return self.p->call(self.h, arguments, keywords, /*prepares=*/true);
          },
          nb::sig("def _prepare(self, /, *args: typing.Any, **kwargs: typing.Any) -> int"));
}

}  // namespace tvjit::python
