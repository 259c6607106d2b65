"""Names for annotations."""

from collections.abc import Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Protocol, SupportsIndex, TypeAlias

from tvjit._dtypes import DType

if TYPE_CHECKING:
    import numpy.typing

    NDArray: TypeAlias = numpy.typing.NDArray[Any]


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


class SupportsDType(Protocol):
    @property
    def itemsize(self) -> int: ...


ArrayLike: TypeAlias = SupportsDLPack | SupportsArray | Sequence[Any] | complex
DTypeLike: TypeAlias = DType | SupportsDType | type | str
DeviceLike: TypeAlias = object  # Whatever prints as "cpu", "cuda" or "cuda:N".
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Key: TypeAlias = SupportsIndex | slice | EllipsisType | ArrayLike | None
