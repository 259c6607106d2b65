#pragma once

#include "runtime/frontends/python/convert.h"

/// The parts of the module `tvjit._core`, each in the file of its name.
namespace tvjit::python {

using TensorClass = nb::class_<Tensor>;

void bind_tensor(nb::module_& module, TensorClass& tensor);
void bind_operations(nb::module_& module, TensorClass& tensor);
void bind_elementwise(nb::module_& module, TensorClass& tensor);
void bind_numbers(TensorClass& tensor);
void bind_indexing(nb::module_& module, TensorClass& tensor);
void bind_buffer(nb::module_& module, TensorClass& tensor);
void bind_dlpack(nb::module_& module, TensorClass& tensor);
void bind_program(nb::module_& module);
void bind_jit(nb::module_& module);
void bind_dsl(nb::module_& module);

}  // namespace tvjit::python
