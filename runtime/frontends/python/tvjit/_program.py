"""`.tv` programs, which are recorded once for each signature."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from tvjit import _core
from tvjit._core import Tensor
from tvjit._dtypes import DType
from tvjit._interop import asarray
from tvjit._types import ArrayLike, DeviceLike


class Port(NamedTuple):
    """An input or an output of a program."""

    name: str
    dtype: DType
    shape: tuple[int, ...]


class Program(_core._Callable):
    """A `.tv` program. A call takes its inputs, and returns a tuple of evaluated row-major tensors."""

    def __init__(self, text: str, file_name: str, device: DeviceLike) -> None:
        self._program = _core._Program.parse(text, file_name)
        super().__init__(self._program, device)
        self._options = file_name, _core._device_name(device)
        self.text = text
        self.inputs = tuple(Port(*port) for port in self._program.inputs())
        self.outputs = tuple(Port(*port) for port in self._program.outputs())

    def _inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> tuple[Any, ...]:
        if isinstance(out, dict):
            raise TypeError("a program's out takes a tuple of arrays, in the order of its outputs")
        names = [port.name for port in self.inputs]
        if len(args) > len(names) or set(kwargs) != set(names[len(args) :]):
            raise TypeError(f"the program takes the inputs ({', '.join(names)})")
        given = zip((*args, *(kwargs[name] for name in names[len(args) :])), self.inputs, strict=True)
        return tuple(
            x if _core._is_array(x) or hasattr(x, "dtype") else asarray(x, dtype=port.dtype)
            for x, port in given
        )

    def _dispatch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        out, scratch = kwargs.pop("out", None), kwargs.pop("scratch", None)
        return self._run(self._inputs(args, kwargs, out), out, scratch)

    def prepare(self, /, *args: Any, out: Any = None, **kwargs: Any) -> int:
        """As `Function.prepare`."""
        return self._prepare(self._inputs(args, kwargs, out), out)

    def record(self, *inputs: ArrayLike) -> tuple[Tensor, ...]:
        """The lazy outputs for these inputs."""
        return self._program.record(inputs)

    def dump(self, stage: str = "summary", *, arch: str = "sm_90") -> str:
        """As `tvjit.dump`, for row-major inputs and with the program's own names."""
        return self._program.dump(stage, arch)

    def __reduce__(self) -> tuple[Any, ...]:
        return _parse_cached, (self.text, *self._options)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name}: {dtype.short_name} {list(shape)}" for name, dtype, shape in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"Program({inputs} -> {outputs})"


@functools.lru_cache(256)
def _parse_cached(text: str, file_name: str, device: str) -> Program:
    """A worker that is sent one program with each task then records it once."""
    return Program(text, file_name, device)


def parse(text: str, file_name: str = "<text>", *, device: DeviceLike = "cpu") -> Program:
    """Checks a program in the `.tv` text form. `device` serves one that has no inputs."""
    return Program(text, file_name, device)
