"""Element types. NumPy is imported at first need, here and elsewhere, since importing it starts threads."""

from __future__ import annotations

import builtins
import functools
from typing import Any, final

_BY_NAME: dict[str, DType] = {}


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
        import ml_dtypes
        import numpy

        return numpy.dtype(getattr(ml_dtypes, self.name, self.name))

    @property
    def __numpy_dtype__(self) -> Any:
        return self.dtype

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return int(self.dtype.itemsize)

    def __eq__(self, other: object) -> builtins.bool:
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


def as_dtype(spelling: Any) -> DType:
    """Reads a dtype of tvjit, NumPy or PyTorch, or a name. As in `.tv`, "i8" has 8 bits."""
    return spelling if isinstance(spelling, DType) else _find(spelling)


@functools.lru_cache(typed=True)
def _find(spelling: Any) -> DType:
    if found := _BY_NAME.get(str(spelling).removeprefix("torch.")):
        return found
    import numpy

    if spelling is not None and (dtype := numpy.dtype(spelling)).isnative and dtype.name in _BY_NAME:
        return _BY_NAME[dtype.name]
    raise TypeError(f"tvjit has no element type {spelling!r}")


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
