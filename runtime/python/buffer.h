#pragma once

#include "runtime/python/convert.h"

namespace tvjit::python {

/// The memory that `object` shows through the buffer protocol, read as `dtype` if that is given. No tensor if
/// it shows none, or if its type, byte order, alignment or strides rule that out.
Tensor borrow_buffer(nb::handle object, std::optional<DType> dtype = std::nullopt);

/// Evaluates `tensor` into a NumPy array. One that is only read, and at once, may show a source's memory.
nb::object to_numpy(const Tensor& tensor, bool only_reads);

}  // namespace tvjit::python
