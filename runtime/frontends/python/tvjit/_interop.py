"""Arrays of other libraries coming in. `_core` handles the common cases, and calls on this for the rest."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from tvjit import _core, _dtypes, _streams
from tvjit._at import At as At
from tvjit._caller import result_goes_to_subscript as result_goes_to_subscript
from tvjit._caller import result_is_dropped as result_is_dropped
from tvjit._core import Tensor
from tvjit._dtypes import as_dtype as as_dtype
from tvjit._dtypes import native_dtype as native_dtype
from tvjit._dtypes import numpy as numpy
from tvjit._numpy import apply_function as apply_function
from tvjit._numpy import apply_ufunc as apply_ufunc
from tvjit._numpy import to_array as to_array
from tvjit._numpy import to_numpy_scalar as to_numpy_scalar
from tvjit._purity import have_been_used as have_been_used
from tvjit._purity import is_same_constant as is_same_constant
from tvjit._types import ArrayLike, DeviceLike, DTypeLike

_DLPACK_VERSION = (1, 1)
_DLPACK_CUDA = (2, 13)  # The device types of ordinary and managed memory.


def _is_of(obj: object, module: str, type_name: str) -> bool:
    return isinstance(obj, getattr(sys.modules.get(module), type_name, ()))


def check_subclass(array: Any) -> None:
    """Refuses an array of NumPy's whose elements alone do not say what it means."""
    if _is_of(array, "numpy.ma", "MaskedArray"):
        raise TypeError(
            "tvjit has no masked arrays; pass array.filled(value), or its data and its mask apart"
        )
    if _is_of(array, "numpy", "matrix") or type(array).__array_ufunc__ is not numpy().ndarray.__array_ufunc__:
        raise TypeError(
            f"a {type(array).__name__} has arithmetic of its own, which a tensor would lose; "
            "pass numpy.asarray(array) for its plain elements"
        )


def holds_numbers(array: Any) -> bool:
    return native_dtype(array.dtype.newbyteorder("=")) is not None


def _check_items(items: Any) -> None:
    """NumPy would drop the masks of the arrays in a list."""
    if any(issubclass(kind, (list, tuple, numpy().ndarray)) for kind in set(map(type, items))):
        for item in items:
            if isinstance(item, (list, tuple)):
                _check_items(item)
            elif _is_of(item, "numpy.ma", "MaskedArray"):
                check_subclass(item)


def is_own_storage(storage: Any) -> bool:
    """Whether a storage of PyTorch's has its own memory, which no tensor or other process shares."""
    is_private = storage.resizable() and (storage.device.type == "cuda" or not storage.is_shared())
    return bool(is_private and sys.modules["torch"]._C._storage_Use_Count(storage._cdata) == 1)


def _from_dlpack(producer: Any, is_lent: bool) -> Tensor:
    kind, index = producer.__dlpack_device__()
    tensor = _ask_for_capsule(producer, is_lent, kind in _DLPACK_CUDA, index)
    # Managed memory is always said to be on GPU 0, and must be ordered with the stream of its own.
    own_index = tensor.__dlpack_device__()[1]
    return _ask_for_capsule(producer, is_lent, True, own_index) if own_index not in (0, index) else tensor


def _ask_for_capsule(producer: Any, is_lent: bool, on_gpu: bool, index: int) -> Tensor:
    options = dict(stream=_streams.find(index)[0] or 1) if on_gpu else {}
    # PyTorch exports only from the GPU that is current.
    switches = on_gpu and _is_of(producer, "torch", "Tensor")
    with sys.modules["torch"].cuda.device(index) if switches else contextlib.nullcontext():
        try:
            capsule = producer.__dlpack__(
                max_version=_DLPACK_VERSION, **options, **dict(copy=False) if is_lent else {}
            )
        except TypeError:
            capsule = producer.__dlpack__(**options)
    # An unversioned capsule has no flags. JAX's arrays never change, and those of PyTorch and CuPy may.
    is_mutable = hasattr(producer, "__setitem__") and not hasattr(producer, "at")
    return _core._from_capsule(
        capsule, producer, f"cuda:{index}" if on_gpu else "cpu", not is_mutable, is_lent
    )


def _is_awkward(obj: Any) -> bool:
    """Whether it is a tensor of PyTorch's that is unaligned, or lazily negated, which an export omits."""
    if not _is_of(obj, "torch", "Tensor") or obj.layout != sys.modules["torch"].strided:
        return False
    return bool(obj.is_neg() or obj.data_ptr() % min(obj.element_size(), 8))


