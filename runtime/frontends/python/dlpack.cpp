// DLPack's capsules. The negotiation with producers is in `_interop.py`.
#include "runtime/frontends/python/dlpack.h"

#include "runtime/frontends/python/bind.h"
#include "runtime/frontends/python/source.h"
#include "runtime/io/dlpack/abi.h"
#include "tvjit/dlpack.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;

constexpr const char* kHiddenCopy =
    "cannot write into this array: tvjit has only a read-only copy of it, since it is unaligned, "
    "byte-swapped, "
    "oddly strided or negated, or its library made one. Use asarray(array, copy=True), and assign that back";

template <class Managed>
struct Capsule {
  static constexpr bool kIsVersioned = std::is_same_v<Managed, DLManagedTensorVersioned>;
  static constexpr const char* kName = kIsVersioned ? "dltensor_versioned" : "dltensor";
  static constexpr const char* kUsedName = kIsVersioned ? "used_dltensor_versioned" : "used_dltensor";

  /// The contents, unless they are of another kind or a consumer has taken them.
  static Managed* peek(PyObject* capsule) {
    return PyCapsule_IsValid(capsule, kName) ? static_cast<Managed*>(PyCapsule_GetPointer(capsule, kName))
                                             : nullptr;
  }

  static Managed* take(nb::handle capsule) {
    Managed* managed = peek(capsule.ptr());
    if (managed) PyCapsule_SetName(capsule.ptr(), kUsedName);
    return managed;
  }

  static nb::object wrap(Managed* managed) {
    PyObject* capsule = PyCapsule_New(managed, kName, [](PyObject* self) {
      const nb::error_scope pending;
      release_dlpack(peek(self));
    });
    if (capsule) return nb::steal(capsule);
    release_dlpack(managed);
    throw nb::python_error();
  }
};

/// Takes over `managed`, which describes the memory of `producer`.
template <class Managed>
Tensor adopt(Managed* managed, nb::handle producer, Terms terms, bool legacy_is_read_only = false) {
  // The producer's deleter needs the GIL, so the library gets another.
  struct Import {
    Source source;
    dl::Versioned versioned{.major = dl::kMajor, .flags = dl::kReadOnly};
  };
  auto* import = new Import;
  import->source.release = [managed] { release_dlpack(managed); };
  dl::Versioned& versioned = import->versioned;
  if constexpr (Capsule<Managed>::kIsVersioned) {
    const auto& given = *reinterpret_cast<const dl::Versioned*>(managed);
    versioned.major = given.major;
    versioned.minor = given.minor;
    if (given.major == dl::kMajor) versioned = given;
  } else {
    versioned.array = reinterpret_cast<const dl::Legacy*>(managed)->array;
    if (!legacy_is_read_only) versioned.flags = 0;
  }
  versioned.context = import;
  versioned.deleter = [](dl::Versioned* self) { delete static_cast<Import*>(self->context); };
  Tensor tensor = from_dlpack(reinterpret_cast<DLManagedTensorVersioned*>(&versioned));
  if ((versioned.flags & dl::kCopied) == 0)
    import->source.attach(tensor, producer, terms);
  else if (terms == Terms::Lent)
    throw nb::buffer_error("the producer has made a copy, but copy=False was given");
  else
    refuse_writes(tensor, kHiddenCopy);
  return tensor;
}

Tensor from_capsule(nb::handle capsule, nb::handle producer, Device device, bool legacy_is_read_only,
                    bool is_lent) {
  const Terms terms = is_lent ? Terms::Lent : Terms::Shared;
  Streams streams;
  streams.add(device);
  if (auto* managed = Capsule<DLManagedTensorVersioned>::take(capsule))
    return adopt(managed, producer, terms);
  if (auto* managed = Capsule<DLManagedTensor>::take(capsule))
    return adopt(managed, producer, terms, legacy_is_read_only);
  throw TypeError("__dlpack__ did not return an unused DLPack capsule");
}

/// The stream that a consumer names, or none if it wants no ordering.
std::optional<Stream> consumer_stream(nb::handle stream, Device device) {
  if (stream.is_none()) return Stream{};
  const int64_t handle = to_integer(stream);
  if (handle == -1) return std::nullopt;
  // Some versions of PyTorch name the default stream when they ask for a copy on the host.
  if (!device.is_cuda() && handle != 1) throw ValueError("__dlpack__: a tensor on the host takes no stream");
  if (handle <= 0) throw ValueError("__dlpack__: 0 names no stream; the legacy default stream is 1");
  return handle == 1 ? Stream{} : reinterpret_cast<Stream>(handle);  // NOLINT(performance-no-int-to-ptr)
}

nb::tuple dlpack_device(Device device) { return nb::make_tuple(device.is_cuda() ? 2 : 1, device.index); }

