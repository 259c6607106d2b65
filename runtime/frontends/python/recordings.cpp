// Skipping the body of a function under `jit`.
#include <set>
#include <string>
#include <unordered_map>

#include "runtime/frontends/python/jit_call.h"
#include "runtime/frontends/python/numbers.h"
#include "runtime/frontends/python/tree.h"
#include "tvjit/function.h"

namespace tvjit::python {
namespace {

constexpr size_t kMostVariants = 256;

/// Whether the numbers among the arguments are left open, or are part of what a recording is for.
enum class Numbers : uint8_t { Open, Fixed };

/// Thrown where stand-ins cannot show what the body does.
struct Unrecordable {};

bool is_number(nb::handle leaf) { return PyLong_CheckExact(leaf.ptr()) || PyFloat_CheckExact(leaf.ptr()); }

/// Takes a call apart into the operands of a Function, and a key that says all else about it.
class Signature final : public Rebuilder {
 public:
  Signature(const JitCall& call, Numbers numbers)
      : key(1, static_cast<char>(numbers)), prepares_(call.prepares) {
    operands.reserve(call.arguments.size());
    call.for_each_argument([&](nb::handle value, bool is_static) {
      is_static_ = is_static;
      fixes_numbers_ = is_static || numbers == Numbers::Fixed;
      if (is_complete) rebuild(value);
    });
    if (!call.keywords.empty()) on_enter(call.keywords);
    if (!call.out.is_valid()) return;
    key += 'o';
    is_out_ = true;
    rebuild(call.out);
  }

  std::string key;
  std::vector<Operand> operands;
  std::vector<Tensor> outputs;
  bool is_complete = true;  ///< Whether they tell all that the body could see.
  bool has_numbers = false, has_integers = false;
  nb::handle opaque;            ///< An argument of a class of the user's, if there is one.
  bool has_open_slice = false;  ///< No stand-in can be one.

 private:
  template <class T>
  void add(char tag, T value) {
    key += tag;
    key.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void add_constant(nb::handle value) {
    PyObject* raw = value.ptr();
    if (raw == Py_None || raw == Py_Ellipsis || PyBool_Check(raw) || is_dtype(value)) {
      add('c', reinterpret_cast<uintptr_t>(raw));
    } else if (PyFloat_CheckExact(raw)) {
      add('f', PyFloat_AsDouble(raw));
    } else if (const std::optional<int64_t> integer = small_integer(value)) {
      add('i', *integer);
    } else if (PySlice_Check(raw)) {
      key += ':';
      for (const char* part : {"start", "stop", "step"}) add_constant(value.attr(part));
    } else if (Py_ssize_t size = 0;
               const char* text = PyUnicode_CheckExact(raw) ? PyUnicode_AsUTF8AndSize(raw, &size) : nullptr) {
      add('s', size);
      key.append(text, size);
    } else {
      PyErr_Clear();
      is_complete = false;
    }
  }

  static std::optional<int64_t> small_integer(nb::handle value) {
    int overflow = 0;
    const int64_t integer =
        PyLong_CheckExact(value.ptr()) ? PyLong_AsLongLongAndOverflow(value.ptr(), &overflow) : 0;
    return PyLong_CheckExact(value.ptr()) && overflow == 0 ? std::optional(integer) : std::nullopt;
  }

  nb::object on_leaf(nb::handle leaf) override {
    if (is_number(leaf) && !is_out_) {
      const std::optional<int64_t> integer = small_integer(leaf);
      has_numbers |= !is_static_;
      has_integers |= !is_static_ && integer;
      if (fixes_numbers_ || (!integer && PyLong_CheckExact(leaf.ptr())))
        return add_constant(leaf), nb::object();
      key += 'n';
      operands.emplace_back(integer ? Scalar(*integer) : Scalar(PyFloat_AsDouble(leaf.ptr())));
    } else if (is_array(leaf)) {
      key += 'a';
      const Tensor* own = as_tensor(leaf);
      is_complete &= !own || (is_plain_memory(*own) && (prepares_ || has_elements(*own)));
      Tensor tensor = own ? *own : to_tensor(leaf, Terms::ForOneCall);
      // A Function has one device, but indices may come from the host.
      is_complete &= device_.value_or(tensor.device()) == tensor.device();
      device_ = tensor.device();
      is_out_ ? outputs.push_back(std::move(tensor)) : operands.push_back(std::move(tensor));
    } else {
      is_complete &= !is_out_ || leaf.is_none();
      has_integers |= !is_static_ && PySlice_Check(leaf.ptr());
      has_numbers |= has_integers;
      has_open_slice |= !fixes_numbers_ && PySlice_Check(leaf.ptr());
      add_constant(leaf);
      if (!is_complete && !is_dtype(leaf) &&
          (PyType_GetFlags(Py_TYPE(leaf.ptr())) & Py_TPFLAGS_HEAPTYPE) != 0)
        opaque = leaf;
    }
    return {};
  }

  void on_enter(nb::handle container) override {
    PyObject* raw = container.ptr();
    // A named tuple may have methods of any kind.
    is_complete &= PyTuple_CheckExact(raw) || !PyTuple_Check(raw);
    // Copies of one list would be two.
    is_complete &= PyTuple_Check(raw) || containers_.insert(raw).second;
    add(PyTuple_Check(raw) ? '(' : PyList_Check(raw) ? '[' : '{', nb::len(container));
    if (PyDict_Check(raw))
      for (const auto [name, value] : nb::borrow<nb::dict>(container)) add_constant(name);
  }

  bool prepares_;
  bool is_static_ = false, fixes_numbers_ = false, is_out_ = false;
  std::optional<Device> device_;
  std::set<PyObject*> containers_;
};

/// Puts a Function's stand-ins in the place of the operands, in copies of all containers.
class Substituter final : public Rebuilder {
 public:
  explicit Substituter(std::span<const Tensor> tensors)
      : Rebuilder(/*copies_all=*/true), next_(tensors.begin()) {}