def _share(obj: Any, is_lent: bool = False) -> Tensor | None:
    """A tensor over the memory of `obj`, unless that takes a copy."""
    if isinstance(obj, Tensor):
        return obj
    if _is_of(obj, "numpy", "generic"):
        return None
    if (tensor := _core._from_buffer(obj, is_lent)) is not None or _is_of(obj, "numpy", "ndarray"):
        return tensor
    if (tensor := _core._from_exchange(obj, is_lent)) is not None:
        return tensor
    if hasattr(obj, "__dlpack__"):
        return None if _is_awkward(obj) else _from_dlpack(obj, is_lent)
    if hasattr(obj, "__array__") or hasattr(obj, "__array_interface__"):
        return _share_through_numpy(obj, is_lent)
    return None


def _share_through_numpy(obj: Any, is_lent: bool) -> Tensor | None:
    holder = [numpy().asanyarray(obj)]
    is_copy = _core._is_held_once(holder)
    tensor = None if is_copy and is_lent else _core._from_buffer(holder[0], is_lent)
    if is_copy and tensor is not None:
        _core._mark_hidden_copy(tensor)
    return tensor


def _is_literal(obj: Any) -> bool:
    return isinstance(obj, (int, float, complex, list, tuple, range, numpy().generic))


def _convert(obj: Any, dtype: DTypeLike | None = None) -> Tensor:
    """A copy of whatever NumPy reads as an array. Lists and scalars belong to no device."""
    if _is_awkward(obj):
        return _from_dlpack(obj.clone(), is_lent=False)
    if isinstance(obj, (list, tuple)):
        _check_items(obj)
    array = numpy().array(obj, None if dtype is None else as_dtype(dtype).dtype, order="C")
    array = array.astype(array.dtype.newbyteorder("="), copy=False) if not array.dtype.isnative else array
    found = as_dtype(array.dtype)
    if _is_literal(obj) and array.dtype.kind != "c":
        if array.ndim == 0:
            return _core._full(found, (), array.item())
        return _core._constant(found, array.shape, array.ravel().tolist())
    tensor = _core._from_buffer(array, is_lent=True)
    assert tensor is not None
    return tensor


def _stand_in(obj: Any) -> Tensor:
    """A copy of an array that cannot be shared. It is read-only, since a write would not reach the array."""
    tensor = _convert(obj)
    _core._mark_hidden_copy(tensor)
    return tensor


def operand(obj: Any) -> Tensor:
    tensor = _share(obj)
    return tensor if tensor is not None else _convert(obj) if _is_literal(obj) else _stand_in(obj)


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
    """A tensor over the memory of an array, or one with the numbers of a list.

    It copies for another `device` or `dtype`. An array that is unaligned, byte-swapped or has strides that
    are no multiple of its elements gives a read-only copy. `copy=True` always copies. `copy=False` raises
    ValueError instead, and lends the array: values then read it when they are evaluated, and take no copy
    when recorded.
    """
    is_lent = copy is not None and not copy
    tensor = shared = _share(obj, is_lent)
    if tensor is None:
        tensor = _convert(obj, dtype) if _is_literal(obj) else _convert(obj) if copy else _stand_in(obj)
    if dtype is not None and tensor.dtype is not as_dtype(dtype):
        tensor = tensor.astype(dtype)
    moves = device is not None and tensor.device != _core._device_name(device)
    if is_lent and (moves or tensor is not shared):
        raise ValueError("asarray: this takes a copy, but copy=False was given")
    if moves:
        return tensor.to(device)
    return tensor.copy() if copy and shared is not None else tensor


def from_dlpack(x: Any, /, *, device: DeviceLike | None = None, copy: bool | None = None) -> Tensor:
    """As `asarray`, for an object that has `__dlpack__`."""
    if _is_of(x, "numpy", "ndarray") or _is_awkward(x) or isinstance(x, Tensor):
        return asarray(x, device, copy=copy)
    return asarray(_from_dlpack(x, is_lent=copy is not None and not copy), device, copy=copy)


def arrange(results: Any, out: Any) -> list[Any]:
    """What is not None in `results`, in the order of the arrays in `out`, whose dicts may have another."""
    if type(out) is dict:
        if type(results) is not dict or results.keys() != out.keys():
            raise TypeError(f"out has the keys {list(out)}, but the results in that place do not")
        return [leaf for key in out for leaf in arrange(results[key], out[key])]
    if type(results) is dict:
        raise TypeError("out takes arrays, nested as the results are")
    if not isinstance(results, (tuple, list)):
        return [] if results is None else [results]
    nested = isinstance(out, (tuple, list)) and len(out) == len(results)
    return [leaf for k, item in enumerate(results) for leaf in arrange(item, out[k] if nested else None)]


def _restore(array: Any, device: str) -> Tensor:
    return asarray(array if array.flags.owndata and array.flags.writeable else array.copy(), device)


def _restore_element(array: Any, device: str) -> Tensor:
    return _restore(array, device)[()]


def reduce(tensor: Tensor, is_element: bool) -> tuple[Any, ...]:
    return _restore_element if is_element else _restore, (to_array(tensor, None, copy=True), tensor.device)
