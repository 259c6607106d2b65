"""Python functions and `.tv` programs that are recorded once for each signature."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, overload

from tvjit import _core, _tree
from tvjit._core import Tensor
from tvjit._dtypes import DType
from tvjit._interop import asarray
from tvjit._types import ArrayLike, DeviceLike

_MOST_VARIANTS = 256


def _outputs(out: Any) -> tuple[tuple[Any, ...], _tree.Tree]:
    """The arrays in `out`, and their nesting if keys say which result each takes."""
    leaves: list[Any] = []
    nesting = _tree.split_result(out, leaves)
    if not all(map(_core._is_array, leaves)):
        raise TypeError("out takes arrays, nested as the results are")
    return tuple(leaves), nesting if _tree.has_keys(nesting) else None


class _Callable(_core._Function):
    """`_core._Function` runs a call that has only arrays and numbers. Any other comes to `_dispatch`."""

    _own_keywords: frozenset[str] = frozenset(["out", "scratch"])

    def _resolve(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], out: _tree.Tree
    ) -> tuple[_core._Function, tuple[Any, ...]]:
        """The function that serves these arguments, and the arrays and numbers that it takes."""
        raise NotImplementedError

    def _pop(self, name: str, kwargs: dict[str, Any]) -> Any:
        return kwargs.pop(name, None) if name in self._own_keywords else None

    def _dispatch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        out, scratch = (self._pop("out", kwargs), self._pop("scratch", kwargs)) if kwargs else (None, None)
        if out is None and scratch is None:
            function, leaves = self._resolve(args, kwargs, None)
            return function._run(leaves)
        outputs, nesting = _outputs(out)
        function, leaves = self._resolve(args, kwargs, nesting)
        function._run_into(leaves, outputs, scratch)
        return out

    def prepare(self, /, *args: Any, **kwargs: Any) -> int:
        """Compiles for a call with arguments and `out` like these, which may come from `tvjit.input`.

        Returns the bytes of `u8` memory that the call needs as `scratch=`, to neither allocate nor wait.
        """
        outputs, nesting = _outputs(self._pop("out", kwargs))
        function, leaves = self._resolve(args, kwargs, nesting)
        return function._prepare(leaves, outputs)


class _Traced(_Callable):
    """Records `body`, and remembers how its results are nested."""

    def __init__(self, body: Callable[..., Any], device: DeviceLike) -> None:
        super().__init__(device)
        self._body = body
        self._nestings: dict[int, _tree.Tree] = {}  # By the number of tensors in them.

    def _trace(self, *arguments: Tensor) -> list[Any]:
        results: list[Any] = []
        nesting = _tree.split_result(self._body(*arguments), results)
        if self._nestings.setdefault(len(results), nesting) != nesting:
            raise TypeError("the function nests its results otherwise than it did for other arguments")
        is_tuple = nesting == _tree.Branch(tuple, (), (None,) * len(results))
        if len(self._nestings) == 1 and (is_tuple or nesting is None):
            self._returns_tuple = is_tuple
        else:
            self._nests_results = True
        return results

    def _rebuild(self, results: tuple[Tensor, ...]) -> Any:
        return _tree.join(self._nestings[len(results)], iter(results))


def _variant(
    function: Callable[..., Any], device: str, out: _tree.Tree, names: tuple[str, ...], *trees: _tree.Tree
) -> _Traced:
    """`function` for one set of static values. The last of `trees` are the keyword arguments `names`."""

    def body(*tensors: Tensor) -> Any:
        leaves = iter(tensors)
        values = [_tree.join(tree, leaves) for tree in trees]
        split = len(values) - len(names)
        results = function(*values[:split], **dict(zip(names, values[split:], strict=True)))
        return _tree.arrange(results, out)

    return _Traced(body, device)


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


class Function(_Traced):
    """A function under `jit`."""

    __qualname__: str

    def __init__(self, function: Callable[..., Any], static: Iterable[int | str], device: DeviceLike) -> None:
        functools.update_wrapper(self, function, updated=())
        super().__init__(function, device)
        parameters = _parameters(function)
        self._device = _core._device_name(device)
        self._static = _static_arguments(parameters, static)
        self._own_keywords -= {p.name for p in parameters}
        self._takes_flat_calls = not self._static and "out" in self._own_keywords
        self._variant = functools.lru_cache(_MOST_VARIANTS)(
            functools.partial(_variant, function, self._device)
        )

    def _resolve(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], out: _tree.Tree
    ) -> tuple[_core._Function, tuple[Any, ...]]:
        leaves: list[Any] = []
        trees = [
            _tree.describe(value) if key in self._static else _tree.split_argument(value, leaves)
            for key, value in (*enumerate(args), *kwargs.items())
        ]
        is_flat = not (out or kwargs or any(trees))
        return self if is_flat else self._variant(out, tuple(kwargs), *trees), tuple(leaves)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _Method(self, instance)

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


class _Method:
    """A function under `jit` with its `self`, which is static and counts by identity."""

    def __init__(self, function: Function, instance: object) -> None:
        self._function = function
        self._self = _tree.Static(id(instance), instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(self._self, *args, **kwargs)

    def prepare(self, /, *args: Any, **kwargs: Any) -> int:
        return self._function.prepare(self._self, *args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Method, (self._function, self._self.value)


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
    """Records `function` once for each signature, and then runs its kernels with no graph built.

    Arrays, ints and floats are run-time values, and arrive as tensors. So are those in a tuple, list or dict
    that holds an array. Any other argument, and any that is named as static, is part of the signature.
    Results are fresh row-major tensors, or are written into `out=`. `device` serves a call with no arrays.
    """
    numbers = [static_argnums] if isinstance(static_argnums, int) else static_argnums
    names = [static_argnames] if isinstance(static_argnames, str) else static_argnames
    decorate = functools.partial(Function, static=[*numbers, *names], device=device)
    return decorate if function is None else decorate(function)


class Port(NamedTuple):
    """An input or an output of a program."""

    name: str
    dtype: DType
    shape: tuple[int, ...]


class Program(_Callable):
    """A `.tv` program. A call takes its inputs, and returns a tuple of evaluated row-major tensors."""

    def __init__(self, text: str, file_name: str, device: DeviceLike) -> None:
        self._program = _core._Program.parse(text, file_name)
        super().__init__(device, self._program)
        self._options = file_name, _core._device_name(device)
        self.text = text
        self.inputs = tuple(Port(*port) for port in self._program.inputs())
        self.outputs = tuple(Port(*port) for port in self._program.outputs())

    def _resolve(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], out: _tree.Tree
    ) -> tuple[_core._Function, tuple[Any, ...]]:
        if out:
            raise TypeError("a program's out takes a tuple of arrays, in the order of its outputs")
        names = [port.name for port in self.inputs]
        if len(args) > len(names) or set(kwargs) != set(names[len(args) :]):
            raise TypeError(f"the program takes the inputs ({', '.join(names)})")
        given = zip((*args, *(kwargs[name] for name in names[len(args) :])), self.inputs, strict=True)
        return self, tuple(x if _core._is_array(x) else asarray(x, dtype=port.dtype) for x, port in given)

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


@functools.lru_cache(_MOST_VARIANTS)
def _parse_cached(text: str, file_name: str, device: str) -> Program:
    """A worker that is sent one program with each task then records it once."""
    return Program(text, file_name, device)


def parse(text: str, file_name: str = "<text>", *, device: DeviceLike = "cpu") -> Program:
    """Checks a program in the `.tv` text form. `device` serves one that has no inputs."""
    return Program(text, file_name, device)
