"""Arrays of other libraries, in and out. `_core` handles the common cases, and calls on this for the rest."""

from __future__ import annotations

import sys
from typing import Any

from tvjit import _core, _dtypes, _streams
from tvjit._core import Tensor
from tvjit._dtypes import as_dtype as as_dtype
from tvjit._types import ArrayLike, DeviceLike, DTypeLike

_DLPACK_VERSION = (1, 1)
_DLPACK_CUDA = (2, 13)  # The device types of ordinary and managed memory.
# The ufuncs whose names are not those of the array API standard.
_UFUNC_NAMES = dict(
    power="pow",
    absolute="abs",
    invert="bitwise_invert",
    left_shift="bitwise_left_shift",
    right_shift="bitwise_right_shift",
)


def _is_numpy(obj: object, type_name: str) -> bool:
    return "numpy" in sys.modules and isinstance(obj, getattr(sys.modules["numpy"], type_name))


def _from_numpy(array: Any) -> Tensor | None:
    if not array.dtype.isnative:
        return None
    # The buffer protocol has no names for the types of ml_dtypes.
    bits = array.view(f"u{array.itemsize}") if array.dtype.isbuiltin == 2 else array
    return _core._from_buffer(bits, as_dtype(array.dtype))


def _from_dlpack(producer: Any) -> Tensor:
    if hasattr(producer, "resolve_neg"):  # PyTorch exports a lazily negated tensor without its sign.
        producer = producer.resolve_neg()
    kind, index = producer.__dlpack_device__()
    on_gpu = kind in _DLPACK_CUDA
    options = dict(stream=_streams.find(index)[0] or 1) if on_gpu else {}
    try:
        capsule = producer.__dlpack__(max_version=_DLPACK_VERSION, **options)
    except TypeError:
        capsule = producer.__dlpack__(**options)
    # An unversioned capsule has no flags. JAX's arrays never change, and those of PyTorch and CuPy may.
    is_mutable = hasattr(producer, "__setitem__") and not hasattr(producer, "at")
    return _core._from_capsule(capsule, f"cuda:{index}" if on_gpu else "cpu", not is_mutable)


def _share(obj: Any) -> Tensor | None:
    """A tensor over the memory of `obj`, unless that takes a copy."""
    if isinstance(obj, Tensor):
        return obj
    if _is_numpy(obj, "generic"):
        return None
    if (tensor := _core._from_buffer(obj)) is not None:
        return tensor
    if _is_numpy(obj, "ndarray"):
        return _from_numpy(obj)
    return _from_dlpack(obj) if hasattr(obj, "__dlpack__") else None


def _convert(obj: Any, dtype: DTypeLike | None = None, *, writable: bool = True) -> Tensor:
    """A copy of whatever NumPy reads as an array. Lists and scalars belong to no device."""
    import numpy

    array = numpy.array(obj, None if dtype is None else as_dtype(dtype).dtype, order="C")
    array = array.astype(array.dtype.newbyteorder("="), copy=False) if not array.dtype.isnative else array
    found = as_dtype(array.dtype)
    is_literal = isinstance(obj, (int, float, list, tuple, range, numpy.generic))
    if is_literal and array.dtype.kind != "c":
        if array.ndim == 0:
            return _core._full(found, (), array.item())
        return _core._constant(found, array.shape, array.ravel().tolist())
    array.flags.writeable = writable
    tensor = _from_numpy(array)
    assert tensor is not None
    return tensor


def operand(obj: Any) -> Tensor:
    """A copy is read-only here, so that a write which cannot reach `obj` is an error."""
    tensor = _share(obj)
    return _convert(obj, writable=False) if tensor is None else tensor


def indices(obj: Any, device: str) -> Tensor:
    tensor = operand(obj)
    if isinstance(obj, (list, tuple, range)):
        return tensor if tensor.size else tensor.astype(_dtypes.i64)
    return tensor.to(device) if tensor.device == "cpu" else tensor


def constant(dtype: DTypeLike, values: ArrayLike) -> Tensor:
    """The numbers of nested lists, as `dtype`."""
    return _convert(values, dtype)


def asarray(
    obj: ArrayLike,
    device: DeviceLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    copy: bool | None = None,
) -> Tensor:
    """A tensor over the memory of an array, which is read at evaluation, or one with the numbers of a list.

    It copies only for another `device` or `dtype`, or for an array that is unaligned, byte-swapped or has
    strides that are no multiple of its elements. `copy=True` always copies, and `copy=False` raises
    ValueError instead.
    """
    shared = _share(obj)
    tensor = _convert(obj, dtype) if shared is None else shared
    if dtype is not None and tensor.dtype is not as_dtype(dtype):
        tensor = tensor.astype(dtype)
    moves = device is not None and tensor.device != _core._device_name(device)
    if copy is not None and not copy and (moves or tensor is not shared):
        raise ValueError("asarray: this takes a copy, but copy=False was given")
    if moves:
        return tensor.to(device)
    return tensor.copy() if copy and shared is not None else tensor


def from_dlpack(x: Any, /, *, device: DeviceLike | None = None, copy: bool | None = None) -> Tensor:
    """As `asarray`, for an object that has `__dlpack__`."""
    return asarray(x if isinstance(x, Tensor) else _from_dlpack(x), device, copy=copy)


def to_array(tensor: Tensor, dtype: Any, copy: bool | None) -> Any:
    import numpy

    if copy is False and tensor.device != "cpu":
        raise ValueError(f"a tensor on {tensor.device} reaches NumPy only as a copy")
    return numpy.array(tensor.numpy(), dtype, copy=copy)


def apply_ufunc(ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    """Records a ufunc that tvjit has, which keeps `ndarray + tensor` lazy, and leaves any other to NumPy."""
    import numpy

    name = _UFUNC_NAMES.get(ufunc.__name__, ufunc.__name__)
    if method == "__call__" and not options and name in _core._ELEMENTWISE:
        # NumPy's comparisons turn a scalar into an array of rank 0, which would belong to the host.
        return getattr(_core, name)(
            *(x[()] if type(x) is numpy.ndarray and x.ndim == 0 else x for x in inputs)
        )
    if any(isinstance(x, Tensor) for x in (inputs[:1] if method == "at" else options.get("out", ()))):
        raise TypeError(f"numpy.{ufunc.__name__} cannot write into a tensor; assign its result")

    def evaluated(x: Any) -> Any:
        return x.numpy() if isinstance(x, Tensor) else x

    return getattr(ufunc, method)(*map(evaluated, inputs), **{k: evaluated(v) for k, v in options.items()})


def _restore(array: Any, device: str) -> Tensor:
    return asarray(array if array.flags.writeable else array.copy(), device)


def reduce(tensor: Tensor) -> tuple[Any, ...]:
    return _restore, (tensor.numpy(), tensor.device)
