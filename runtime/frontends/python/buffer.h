#pragma once

#include "runtime/frontends/python/convert.h"

namespace tvjit::python {

/// The memory of a NumPy array, or what `object` shows through the buffer protocol. No tensor if it shows
/// none, or if its type, byte order, alignment or strides rule that out.
Tensor borrow_buffer(nb::handle object, Terms terms);

/// One of NumPy's real scalars, as a tensor that takes no memory. No tensor for anything else.
Tensor from_numpy_scalar(nb::handle object);

}  // namespace tvjit::python
