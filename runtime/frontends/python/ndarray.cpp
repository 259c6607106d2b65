#include "runtime/frontends/python/ndarray.h"

namespace tvjit::python {
namespace {

LoadedType ndarray_type{"numpy", "ndarray"};

}  // namespace

const NdArray* NdArray::of(nb::handle object) {
  return ndarray_type.has(object) ? reinterpret_cast<const NdArray*>(object.ptr()) : nullptr;
}

bool NdArray::is_plain() const { return head.ob_type == ndarray_type.get(); }

int64_t NdArray::bytes() const {
  int64_t most = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (extents[axis] == 0) return 0;
    most = std::max(most, strides[axis] * extents[axis]);
  }
  return most;
}

std::optional<DType> NdArray::dtype() const {
  // The last descriptor seen of each type. Nearly always it is NumPy's one and only.
  static std::array<PyObject*, kDTypes.size()> known{};
  if (const auto* found = std::ranges::find(known, descriptor); found != known.end())
    return kDTypes[found - known.begin()].type;
  const nb::object found = interop("native_dtype", nb::handle(descriptor));
  if (found.is_none()) return std::nullopt;
  const DType type = to_dtype(found);
  Py_XDECREF(std::exchange(known[static_cast<int>(type)], Py_NewRef(descriptor)));
  return type;
}

}  // namespace tvjit::python
