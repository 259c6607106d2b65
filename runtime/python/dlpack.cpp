// DLPack's capsules. The negotiation with producers is in `_interop.py`.
#include "runtime/python/dlpack.h"

#include "runtime/dlpack/abi.h"
#include "runtime/python/bind.h"
#include "runtime/python/work.h"
#include "tvjit/dlpack.h"

namespace tvjit::python {
namespace {

using namespace nb::literals;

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

Tensor from_capsule(nb::handle capsule, Device device, bool legacy_is_read_only) {
  Streams streams;
  streams.add(device);
  if (auto* managed = Capsule<DLManagedTensorVersioned>::take(capsule)) return from_dlpack(managed);
  if (auto* managed = Capsule<DLManagedTensor>::take(capsule))
    return from_dlpack(managed, legacy_is_read_only);
  throw TypeError("__dlpack__ did not return an unused DLPack capsule");
}

/// The stream that a consumer names, or none if it wants no ordering.
std::optional<Stream> consumer_stream(nb::handle stream, Device device) {
  if (stream.is_none()) return Stream{};
  const int64_t handle = to_integer(stream);
  if (handle == -1) return std::nullopt;
  if (!device.is_cuda()) throw ValueError("__dlpack__: a tensor on the host takes no stream");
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
                                                  : Copy::Never};
  if (moves && (options.copy == Copy::Never || nb::tuple(dl_device).not_equal(dlpack_device(Device::cpu()))))
    throw nb::buffer_error("a tensor leaves its device only as a copy on the host; move it with to()");
  const Device device = moves ? Device::cpu() : x.device();
  options.stream = consumer_stream(stream, device);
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
  static const nb::handle key = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  PyObject* attributes = Py_TYPE(object.ptr())->tp_dict;
  PyObject* capsule = attributes ? PyDict_GetItem(attributes, key.ptr()) : nullptr;
  constexpr const char* kName = "dlpack_exchange_api";
  if (!PyCapsule_IsValid(capsule, kName)) return nullptr;
  const auto* exchange = static_cast<const Exchange*>(PyCapsule_GetPointer(capsule, kName));
  return exchange->major == dl::kMajor ? exchange : nullptr;
}

/// What a tensor of PyTorch may carry beside its memory, and its table ignores.
bool has_hidden_state(nb::handle object) {
  return nb::hasattr(object, "is_neg") &&
         (nb::bool_(object.attr("requires_grad")) || nb::bool_(object.attr("is_conj")()) ||
          nb::bool_(object.attr("is_neg")()));
}

}  // namespace

Tensor borrow_by_exchange(nb::handle object) {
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
  if (array.place == dl::Place::Host) return from_dlpack(managed.release());
  if (array.place != dl::Place::Cuda) return {};

  const Device device = Device::cuda(array.device_index);
  Streams streams;
  streams.add(device);
  Stream theirs = nullptr;
  if (exchange->current_stream(array.place, device.index, &theirs) == 0 && theirs == current_stream(device))
    return from_dlpack(managed.release());
  PyErr_Clear();
  return {};
}

void bind_dlpack(nb::module_& module, TensorClass& tensor) {
  module.def("_from_capsule", from_capsule);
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
