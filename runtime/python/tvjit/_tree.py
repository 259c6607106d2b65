"""Takes nested arguments and results apart, into run-time values and a hashable description of the rest."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, TypeAlias

from tvjit import _core


@dataclass(frozen=True, slots=True)
class Static:
    """A value that is part of the signature."""

    key: object
    value: Any = field(compare=False)


@dataclass(frozen=True, slots=True)
class Branch:
    """A tuple, list or dict."""

    kind: type
    keys: tuple[Tree, ...]
    children: tuple[Tree, ...]


# None stands for a run-time value. A pair of a type and a value is a Static that is quicker to look up.
Tree: TypeAlias = Branch | Static | tuple[type, Any] | None


def _is_branch(value: object) -> bool:
    return type(value) in (tuple, list, dict) or (isinstance(value, tuple) and hasattr(value, "_fields"))


def _items(branch: Any) -> Any:
    return branch.values() if type(branch) is dict else branch


def _has_array(value: object) -> bool:
    return any(map(_has_array, _items(value))) if _is_branch(value) else _core._is_array(value)


def _branch(value: Any, children: list[Tree]) -> Branch:
    return Branch(type(value), tuple(map(describe, value)) if type(value) is dict else (), tuple(children))


def _keys(branch: Branch) -> list[Any]:
    return [join(key, iter(())) for key in branch.keys]


def describe(value: Any) -> Tree:
    """All of `value` as part of the signature. 1, 1.0 and True differ there, and so do 0.0 and -0.0."""
    if type(value) in (int, bool, str):
        return type(value), value
    if isinstance(value, Static):
        return value
    if _is_branch(value):
        return _branch(value, [describe(item) for item in _items(value)])
    if isinstance(value, (slice, numbers.Number)):
        return Static((type(value), repr(value)), value)
    try:
        hash(value)
    except TypeError:
        raise TypeError(f"a static argument must be hashable, which {type(value).__name__} is not") from None
    if isinstance(value, frozenset):
        return Static((type(value), frozenset(map(describe, value))), value)
    if is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, each.name, None) for each in fields(value)]
        numbers_in_it = [describe(part) for part in parts if isinstance(part, numbers.Number)]
        return Static((type(value), value, *numbers_in_it), value)
    return type(value), value


def split_argument(value: Any, leaves: list[Any]) -> Tree:
    """Appends the arrays and numbers in `value` to `leaves`. A container with no array in it is static."""
    if type(value) in (int, float) or _core._is_array(value):
        leaves.append(value)
        return None
    if _has_array(value):
        return _branch(value, [split_argument(item, leaves) for item in _items(value)])
    return describe(value)


def split_result(value: Any, leaves: list[Any]) -> Tree:
    """Appends all that is not None or a container to `leaves`."""
    if value is None:
        return describe(None)
    if _is_branch(value):
        return _branch(value, [split_result(item, leaves) for item in _items(value)])
    leaves.append(value)
    return None


def join(tree: Tree, leaves: Iterator[Any]) -> Any:
    """Undoes a split, with other leaves."""
    if tree is None:
        return next(leaves)
    if not isinstance(tree, Branch):
        return tree.value if isinstance(tree, Static) else tree[1]
    items = [join(child, leaves) for child in tree.children]
    if tree.kind is dict:
        return dict(zip(_keys(tree), items, strict=True))
    return tree.kind(items) if tree.kind in (tuple, list) else tree.kind(*items)


def has_keys(tree: Tree) -> bool:
    return isinstance(tree, Branch) and (tree.kind is dict or any(map(has_keys, tree.children)))


def arrange(results: Any, out: Tree) -> Any:
    """`results` in the order of the nesting `out`, whose dicts may list their keys in another."""
    if not isinstance(out, Branch):
        return results
    if out.kind is dict:
        keys = _keys(out)
        if type(results) is not dict or results.keys() != set(keys):
            raise TypeError(f"out has the keys {keys}, but the results in that place do not")
        results = [results[key] for key in keys]
    if type(results) is dict or not _is_branch(results) or len(results) != len(out.children):
        raise TypeError("out takes arrays, nested as the results are")
    return tuple(map(arrange, results, out.children))
