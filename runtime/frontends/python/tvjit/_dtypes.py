"""Element types. NumPy is imported at first need, here and elsewhere, since importing it starts threads."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import functools
import sys
from typing import Any, final

_BY_NAME: dict[str, DType] = {}


@functools.cache
def numpy() -> Any:
    import numpy

    return numpy


# A destructor may read a tensor once nothing can be imported any more.
atexit.register(lambda: "numpy" in sys.modules and numpy())


@final
class DType:
    """An element type. NumPy takes it wherever it takes a dtype, and it equals NumPy's of the same name."""

    def __init__(self, short_name: str, name: str) -> None:
        self.short_name = short_name
        self.name = name
        _BY_NAME[short_name] = _BY_NAME[name] = self

    @functools.cached_property
    def dtype(self) -> Any:
        """NumPy's dtype."""
        if self.name in ("bfloat16", "float8_e4m3fn", "float8_e5m2"):
            import ml_dtypes

            return numpy().dtype(getattr(ml_dtypes, self.name))
        return numpy().dtype(self.name)

    @property
    def __numpy_dtype__(self) -> Any:
        return self.dtype

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return int(self.dtype.itemsize)

    def __eq__(self, other: object) -> builtins.bool:
        _refuse_ambiguous(other)
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tvjit.{self.short_name}"

    def __str__(self) -> str:
        return self.name


def _refuse_ambiguous(spelling: object) -> None:
    if isinstance(spelling, str) and spelling in ("i8", "u8"):
        name = _BY_NAME[spelling].name
        raise TypeError(
            f'"{spelling}" has 64 bits in NumPy and 8 in tvjit; write tvjit.{spelling} or "{name}" for 8, '
            f'and tvjit.{spelling[0]}64 or "{name[:-1]}64" for 64'
        )


def as_dtype(spelling: Any) -> DType:
    """Reads a dtype of tvjit, NumPy or PyTorch, or a name."""
    return spelling if isinstance(spelling, DType) else _find(spelling)


def native_dtype(dtype: Any) -> DType | None:
    """tvjit's type for one of NumPy's, unless it has none or the bytes are swapped."""
    return _BY_NAME.get(dtype.name) if dtype.isnative and not dtype.names else None


@functools.lru_cache(typed=True)
def _find(spelling: Any) -> DType:
    _refuse_ambiguous(spelling)
    found = _BY_NAME.get(str(spelling).removeprefix("torch."))
    if not found and spelling is not None:
        with contextlib.suppress(TypeError, ValueError, SyntaxError):
            found = native_dtype(numpy().dtype(spelling))
    if not found:
        raise TypeError(f"tvjit has no element type {spelling!r}")
    return found


bool = DType("bool", "bool")
i8 = int8 = DType("i8", "int8")
i16 = int16 = DType("i16", "int16")
i32 = int32 = DType("i32", "int32")
i64 = int64 = DType("i64", "int64")
u8 = uint8 = DType("u8", "uint8")
u16 = uint16 = DType("u16", "uint16")
u32 = uint32 = DType("u32", "uint32")
u64 = uint64 = DType("u64", "uint64")
f16 = float16 = DType("f16", "float16")
bf16 = bfloat16 = DType("bf16", "bfloat16")
f32 = float32 = DType("f32", "float32")
f64 = float64 = DType("f64", "float64")
f8e4m3 = float8_e4m3fn = DType("f8e4m3", "float8_e4m3fn")
f8e5m2 = float8_e5m2 = DType("f8e5m2", "float8_e5m2")
c64 = complex64 = DType("c64", "complex64")
c128 = complex128 = DType("c128", "complex128")

__all__ = [
    "DType", "bf16", "bfloat16", "bool", "c64", "c128", "complex64", "complex128", "f8e4m3", "f8e5m2", "f16",
    "f32", "f64", "float8_e4m3fn", "float8_e5m2", "float16", "float32", "float64", "i8", "i16", "i32", "i64",
    "int8", "int16", "int32", "int64", "u8", "u16", "u32", "u64", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip
