// DLPack's capsules. The negotiation with producers is in `_interop.py`.
#include "tvjit/dlpack.h"

#include "runtime/python/bind.h"
#include "runtime/python/work.h"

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

}  // namespace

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
