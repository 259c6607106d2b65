#pragma once

#include "runtime/python/convert.h"

namespace tvjit::python {

/// The memory that `object` shows through the buffer protocol, read as `dtype` if that is given. No tensor if
/// it shows none, or if its type, byte order, alignment or strides rule that out.
Tensor borrow_buffer(nb::handle object, std::optional<DType> dtype = std::nullopt);

}  // namespace tvjit::python
