"""Takes back what a rehearsal of a function has assigned."""

from __future__ import annotations

import collections
import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

_MISSING = object()
# The state of Python's own machinery, such as a lock, a queue or a logger, must not go back in time.
_LIBRARIES = sys.stdlib_module_names | {"numpy", "tvjit"}
_PLAIN_HOLDERS = ("SimpleNamespace", "Namespace")
_IMPLICIT_NAMES = {"__call__", "__getattr__", "__setattr__", "__getitem__", "__setitem__"}
_MOST_ARRAY_BYTES = 64 << 10


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif isinstance(constant, str) and constant.isidentifier():
            yield constant


def _is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _content(holder: Any, slot: Any) -> Any:
    try:
        return slot.__get__(holder)
    except (AttributeError, ValueError):  # The latter is a cell's.
        return _MISSING


def _flat(container: Any) -> list[Any]:
    return (
        [part for pair in container.items() for part in pair] if isinstance(container, dict) else [*container]
    )


def _refill(container: Any, items: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(items[::2], items[1::2], strict=True):
            container[key] = value
    else:
        (container.update if isinstance(container, set) else container.extend)(items)


class _State:
    """The cells, items and small arrays that some objects lead to, and the attributes and globals.

    Of the last two, only those count that the code on the way names. The rest is not the function's to
    change, and may be another thread's.
    """

    def __init__(self, roots: list[Any]) -> None:
        self.undos: list[Callable[[], Any]] = []
        self._open = roots
        self._names = set(_IMPLICIT_NAMES)
        self._scopes: dict[int, dict[str, Any]] = {}  # What each has that has not been followed.
        seen: dict[int, Any] = {}
        while self._open:
            while self._open:
                if id(value := self._open.pop()) not in seen:
                    seen[id(value)] = value
                    self._visit(value)
            for left in self._scopes.values():
                self._open += [left.pop(name) for name in self._names.intersection(left)]

    def _keep_slot(self, holder: Any, slot: Any) -> None:
        before = _content(holder, slot)
        self._open.append(before)

        def undo() -> None:
            if _content(holder, slot) is not before:
                slot.__delete__(holder) if before is _MISSING else slot.__set__(holder, before)

        self.undos.append(undo)

    def _keep_scope(self, scope: Any) -> None:
        """A class, or the dict of an object's attributes or of a module's globals."""
        if id(scope) in self._scopes:
            return
        is_class = isinstance(scope, type)
        now = vars(scope) if is_class else scope
        before, self._scopes[id(scope)] = dict(now), dict(now)

        def undo() -> None:
            for name in self._names.intersection([*before, *now]):
                if name not in before:
                    type.__delattr__(scope, name) if is_class else scope.pop(name)
                elif now.get(name, _MISSING) is not before[name]:
                    (type.__setattr__ if is_class else operator.setitem)(scope, name, before[name])

        self.undos.append(undo)

    def _keep_items(self, container: Any) -> None:
        before = _flat(container)
        self._open += before

        def undo() -> None:
            if len(now := _flat(container)) != len(before) or any(map(operator.is_not, now, before)):
                _refill(container, before)

        self.undos.append(undo)

    def _keep_array(self, array: Any) -> None:
        if array.flags.writeable and array.nbytes <= _MOST_ARRAY_BYTES:
            before = array.copy()
            self.undos.append(lambda: array.tobytes() == before.tobytes() or array.__setitem__(..., before))

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, (dict, list, set, collections.deque)):
            self._keep_items(value)
        elif issubclass(kind, tuple):
            self._open += value
        elif kind is getattr(sys.modules.get("numpy"), "ndarray", None):
            self._keep_array(value)
        elif kind is CellType:
            self._keep_slot(value, CellType.cell_contents)
        elif kind is FunctionType:
            if not _is_library(value.__globals__.get("__name__")):
                self._names.update(_names(value.__code__))
                self._keep_scope(value.__globals__)
            self._open += [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        elif issubclass(kind, (MethodType, functools.partial, staticmethod, classmethod, property)):
            parts = "__func__ __self__ func args keywords fget fset".split()
            self._open += [getattr(value, part, None) for part in parts]
        elif issubclass(kind, ModuleType):
            if not _is_library(value.__name__):
                self._keep_scope(vars(value))
        elif issubclass(kind, type):
            for base in value.__mro__:
                if not _is_library(base.__module__):
                    self._keep_scope(base)
        elif kind.__module__ == "tvjit._jit":
            self._open.append(value._body)
            self._keep_scope(vars(value))
        if kind.__name__ in _PLAIN_HOLDERS or not (_is_library(kind.__module__) or issubclass(kind, type)):
            self._visit_instance(value)

    def _visit_instance(self, value: Any) -> None:
        self._open.append(type(value))
        with contextlib.suppress(AttributeError):
            self._keep_scope(object.__getattribute__(value, "__dict__"))
        for base in type(value).__mro__:
            for slot in vars(base).values() if "__slots__" in vars(base) else ():
                if isinstance(slot, MemberDescriptorType):
                    self._keep_slot(value, slot)


@contextlib.contextmanager
def undone(*roots: Any) -> Iterator[None]:
    """Undoes the block's changes to the state that `roots` lead to."""
    state = _State(list(roots))
    try:
        yield
    finally:
        for undo in state.undos:
            undo()