  /// Whether the body has changed a list or dict, or has it among its `results`. A recording would do
  /// neither.
  [[nodiscard]] bool have_containers_been_used(nb::handle results) const {
    return !copies_.empty() && nb::cast<bool>(interop("have_been_used", copies_, results));
  }

  bool fixes_numbers = false;

 private:
  nb::object on_leaf(nb::handle leaf) override {
    if (is_array(leaf)) return nb::cast(*next_++);
    return is_number(leaf) && !fixes_numbers ? nb::cast(OpenNumber{*next_++}) : nb::object();
  }
  void on_copy(nb::handle /*container*/, nb::handle copy) override {
    if (!PyTuple_Check(copy.ptr())) copies_.append(nb::make_tuple(copy, copy.attr("copy")()));
  }

  std::span<const Tensor>::iterator next_;
  nb::list copies_;  ///< Each with what it first held.
};

/// The recordings for calls with one key, which differ in the types, shapes and strides of their arrays.
struct Variant {
  Variant(Numbers numbers, Device device)
      : numbers(numbers),
        function([this](std::span<const Tensor> tensors) { return record(tensors); }, device) {}

  std::vector<Tensor> record(std::span<const Tensor> tensors);
  [[nodiscard]] nb::object run(const JitCall& call, const Signature& signature) const;
  /// Takes the tensors out of `results`, and keeps the rest.
  std::vector<Tensor> split(nb::handle results);

