"""NumPy's functions, when they are given tensors."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from tvjit import _core
from tvjit._core import Tensor
from tvjit._dtypes import numpy

# The ufuncs whose names are not those of the array API standard.
_UFUNC_NAMES = dict(
    power="pow",
    absolute="abs",
    invert="bitwise_invert",
    left_shift="bitwise_left_shift",
    right_shift="bitwise_right_shift",
)
_PRODUCTS = ("matmul", "vecdot")
_NEED_NO_ELEMENTS = ("shape", "ndim", "size")


def _to_read(tensor: Tensor) -> Any:
    return _core._to_numpy(tensor, only_reads=True)


def _to_use(tensor: Tensor) -> Any:
    """An array through which a write reaches the tensor, or is refused."""
    return tensor.numpy() if tensor.device == "cpu" else _to_read(tensor)


def _replaced(value: Any, convert: Callable[[Tensor], Any]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_replaced(item, convert) for item in value)
    if type(value) is dict:
        return {key: _replaced(item, convert) for key, item in value.items()}
    return convert(value) if isinstance(value, Tensor) else value


def to_array(tensor: Tensor, dtype: Any, copy: bool | None) -> Any:
    if copy is False and tensor.device != "cpu":
        raise ValueError(f"a tensor on {tensor.device} reaches NumPy only as a copy")
    only_reads = bool(copy) or (dtype is not None and dtype != tensor.dtype.dtype)
    return numpy().array(
        _core._to_numpy(tensor, only_reads=only_reads, may_copy=copy is None), dtype, copy=copy
    )


def to_numpy_scalar(tensor: Tensor) -> Any:
    return _to_read(tensor.reshape(()))[()]


def apply_ufunc(arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Records a ufunc that tvjit has, which keeps `ndarray + tensor` lazy, and leaves any other to NumPy."""
    ufunc, method, *inputs = arguments
    name = _UFUNC_NAMES.get(ufunc.__name__, ufunc.__name__)
    if method == "__call__" and not options and (name in _core._ELEMENTWISE or name in _PRODUCTS):
        # NumPy's comparisons turn a scalar into an array of rank 0, which would belong to the host.
        operands = [x[()] if type(x) is numpy().ndarray and x.ndim == 0 else x for x in inputs]
        with contextlib.suppress(TypeError):  # For types that only NumPy computes with.
            return getattr(_core, name)(*operands)
    if any(isinstance(x, Tensor) for x in (inputs[:1] if method == "at" else options.get("out", ()))):
        raise TypeError(f"numpy.{ufunc.__name__} cannot write into a tensor; assign its result")
    return getattr(ufunc, method)(*_replaced(inputs, _to_read), **_replaced(options, _to_read))


def apply_function(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Runs a function of NumPy's on arrays, since it would take a tensor's methods for those of an array."""
    found: list[Tensor] = []

    def convert(tensor: Tensor) -> Any:
        found.append(tensor)
        return _to_use(tensor)

    if function.__name__ == "result_type":
        return function(*_replaced(arguments, lambda tensor: tensor.dtype.dtype))
    if function.__name__ not in _NEED_NO_ELEMENTS:
        arguments, options = _replaced((arguments, options), convert)
    # With tensors still among its arguments, the function would only come back here.
    return (function if found else getattr(function, "_implementation", function))(*arguments, **options)
