"""Proves from its bytecode that a function depends only on its arguments, and changes nothing else.

The arguments are tensors, constants and containers of those. All that such a body can reach besides is what
it loads by name, so it is enough to check each of those things, and to guard that the names keep them.
"""

from __future__ import annotations

import builtins
import dis
import functools
import math
import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, TypeAlias

import tvjit
from tvjit._dtypes import DType

# A dict and a key, or another object and an attribute; then the value, unless the key must be missing.
Guard: TypeAlias = tuple[Any, ...]

# The instructions that touch only the stack, the locals and what they hold. A new one is not trusted.
_HARMLESS = tuple(
    """BINARY_ BUILD_ CALL COMPARE_OP CONTAINS_OP CONVERT_VALUE COPY DELETE_FAST DELETE_SUBSCR DICT_
    END_FOR EXTENDED_ARG FORMAT_ FOR_ITER GET_ITER JUMP_ KW_NAMES LIST_ LOAD_ASSERTION_ERROR LOAD_CLOSURE
    LOAD_COMMON_CONSTANT LOAD_CONST LOAD_FAST LOAD_SMALL_INT MAKE_ MAP_ADD NOP NOT_TAKEN POP_ITER
    POP_JUMP_ POP_TOP PRECALL PUSH_NULL RAISE_VARARGS RERAISE RESUME RETURN_ SET_ADD
    SET_FUNCTION_ATTRIBUTE SET_UPDATE STORE_FAST STORE_SLICE STORE_SUBSCR SWAP TO_BOOL UNARY_ UNPACK_
    YIELD_VALUE""".split()
)
ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
# These lead to the interpreter's insides, or tell a stand-in from the tensor that it stands for.
_TELLING = ("_", "gi_", "is_evaluated", "mro")
_BUILTINS = """abs all any bool dict divmod enumerate filter float int isinstance len list map max min pow
    range reversed round slice sorted str sum tuple zip AssertionError IndexError NotImplementedError
    RuntimeError TypeError ValueError""".split()
_WITH_EFFECTS = """cuda_device_count current_stream dump input jit parse poll_errors stats stream
    synchronize""".split()


class _ImpureError(Exception):
    pass


@functools.cache
def _trusted() -> dict[int, object]:
    """The functions and types that have no effect but on their arguments, by identity."""
    ours = [
        value
        for name, value in vars(tvjit).items()
        if callable(value) and name not in _WITH_EFFECTS and not name.startswith("_")
        if not isinstance(value, type)
    ]
    maths = [value for value in vars(math).values() if isinstance(value, BuiltinFunctionType)]
    return {id(x): x for x in (*ours, *maths, tvjit.Tensor, *(getattr(builtins, name) for name in _BUILTINS))}


def is_constant(value: object) -> bool:
    if type(value) in (tuple, frozenset):
        return all(map(is_constant, value))  # type: ignore[call-overload]
    if type(value) is slice:
        return is_constant((value.start, value.stop, value.step))
    if value is None or value is ... or type(value) in (bool, int, float, complex, str, bytes, range, DType):
        return True
    # NumPy's scalars have methods that write files, so only their types count.
    numpy = sys.modules.get("numpy")
    return numpy is not None and any(value is numpy.dtype(code).type for code in "?bhilBHILefdFD")


def is_same_constant(a: Any, b: Any) -> bool:
    """Whether two nestings of results are equal, down to their types. NotImplemented stands for a tensor."""
    if type(a) is not type(b):
        return False
    if type(a) is dict:
        return is_same_constant(list(a.items()), list(b.items()))
    if type(a) in (tuple, list):
        return len(a) == len(b) and all(map(is_same_constant, a, b))
    return a is NotImplemented or (is_constant(a) and repr(a) == repr(b))


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if type(container) is dict else list(container)


def have_been_used(copies: list[tuple[Any, Any]], results: Any) -> bool:
    """Whether a list or dict differs from the copy of it that it is paired with, or is inside `results`."""
    if any(list(map(id, _items(now))) != list(map(id, _items(before))) for now, before in copies):
        return True
    given, found = {id(now) for now, _ in copies}, [results]
    for item in found:
        if id(item) in given:
            return True
        if type(item) in (tuple, list, dict):
            if type(item) is not tuple:
                given.add(id(item))  # Nor could a copy of the results hold one twice.
            found += _items(item)
    return False


def _loads(code: CodeType, outside: frozenset[str]) -> Iterator[tuple[bool, list[str]]]:
    """What `code` loads by name: whether that is a cell, and the name with the attributes that follow it."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for k, step in enumerate(steps):
        if step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_DEREF" and step.argval in outside):
            path = [step.argval]
            while (after := steps[k + len(path)]).opname in ATTRIBUTES:
                path.append(after.argval)
            yield step.opname == "LOAD_DEREF", path
        elif step.opname in ATTRIBUTES:
            if step.argval.startswith(_TELLING):
                raise _ImpureError
        elif step.opname == "IS_OP":
            # Stand-ins for one array that is given twice are two.
            other = steps[k - 1]
            if step.is_jump_target or other.opname != "LOAD_CONST" or type(other.argval) in (int, float):
                raise _ImpureError
        elif step.opname in ("LOAD_DEREF", "STORE_DEREF"):
            if step.argval in outside:
                raise _ImpureError
        elif not step.opname.startswith(_HARMLESS):
            raise _ImpureError
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _loads(inner, outside.intersection(inner.co_freevars))


class _Proof:
    def __init__(self) -> None:
        self.guards: dict[tuple[int, str], Guard] = {}
        self._functions: set[FunctionType] = set()

    def check(self, value: object) -> None:
        if isinstance(value, tvjit.Function):
            self.check(value._body)
        elif id(value) in _trusted() or is_constant(value):
            pass
        elif isinstance(value, FunctionType) and not vars(value):
            self._check_function(value)
        else:
            raise _ImpureError

    def _guarded(self, holder: Any, name: str) -> Any:
        value = holder[name] if type(holder) is dict else getattr(holder, name)
        self.guards[id(holder), name] = holder, name, value
        return value

    def _global(self, function: FunctionType, name: str) -> Any:
        if type(function.__globals__) is not dict:
            raise _ImpureError
        if name in function.__globals__:
            return self._guarded(function.__globals__, name)
        self.guards[id(function.__globals__), name] = function.__globals__, name
        return self._guarded(function.__builtins__, name)

    def _check_function(self, function: FunctionType) -> None:
        if function in self._functions:
            return
        self._functions.add(function)
        code = self._guarded(function, "__code__")
        if function.__defaults__:
            for default in self._guarded(function, "__defaults__"):
                self.check(default)
        if function.__kwdefaults__:
            for name in self._guarded(function, "__kwdefaults__"):
                self.check(self._guarded(function.__kwdefaults__, name))
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for is_cell, (name, *attributes) in _loads(code, frozenset(cells)):
            value = self._guarded(cells[name], "cell_contents") if is_cell else self._global(function, name)
            while type(value) is ModuleType and attributes:
                value = self._guarded(vars(value), attributes.pop(0))
            # What a function under `jit` has as attributes is anybody's to change.
            if attributes and isinstance(value, tvjit.Function):
                raise _ImpureError
            self.check(value)


def guards_for(function: object) -> list[Guard] | None:
    """What must stay so for `function` to be pure, or None if that cannot be shown."""
    proof = _Proof()
    try:
        proof.check(function)
    except (_ImpureError, KeyError, ValueError):  # The last two for a name that has no value yet.
        return None
    return list(proof.guards.values())