nb::object to_capsule(const Tensor& x, nb::handle stream, nb::handle max_version, nb::handle dl_device,
                      nb::handle copy) {
  const bool is_versioned = !max_version.is_none() && to_integer(max_version[0]) >= 1;
  const bool moves = !dl_device.is_none() && nb::tuple(dl_device).not_equal(dlpack_device(x.device()));
  ExportOptions options{.copy = copy.is_none()    ? Copy::IfNeeded
                                : nb::bool_(copy) ? Copy::Always
                                                  : Copy::Never,
                        .guards_values = true,
                        .is_copy = moves};
  if (moves && (options.copy == Copy::Never || nb::tuple(dl_device).not_equal(dlpack_device(Device::cpu()))))
    throw nb::buffer_error("a tensor leaves its device only as a copy on the host; move it with to()");
  if (moves) options.copy = Copy::IfNeeded;
  const Device device = moves ? Device::cpu() : x.device();
  options.stream = moves ? std::nullopt : consumer_stream(stream, device);
  try {
    if (is_versioned)
      return Capsule<DLManagedTensorVersioned>::wrap(
          run_on(x.device(), [&] { return to_dlpack(x.to(device), options); }));
    return Capsule<DLManagedTensor>::wrap(
        run_on(x.device(), [&] { return to_legacy_dlpack(x.to(device), options); }));
  } catch (const ValueError& error) {
    throw nb::buffer_error(error.what());
  }
}

/// `DLPackExchangeAPI`. Its functions return 0, or set a Python error. They order no streams.
struct Exchange {
  uint32_t major;
  uint32_t minor;
  void* older;
  void* allocate;
  int (*export_object)(PyObject* object, DLManagedTensorVersioned** managed);
  void* import_object;
  void* view_object;
  int (*current_stream)(dl::Place place, int32_t device_index, Stream* stream);
};

/// A subclass may mean something else by its memory, so an inherited table does not count.
const Exchange* exchange_of(nb::handle object) {
  static PyObject* last_type = nullptr;
  static const Exchange* last = nullptr;
  if (object.type().is(last_type)) return last;
  const nb::object capsule = object.type().attr("__dict__").attr("get")("__dlpack_c_exchange_api__");
  constexpr const char* kName = "dlpack_exchange_api";
  if (!PyCapsule_IsValid(capsule.ptr(), kName)) return nullptr;
  const auto* exchange = static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  if (exchange->major != dl::kMajor) return nullptr;
  last = exchange;
  Py_XDECREF(std::exchange(last_type, Py_NewRef(object.type().ptr())));
  return exchange;
}

/// What a tensor of PyTorch may carry beside its memory, and its table ignores.
bool has_hidden_state(nb::handle object) {
  static const nb::handle is_neg = PyUnicode_InternFromString("is_neg"),
                          is_conj = PyUnicode_InternFromString("is_conj"),
                          requires_grad = PyUnicode_InternFromString("requires_grad");
  return nb::hasattr(object, is_neg) &&
         (nb::bool_(object.attr(requires_grad)) || nb::bool_(call_method(object, is_conj)) ||
          nb::bool_(call_method(object, is_neg)));
}

bool is_aligned(const dl::Array& array) {
  const int alignment = std::clamp(array.element.bits / 8, 1, 8);
  return (reinterpret_cast<uintptr_t>(array.data) + array.byte_offset) % alignment == 0;
}

}  // namespace

Tensor borrow_by_exchange(nb::handle object, Terms terms) {
  const Exchange* exchange = exchange_of(object);
  if (!exchange || has_hidden_state(object)) return {};
  DLManagedTensorVersioned* exported = nullptr;
  if (exchange->export_object(object.ptr(), &exported) != 0) {
    PyErr_Clear();
    return {};
  }
  const auto release = [](DLManagedTensorVersioned* unused) { release_dlpack(unused); };
  std::unique_ptr<DLManagedTensorVersioned, decltype(release)> managed(exported);
  const dl::Array& array = reinterpret_cast<const dl::Versioned*>(exported)->array;
  if (!is_aligned(array)) return {};
  if (array.place == dl::Place::Host) return adopt(managed.release(), object, terms);
  if (array.place != dl::Place::Cuda) return {};

  const Device device = Device::cuda(array.device_index);
  Streams streams;
  streams.add(device);
  Stream theirs = nullptr;
  if (exchange->current_stream(array.place, device.index, &theirs) == 0 && theirs == current_stream(device))
    return adopt(managed.release(), object, terms);
  PyErr_Clear();
  return {};
}

void bind_dlpack(nb::module_& module, TensorClass& tensor) {
  module.def("_from_capsule", from_capsule);
  module.def(
      "_from_exchange",
      [](nb::handle object, bool is_lent) {
        Tensor borrowed = borrow_by_exchange(object, is_lent ? Terms::Lent : Terms::Shared);
        return borrowed.defined() ? nb::cast(std::move(borrowed)) : nb::object(nb::none());
      },
      "obj"_a.none(), "is_lent"_a,
      nb::sig("def _from_exchange(obj: object, is_lent: bool) -> Tensor | None"));
  module.def("_mark_hidden_copy", [](const Tensor& copy) { refuse_writes(copy, kHiddenCopy); });
  tensor
      .def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none(),
           nb::sig("def __dlpack__(self, *, stream: typing.Any = None, max_version: tuple[int, int] | None = "
                   "None, "
                   "dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> typing.Any"),
           "Evaluates, and shares the memory with another library, whose `stream` is made to wait for it.")
      .def(
          "__dlpack_device__", [](const Tensor& x) { return dlpack_device(x.device()); },
          nb::sig("def __dlpack_device__(self) -> tuple[int, int]"));
}

}  // namespace tvjit::python
