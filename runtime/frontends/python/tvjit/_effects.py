"""What the bytecode of a function with state suggests that it does. Unlike `_purity`, it proves nothing."""

from __future__ import annotations

import dis
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from tvjit._dtypes import numpy
from tvjit._purity import ATTRIBUTES

_CONSTANT_PARTS = ("LOAD_CONST", "LOAD_SMALL_INT", "BUILD_SLICE", "BUILD_TUPLE", "EXTENDED_ARG")
_LOADS = ("LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF", "STORE_FAST_LOAD_FAST")


def code_of(function: Any) -> CodeType | None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code if isinstance(code, CodeType) else None


def _is_constant_subscript(before: list[dis.Instruction], operands: int) -> bool:
    for step in reversed(before):
        if step.opname not in _CONSTANT_PARTS:
            return False
        if (operands := operands - dis.stack_effect(step.opcode, step.arg)) == 0 and "LOAD" in step.opname:
            return True
    return False


@functools.lru_cache(1024)
def computes_starts(code: CodeType) -> bool:
    """Whether it has a `narrow`, or a subscript that is no constant."""
    steps = list(dis.get_instructions(code))
    return "narrow" in code.co_names or any(
        not _is_constant_subscript(steps[:k], 2 if step.opname.endswith("SLICE") else 1)
        for k, step in enumerate(steps)
        if step.opname in ("BINARY_SUBSCR", "BINARY_SLICE", "STORE_SUBSCR", "STORE_SLICE")
        or step.argrepr == "[]"
    )


def _writes(step: dis.Instruction) -> bool:
    """Whether it is `a[i] = b`, `a += b`, or a method that works in place, such as PyTorch's `add_`."""
    if step.opname in ATTRIBUTES:
        return step.argval in ("fill", "put", "sort") or (step.argval[-1] == "_" and step.argval[0] != "_")
    return step.opname in ("STORE_SUBSCR", "STORE_SLICE") or (
        step.opname == "BINARY_OP" and "=" in step.argrepr
    )


def _written_paths(code: CodeType) -> Iterator[tuple[str, ...]]:
    """The name and the attributes with which each write begins, which is where its source text does."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("COPY", "EXTENDED_ARG")]
    starts = {(at.lineno, at.col_offset) for step in steps if _writes(step) and (at := step.positions)}
    for k, step in enumerate(steps):
        if not step.opname.startswith(_LOADS) or not (at := step.positions):
            continue
        # Two instructions that have been joined have the position of the first.
        *first, last = step.argval if isinstance(step.argval, tuple) else [step.argval]
        begins_a_write = (at.lineno, at.col_offset) in starts
        if first and begins_a_write:
            yield (first[0],)
        elif begins_a_write or (first and any(at.lineno == line for line, _ in starts)):
            path = [last]
            while (after := steps[k + len(path)]).opname in ATTRIBUTES and not _writes(after):
                path.append(after.argval)
            yield tuple(path)


def _resolve(frame: FrameType, name: str, *attributes: str) -> Any:
    value = frame.f_locals.get(name, frame.f_globals.get(name))
    for attribute in attributes:
        is_computed = isinstance(getattr(type(value), attribute, None), property)
        value = None if is_computed else getattr(value, attribute, None)
    return value


def _bytes_of(array: Any) -> tuple[int, int]:
    """The addresses between which an array of NumPy, PyTorch or CuPy lies. Nothing for anything else."""
    if "numpy" in sys.modules and isinstance(array, numpy().ndarray):
        return tuple(numpy().lib.array_utils.byte_bounds(array))
    if hasattr(type(array), "untyped_storage"):
        storage = array.untyped_storage()
        return storage.data_ptr(), storage.data_ptr() + storage.nbytes()
    if hasattr(type(array), "__cuda_array_interface__"):
        start = array.__cuda_array_interface__["data"][0]
        return start, start + array.nbytes
    return 0, 0


@functools.lru_cache(1024)
def overwrite_check(code: CodeType) -> Callable[[int, int], bool] | None:
    """Tells, while `code` runs, whether it has a write into another library's array between two addresses."""
    paths = set(_written_paths(code))

    def may_overwrite(begin: int, end: int) -> bool:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_code != code:
            frame = frame.f_back
        spans = [_bytes_of(_resolve(frame, *path)) for path in paths] if frame else []
        return any(low < end and begin < high for low, high in spans)

    return may_overwrite if paths else None
