"""Takes back what a rehearsal of a function has assigned."""

from __future__ import annotations

import collections
import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Iterator
from types import (
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

_MISSING = object()
# The state of Python's own machinery, such as a lock, a queue or a logger, must not go back in time.
_LIBRARIES = sys.stdlib_module_names | {"numpy", "tvjit"}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _differ(a: list[Any], b: list[Any]) -> bool:
    return len(a) != len(b) or any(map(operator.is_not, a, b))


class _State:
    """The attributes, items, cells and globals that some objects lead to."""

    def __init__(self, roots: list[Any]) -> None:
        self._undos: list[Callable[[], None]] = []
        self._seen: dict[int, Any] = {}
        self._open = roots
        # A module or a class leads to too much, so only what the code on the way has a name for counts.
        self._names: set[str] = set()
        self._scopes: dict[int, tuple[Any, set[str]]] = {}
        while self._open:
            while self._open:
                value = self._open.pop()
                if id(value) not in self._seen:
                    self._seen[id(value)] = value
                    self._visit(value)
            for scope, kept in self._scopes.values():
                for name in self._names - kept:
                    self._keep_name(scope, name)
                kept |= self._names

    def restore(self) -> None:
        for undo in self._undos:
            undo()

    def _keep(self, get: Callable[[], Any], put: Callable[[Any], None], remove: Callable[[], None]) -> None:
        before = get()
        self._open.append(before)

        def undo() -> None:
            if get() is not before:
                remove() if before is _MISSING else put(before)

        self._undos.append(undo)

    def _keep_attribute(self, owner: Any, name: str, get: Callable[[], Any]) -> None:
        setter = type if isinstance(owner, type) else object
        self._keep(
            get, lambda value: setter.__setattr__(owner, name, value), lambda: setter.__delattr__(owner, name)
        )

    def _keep_name(self, scope: Any, name: str) -> None:
        if isinstance(scope, type):
            self._keep_attribute(scope, name, lambda: vars(scope).get(name, _MISSING))
        else:
            self._keep(
                lambda: scope.get(name, _MISSING),
                functools.partial(scope.__setitem__, name),
                lambda: scope.pop(name),
            )

    def _keep_items(
        self, container: Any, items: Callable[[], list[Any]], refill: Callable[[list[Any]], Any]
    ) -> None:
        before = items()
        self._open += before

        def undo() -> None:
            if _differ(before, items()):
                container.clear()
                refill(before)

        self._undos.append(undo)

    def _add_scope(self, scope: Any) -> None:
        self._scopes.setdefault(id(scope), (scope, set()))

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, dict):
            pairs = lambda flat: value.update(zip(flat[::2], flat[1::2], strict=True))  # noqa: E731
            self._keep_items(value, lambda: [x for pair in value.items() for x in pair], pairs)
        elif issubclass(kind, (list, set, collections.deque)):
            self._keep_items(
                value, lambda: list(value), value.update if issubclass(kind, set) else value.extend
            )
        elif issubclass(kind, tuple):
            self._open += value
        elif kind is CellType:
            self._keep_attribute(value, "cell_contents", functools.partial(_contents, value))
        elif kind is FunctionType:
            if not _is_library(value.__globals__.get("__name__")):
                self._names.update(_names(value.__code__))
                self._add_scope(value.__globals__)
            self._open += [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        elif kind is MethodType:
            self._open += [value.__func__, value.__self__]
        elif issubclass(kind, functools.partial):
            self._open += [value.func, value.args, value.keywords]
        elif issubclass(kind, (staticmethod, classmethod, property)):
            self._open += [getattr(value, name, None) for name in ("__func__", "fget", "fset")]
        elif issubclass(kind, ModuleType):
            if not _is_library(value.__name__):
                self._add_scope(vars(value))
        elif issubclass(kind, type):
            for base in value.__mro__:
                if not _is_library(base.__module__):
                    self._add_scope(base)
                    self._open.append(vars(base).get("__call__"))
        elif kind.__module__ == "tvjit._jit":
            self._open.append(getattr(value, "_body", None))
        if kind is SimpleNamespace or not (
            _is_library(kind.__module__) or issubclass(kind, (type, ModuleType))
        ):
            self._visit_instance(value)

    def _visit_instance(self, value: Any) -> None:
        self._open.append(type(value))
        with contextlib.suppress(AttributeError):
            self._open.append(object.__getattribute__(value, "__dict__"))
        for base in type(value).__mro__:
            for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
                if isinstance(slot, MemberDescriptorType):
                    self._keep_attribute(value, name, functools.partial(_in_slot, value, slot))


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _in_slot(owner: Any, slot: MemberDescriptorType) -> Any:
    try:
        return slot.__get__(owner)
    except AttributeError:
        return _MISSING


@contextlib.contextmanager
def undone(*roots: Any) -> Iterator[None]:
    """Undoes the block's assignments to the attributes, items, cells and globals that `roots` lead to."""
    state = _State(list(roots))
    try:
        yield
    finally:
        state.restore()
