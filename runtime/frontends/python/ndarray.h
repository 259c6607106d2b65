#pragma once

#include "runtime/frontends/python/convert.h"

namespace tvjit::python {

/// The start of `PyArrayObject_fields`, which NumPy keeps fixed as part of its ABI. The buffer protocol would
/// not say who owns an array's memory, and has no names for the types of ml_dtypes.
struct NdArray {
  enum Flags : unsigned { OwnsData = 0x4, Writeable = 0x400, WarnsOnWrite = 1U << 31 };

  /// Null for an object of another type.
  static const NdArray* of(nb::handle object);
  /// Whether it is of no subclass.
  [[nodiscard]] bool is_plain() const;
  [[nodiscard]] bool can_be_written() const { return (flags & (Writeable | WarnsOnWrite)) == Writeable; }
  /// For an array that owns its memory, and so has no gaps.
  [[nodiscard]] int64_t bytes() const;
  /// Nothing if tvjit lacks the type, or if its bytes are swapped.
  [[nodiscard]] std::optional<DType> dtype() const;

  PyObject head;
  std::byte* data;
  int rank;
  const Py_ssize_t* extents;
  const Py_ssize_t* strides;
  PyObject* base;
  PyObject* descriptor;
  unsigned flags;
  PyObject* weak_references;
};

}  // namespace tvjit::python
