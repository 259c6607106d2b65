"""Python functions whose tensor code runs as fused kernels. `_core._Jit` makes the calls."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, cast, overload

from tvjit import _core, _effects, _purity, _undo

# Stored pickles look for these here.
from tvjit._program import Port as Port
from tvjit._program import _parse_cached as _parse_cached
from tvjit._types import DeviceLike


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # Built-in functions have no signature.
        return []


def _static_arguments(
    parameters: list[inspect.Parameter], given: Iterable[int | str]
) -> frozenset[int | str]:
    """Adds the name of each position, and the position of each name."""
    positions = {p.name: k for k, p in enumerate(parameters) if p.kind <= p.POSITIONAL_OR_KEYWORD}
    takes_any_name = not parameters or parameters[-1].kind is inspect.Parameter.VAR_KEYWORD
    static = {k + len(positions) if isinstance(k, int) and k < 0 else k for k in given}
    for name in static:
        if isinstance(name, str) and not takes_any_name and all(p.name != name for p in parameters):
            raise ValueError(f"static_argnames has {name!r}, but the function has no such parameter")
    return frozenset(static.union(*(pair for pair in positions.items() if static.intersection(pair))))


class Function(_core._Jit):
    """A function under `jit`."""

    __qualname__: str

    def __init__(self, function: Callable[..., Any], static: Iterable[int | str], device: DeviceLike) -> None:
        functools.update_wrapper(self, function, updated=["__dict__"] if inspect.isfunction(function) else [])
        parameters = _parameters(function)
        names = {p.name for p in parameters}
        self._body = function
        self._static = _static_arguments(parameters, static)
        self._device = _core._device_name(device)
        code = _effects.code_of(function)
        self._may_overwrite = _effects.overwrite_check(code) if code else None
        self._computes_starts = code is not None and _effects.computes_starts(code)
        takes_out, takes_scratch = "out" not in names, "scratch" not in names
        super().__init__(function, self._static, device, self._may_overwrite, takes_out, takes_scratch)

    def _examine(self) -> list[_purity.Guard] | None:
        return _purity.guards_for(self._body)

    def prepare(self, /, *args: Any, **kwargs: Any) -> int:
        """Compiles for a call with arguments and `out` like these, which may come from `tvjit.input`.

        A body with state is rehearsed: it runs, but writes into no tensor that it has not made, and what it
        assigns is taken back. Returns the bytes of `u8` memory that the call needs as `scratch=`.
        """
        with _undo.undone(self._body, args, kwargs):
            return self._prepare(*args, **kwargs)

    if TYPE_CHECKING:

        def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
        def __get__(self, instance: object, owner: type | None = None) -> Any: ...

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        module: Any = sys.modules.get(self.__module__)
        if functools.reduce(lambda scope, part: getattr(scope, part, None), name.split("."), module) is self:
            if self.__module__ != "__main__":
                return name
            # This object has taken the function's name, so pickle must be told where to find the function.
            self._body.__qualname__ = f"{name}.__wrapped__"
        return Function, (self._body, self._static, self._device)

    def __repr__(self) -> str:
        return f"tvjit.jit({self._body!r})"


class _Method(functools.partial[Any]):
    """A function under `jit` with its `self`."""

    def prepare(self, /, *args: Any, **kwargs: Any) -> int:
        return cast(Function, self.func).prepare(*self.args, *args, **kwargs)

    # What Python's own methods have.
    __func__ = property(lambda self: self.func)
    __self__ = property(lambda self: self.args[0])
    __doc__ = property(lambda self: self.func.__doc__)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name not in ("__name__", "__qualname__"):
            raise AttributeError(f"a method under jit has no attribute {name!r}")
        return getattr(self.func, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Method) and self.func is other.func and self.args[0] is other.args[0]

    def __hash__(self) -> int:
        return hash((self.func, id(self.args[0])))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Method, (self.func, *self.args)


_core._set_method_type(_Method)


@overload
def jit(
    function: Callable[..., Any],
    /,
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    device: DeviceLike = "cpu",
) -> Function: ...
@overload
def jit(
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    device: DeviceLike = "cpu",
) -> Callable[[Callable[..., Any]], Function]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    device: DeviceLike = "cpu",
) -> Any:
    """Makes `function` take any library's arrays as tensors, with no copy, and evaluate its results.

    It does what it would without `jit`. Its tensors come back fresh and row-major, or are written into
    `out=`. Kernels are compiled for any value of a number, unless that is named as static. `device` serves
    a call with no arrays.
    """
    numbers = [static_argnums] if isinstance(static_argnums, int) else static_argnums
    names = [static_argnames] if isinstance(static_argnames, str) else static_argnames
    decorate = functools.partial(Function, static=[*numbers, *names], device=device)
    return decorate if function is None else decorate(function)