  Numbers numbers;
  Function function;
  /// The results, with NotImplemented for each tensor. It holds only constants, so it can be in no cycle.
  nb::object nesting;
  bool is_unrecordable = false;
  bool is_prepared = false;
};

/// The call that a Function's body is run for on this thread.
constinit thread_local std::pair<const JitCall*, const Signature*> running;

std::vector<Tensor> Variant::record(std::span<const Tensor> tensors) {
  const WithGil gil;
  const auto [call, signature] = running;
  Substituter substituter(tensors);
  const auto given = call->changed_arguments([&](nb::handle value, bool is_static) {
    substituter.fixes_numbers = is_static || numbers == Numbers::Fixed;
    return substituter.rebuild(value);
  });
  const VaryingStarts varying(numbers == Numbers::Fixed && signature->has_integers
                                  ? VaryingStarts::Which::All
                                  : VaryingStarts::Which::None);
  try {
    const nb::object results = call->call_body(given);
    if (substituter.have_containers_been_used(results)) throw Unrecordable();
    return call->out.is_valid() ? call->arranged(results) : split(results);
  } catch (const nb::python_error& error) {
    // Where its arrays overlap, a Function runs the body on them, and that cannot be done again.
    if (!error.matches(PyExc_Exception) || !Loan::is_open()) throw;
    throw Unrecordable();
  }
}

std::vector<Tensor> Variant::split(nb::handle results) {
  std::vector<Tensor> tensors;
  const nb::object rest = map_leaves(
      results,
      [&](nb::handle leaf) {
        const Tensor* tensor = as_tensor(leaf);
        if (tensor) tensors.push_back(*tensor);
        return tensor ? nb::borrow(Py_NotImplemented) : nb::object();
      },
      /*copies_all=*/true);
  if (!nb::cast<bool>(interop("is_same_constant", rest, nesting.is_valid() ? nesting : rest)))
    throw Unrecordable();
  nesting = rest;
  return tensors;
}

nb::object Variant::run(const JitCall& call, const Signature& signature) const {
  Streams streams;
  for (const Operand& operand : signature.operands)
    if (const auto* tensor = std::get_if<Tensor>(&operand)) streams.add(tensor->device());
  for (const Tensor& output : signature.outputs) streams.add(output.device());
  streams.add(call.function.device);
  const auto outer = std::exchange(running, {&call, &signature});
  const std::unique_ptr<const decltype(running), void (*)(const decltype(running)*)> restore(
      &outer, [](const auto* previous) { running = *previous; });

  if (call.prepares)
    return nb::int_(streams.run([&] { return function.prepare(signature.operands, signature.outputs); }));
  if (call.out.is_valid()) {
    const Tensor scratch = call.scratch.is_valid() ? to_tensor(call.scratch, Terms::ForOneCall) : Tensor();
    streams.run([&] { function.call(signature.operands, signature.outputs, scratch); });
    return nb::borrow(call.out);
  }
  std::vector<Tensor> tensors = streams.run([&] { return function(signature.operands); });
  auto next = tensors.begin();
  const auto fill = [&](nb::handle leaf) {
    return leaf.is(Py_NotImplemented) ? nb::cast(as_element(std::move(*next++))) : nb::object();
  };
  return nesting.is(Py_NotImplemented) ? fill(nesting) : map_leaves(nesting, fill, /*copies_all=*/true);
}

}  // namespace

struct Recordings::State {
  /// Null for a key that has been seen just once.
  using Entry = std::shared_ptr<Variant>;

  /// Numbers that are fixed and have not come before may never come again, and are not worth a recording.
  Entry find(const JitCall& call, const Signature& signature, Numbers numbers) {
    if (variants.size() >= kMostVariants + prepared)
      std::erase_if(variants, [](const auto& entry) { return !entry.second || !entry.second->is_prepared; });
    const auto [place, is_new] = variants.try_emplace(signature.key);
    Entry& variant = place->second;
    if (!variant && (!is_new || numbers == Numbers::Open || call.prepares))
      variant = std::make_shared<Variant>(numbers, call.function.device);
    if (call.prepares && !std::exchange(variant->is_prepared, true)) ++prepared;
    return variant;
  }

  std::unordered_map<std::string, Entry> variants;
  size_t prepared = 0;
  const void* opaque_type = nullptr;
};

Recordings::Recordings() : state_(std::make_unique<State>()) {}
Recordings::~Recordings() = default;

nb::object Recordings::run(const JitCall& call) {
  // A method's `self` could never be recorded, and it is quicker to know that from the last call.
  const void* first_type =
      call.arguments.empty() ? nullptr : Py_TYPE(NB_TUPLE_GET_ITEM(call.arguments.ptr(), 0));
  if (first_type && first_type == state_->opaque_type) return run_body(call);
  std::vector<State::Entry> failed;
  // An error that the body itself then raises too says nothing against a recording for other arrays.
  const auto finish = [&](nb::object results) {
    for (const State::Entry& variant : failed) variant->is_unrecordable = true;
    return results;
  };
  for (const Numbers numbers : {Numbers::Open, Numbers::Fixed}) {
    const Signature signature(call, numbers);
    if (signature.opaque.is_valid()) state_->opaque_type = Py_TYPE(signature.opaque.ptr());
    if (!signature.is_complete) break;
    if (signature.has_open_slice) continue;
    if (const State::Entry variant = state_->find(call, signature, numbers);
        variant && !variant->is_unrecordable) {
      try {
        return finish(variant->run(call, signature));
      } catch (const Unrecordable&) {
        failed.push_back(variant);
      }
    }
    if (!signature.has_numbers) break;
  }
  return finish(run_body(call));
}

}  // namespace tvjit::python
