#pragma once

#include "runtime/frontends/python/convert.h"
#include "tvjit/binding.h"

namespace tvjit::python {

/// The real number that the bytes at `element` hold.
Scalar read_number(const void* element, DType type);

/// An elementwise operation, with Python's rules for numbers and elements.
Tensor record_elementwise(Op op, std::span<const nb::handle> objects);

/// `value`, which has been made from `source`, and is an element if that is one.
inline Tensor like(const Tensor& source, Tensor value) {
  if (is_element(source)) make_element(value);
  return value;
}

/// A new value, which becomes an element if it has rank 0, as NumPy would give a scalar.
inline Tensor as_element(Tensor value) {
  if (value.rank() == 0) make_element(value);
  return value;
}

}  // namespace tvjit::python
