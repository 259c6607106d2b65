#pragma once

#include "runtime/frontends/python/convert.h"

namespace tvjit::python {

/// The memory of `object` by way of DLPack's table of C functions, which is much quicker than `__dlpack__`.
/// No tensor if its type has no table, or if only `__dlpack__` would do the right thing.
Tensor borrow_by_exchange(nb::handle object, Terms terms);

}  // namespace tvjit::python
