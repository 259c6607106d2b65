"""The functions whose parameters in the array API standard are not those of the registry of operations."""

from __future__ import annotations

import builtins
import copyreg
import functools
from collections.abc import Iterable
from typing import Any, overload

from tvjit import _core, _dtypes
from tvjit._core import Tensor
from tvjit._dtypes import DType, as_dtype, numpy
from tvjit._interop import asarray
from tvjit._types import ArrayLike, DeviceLike, DTypeLike, Ints

__all__ = [
    "arange", "astype", "clip", "dump", "empty", "empty_like", "full", "full_like", "ones", "ones_like",
    "reshape", "result_type", "zeros", "zeros_like",
]  # fmt: skip

# A function of the compiled module pickles by its name, as one written in Python does.
copyreg.pickle(type(_core.flip), lambda function: function.__name__)


def __getattr__(name: str) -> Any:
    """Pickles may name `flip` and the other functions of the registry as members of this module."""
    return getattr(_core, name)


def _placed(tensor: Tensor, device: DeviceLike | None) -> Tensor:
    return tensor if device is None else tensor.to(device)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """The numbers from `start` up to `stop`, by default `i64`, or `f64` for float bounds. Takes no memory."""
    start, stop = (0, start) if stop is None else (start, stop)
    if dtype is None:
        dtype = _dtypes.i64 if all(hasattr(x, "__index__") for x in (start, stop, step)) else _dtypes.f64
    return _placed(_core._arange((start, stop, step), dtype), device)


def _full(
    shape: Ints, fill_value: complex, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor:
    if dtype is not None and isinstance(fill_value, (int, float)):
        return _placed(_core._full(dtype, shape, fill_value), device)
    value = asarray(fill_value, dtype=dtype)
    return _placed(value.broadcast_to(shape).astype(value.dtype), device)


def _full_as_in_tv(dtype: DTypeLike, shape: Ints, value: complex) -> Tensor:
    return _full(shape, value, dtype=dtype)


@overload
def full(dtype: DTypeLike, shape: Ints, value: complex) -> Tensor: ...
@overload
def full(
    shape: Ints, fill_value: complex, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor: ...
def full(*args: Any, **kwargs: Any) -> Tensor:
    """One value everywhere. Takes no memory. The arguments are those of `.tv`, or those of NumPy."""
    return (_full_as_in_tv if len(args) == 3 or "value" in kwargs else _full)(*args, **kwargs)


def zeros(shape: Ints, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Tensor:
    """As `full` with 0, and `f64` by default."""
    return _full(shape, 0, dtype=_dtypes.f64 if dtype is None else dtype, device=device)


def ones(shape: Ints, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Tensor:
    """As `full` with 1, and `f64` by default."""
    return _full(shape, 1, dtype=_dtypes.f64 if dtype is None else dtype, device=device)


def empty(shape: Ints, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Tensor:
    """Uninitialised row-major memory, of `f64` by default."""
    return _core._empty(_dtypes.f64 if dtype is None else dtype, shape, "cpu" if device is None else device)


def _like(x: ArrayLike, dtype: DTypeLike | None, device: DeviceLike | None) -> dict[str, Any]:
    x = asarray(x)
    return dict(shape=x.shape, dtype=x.dtype if dtype is None else dtype, device=device or x.device)


def full_like(
    x: ArrayLike, /, fill_value: complex, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor:
    """As `full`, with the shape, type and device of `x`."""
    return _full(fill_value=fill_value, **_like(x, dtype, device))


def zeros_like(
    x: ArrayLike, /, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor:
    """As `zeros`, with the shape, type and device of `x`."""
    return zeros(**_like(x, dtype, device))


def ones_like(x: ArrayLike, /, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Tensor:
    """As `ones`, with the shape, type and device of `x`."""
    return ones(**_like(x, dtype, device))


def empty_like(
    x: ArrayLike, /, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor:
    """As `empty`, with the shape, type and device of `x`."""
    return empty(**_like(x, dtype, device))


def reshape(x: ArrayLike, /, shape: Ints, *, copy: bool | None = None) -> Tensor:
    """As `Tensor.reshape`, which moves nothing. `copy=True` gives fresh memory, and `False` a view."""
    reshaped = asarray(x).reshape(shape)
    if copy is not None and not copy and not _core._is_view(reshaped):
        raise ValueError("reshape: these strides give no view of that shape, but copy=False was given")
    return reshaped.copy() if copy else reshaped


def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike | None = None
) -> Tensor:
    """As `Tensor.astype`. With `copy=False`, a tensor that already has the type is returned as it is."""
    return _placed(asarray(x).astype(dtype) if copy else asarray(x, dtype=dtype), device)


def clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Tensor:
    """`minimum(maximum(x, min), max)`. A bound that is None does not bind."""
    return _core._clip(x, min, max)


def result_type(*arrays_and_dtypes: ArrayLike | DTypeLike) -> DType:
    """The type to which operands such as these are promoted."""

    def stand_in(x: Any) -> Any:
        if type(x) in (builtins.bool, int, float):
            return x
        is_value = _core._is_array(x) or isinstance(x, numpy().generic)
        return _core._full(asarray(x).dtype if is_value else as_dtype(x), (), 0)

    operands = [stand_in(x) for x in arrays_and_dtypes]
    tensors = [x for x in operands if isinstance(x, Tensor)]
    first = _core.stack(tensors) if tensors else asarray(operands[0])
    return functools.reduce(lambda x, y: _core.where(True, x, y), operands, first).dtype


def dump(outputs: Tensor | Iterable[Tensor], stage: str = "summary", *, arch: str = "sm_90") -> str:
    """One stage of what evaluating `outputs` would do. Evaluates nothing, and needs no GPU.

    The stages are those of `tvjit-dump`: summary, graph, map, schedule, cuda, ptx, llvm, asm and dot.
    """
    return _core._dump([outputs] if isinstance(outputs, Tensor) else outputs, stage, arch)
