"""`x.at[key].set(values)`, which leaves `x` as it is."""

from __future__ import annotations

from dataclasses import dataclass

from tvjit import _core
from tvjit._types import ArrayLike, Key


@dataclass(frozen=True, eq=False)
class Place:
    """The elements `tensor[key]`. With `mode="drop"`, an index outside [0, n) is skipped."""

    tensor: _core.Tensor
    key: Key

    def set(self, values: ArrayLike, *, mode: str = "raise", unique: bool = False) -> _core.Tensor:
        """A copy with `values` there. The last duplicate wins, unless `unique` promises there is none."""
        return _core._put_at(self.tensor, self.key, values, False, mode, unique)

    def add(self, values: ArrayLike, *, mode: str = "raise", unique: bool = False) -> _core.Tensor:
        """A copy with `values` added there. All duplicates count."""
        return _core._put_at(self.tensor, self.key, values, True, mode, unique)


class At:
    """What `Tensor.at` gives."""

    def __init__(self, tensor: _core.Tensor) -> None:
        self._tensor = tensor

    def __getitem__(self, key: Key) -> Place:
        return Place(self._tensor, key)
