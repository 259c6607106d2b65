"""The meaning of the reductions and products, on NumPy's arrays.

NumPy's own float sums depend on the layout, so the order is spelled out here. Everything is exact, bit for
bit, but for the three that use NumPy's `exp` and `log`: `logsumexp`, `softmax` and `log_softmax`.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

Axes = int | Sequence[int] | None


def pair_tree(a: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
    """Combines neighbours along the last axis, again and again. An odd last one waits for the next round."""
    if a.shape[-1] == 0:
        return np.full(a.shape[:-1], combine.identity, a.dtype)
    while (n := a.shape[-1]) > 1:
        a = np.concatenate([combine(a[..., 0 : n - 1 : 2], a[..., 1::2]), a[..., n - n % 2 :]], -1)
    return a[..., 0]


def saturated(a: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats as integers. NaN gives 0."""
    limits, wide = np.iinfo(dtype), np.asarray(a, np.float64)
    inside = np.where((wide > limits.min) & (wide < limits.max), wide, 0).astype(dtype)
    return np.where(wide <= limits.min, limits.min, np.where(wide >= limits.max, limits.max, inside))


def _is_float(dtype: np.dtype) -> bool:
    return "float" in dtype.name


def _widened(a: Any) -> np.ndarray:
    array = np.asarray(a)
    if array.dtype.kind == "c" or array.dtype.name.startswith("float8"):
        raise TypeError(f"{array.dtype} has no arithmetic")
    return array.astype(np.float32) if _is_float(array.dtype) and array.itemsize == 2 else array


def _along_rows(
    function: Callable[[np.ndarray], Any], a: np.ndarray, axis: Axes, keepdims: bool
) -> np.ndarray:
    """Folds with a function of the last axis, which is given the row-major flattening of `axis` there."""
    axes = sorted(range(a.ndim) if axis is None else normalize_axis_tuple(tuple(np.atleast_1d(axis)), a.ndim))
    others = [k for k in range(a.ndim) if k not in axes]
    shape = [a.shape[k] for k in others] + [math.prod(a.shape[k] for k in axes)]
    folded = np.asarray(function(a.transpose(others + axes).reshape(shape)))
    return np.expand_dims(folded, axes) if keepdims else folded


def _accumulate(
    combine: np.ufunc, x: Any, axis: Axes = None, keepdims: bool = False, dtype: np.dtype | None = None
) -> np.ndarray:
    a = np.asarray(x)
    if dtype is None:
        dtype = a.dtype if a.dtype.kind not in "biu" else np.dtype("u8" if a.dtype.kind == "u" else "i8")
    a = saturated(a, dtype) if _is_float(a.dtype) and dtype.kind in "iu" else a.astype(dtype)
    return _along_rows(lambda rows: pair_tree(rows, combine), _widened(a), axis, keepdims).astype(dtype)


def _least(rows: np.ndarray) -> Any:
    least = rows.min(-1)
    if not _is_float(rows.dtype):
        return least
    return np.where(least == 0, np.where(np.signbit(rows).any(-1), -abs(least), abs(least)), least)


def _greatest(rows: np.ndarray) -> Any:
    return -_least(-rows) if _is_float(rows.dtype) else rows.max(-1)


def _extreme(function: Callable[[np.ndarray], Any], x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    return _along_rows(function, _widened(x), axis, keepdims).astype(np.asarray(x).dtype)


def _as_numpy(function: Callable[..., Any], x: Any, axis: Axes = None, keepdims: bool = False) -> np.ndarray:
    return _along_rows(lambda rows: function(rows, axis=-1), _widened(x), axis, keepdims)


def _statistic(function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    """Gives `function` floats of at least 32 bits, and rounds its result once."""

    def rounded(x: Any, *args: Any, **options: Any) -> np.ndarray:
        a = np.asarray(x)
        a = a.astype(np.float64) if a.dtype.kind in "biu" else a
        return np.asarray(function(_widened(a), *args, **options)).astype(a.dtype)

    return rounded


def _mean(a: np.ndarray, axis: Axes = None, keepdims: bool = False, correction: float = 0) -> np.ndarray:
    def of_rows(rows: np.ndarray) -> Any:
        return pair_tree(rows) / rows.dtype.type(max(rows.shape[-1] - correction, 0))

    return _along_rows(of_rows, a, axis, keepdims)


def _var(a: np.ndarray, axis: Axes = None, keepdims: bool = False, correction: float = 0) -> np.ndarray:
    return _mean(np.asarray(np.square(a - _mean(a, axis, True))), axis, keepdims, correction)


def _logsumexp(a: np.ndarray, axis: Axes = None, keepdims: bool = False) -> np.ndarray:
    def of_rows(rows: np.ndarray) -> Any:
        top = rows.max(-1, initial=-np.inf)
        shift = np.where(np.isfinite(top), top, 0)
        return np.log(pair_tree(np.exp(rows - shift[..., None]))) + shift

    return _along_rows(of_rows, a, axis, keepdims)


def _below_maximum(a: np.ndarray, axis: Axes) -> Any:
    return a - _along_rows(lambda rows: rows.max(-1, initial=-np.inf), a, axis, True)


def _softmax(a: np.ndarray, axis: Axes = -1) -> Any:
    weights = np.exp(_below_maximum(a, axis))
    return weights / _accumulate(np.add, weights, axis, True)


def _log_softmax(a: np.ndarray, axis: Axes = -1) -> Any:
    shifted = _below_maximum(a, axis)
    return shifted - np.log(_accumulate(np.add, np.exp(shifted), axis, True))


def _contract(operands: Sequence[Any], labels: Sequence[Sequence[int]], result: Sequence[int]) -> np.ndarray:
    """Multiplies from left to right. A label is summed once neither `result` nor a later operand has it.

    Those that one operand alone has are summed before it is multiplied. Labels that are summed together count
    as their flattening, in the order in which they first appear.
    """
    dtype = np.result_type(*map(np.asarray, operands))
    layout = list(dict.fromkeys([*result, *(label for own in labels for label in own)]))

    def summed(a: np.ndarray, which: set[int]) -> np.ndarray:
        return _along_rows(pair_tree, a, [layout.index(label) for label in which - set(result)], True)

    product, earlier = np.zeros(()), set[int]()
    for k, (operand, own) in enumerate(zip(operands, labels, strict=True)):
        later = {label for others in labels[k + 1 :] for label in others}
        present = [label for label in layout if label in own]
        factor = np.einsum(_widened(np.asarray(operand).astype(dtype)), list(own), present)
        factor = np.expand_dims(factor, [axis for axis, label in enumerate(layout) if label not in own])
        factor = summed(factor, set(own) - earlier - later)
        product = summed(np.asarray(product * factor), (set(own) & earlier) - later) if k else factor
        earlier |= set(own)
    return product.reshape(product.shape[: len(result)]).astype(dtype)


def _require_equal(a: Sequence[int], b: Sequence[int]) -> None:
    if list(a) != list(b):
        raise ValueError(f"the contracted extents {a} and {b} differ")


def _matmul(x: Any, y: Any) -> np.ndarray:
    a, b = np.asarray(x), np.asarray(y)
    _require_equal([a.shape[-1]], [b.shape[-2:][0]])
    return _einsum(
        {
            (False, False): "k,k->",
            (False, True): "k,...kj->...j",
            (True, False): "...ik,k->...i",
            (True, True): "...ik,...kj->...ij",
        }[a.ndim > 1, b.ndim > 1],
        a,
        b,
    )


def _vecdot(x: Any, y: Any, axis: int = -1) -> np.ndarray:
    a, b = np.moveaxis(x, axis, -1), np.moveaxis(y, axis, -1)
    _require_equal(a.shape[-1:], b.shape[-1:])
    return _einsum("...k,...k->...", a, b)


def _tensordot(x: Any, y: Any, axes: int | Sequence[Any] = 2) -> np.ndarray:
    a, b = np.asarray(x), np.asarray(y)
    pair = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    own, others = normalize_axis_tuple(pair[0], a.ndim), normalize_axis_tuple(pair[1], b.ndim)
    _require_equal([a.shape[k] for k in own], [b.shape[k] for k in others])
    count = len(own)
    a, b = np.moveaxis(a, own, range(-count, 0)), np.moveaxis(b, others, range(count))
    every = range(a.ndim + b.ndim - count)
    return _contract(
        [a, b], [every[: a.ndim], every[a.ndim - count :]], [*every[: a.ndim - count], *every[a.ndim :]]
    )


def _einsum(subscripts: str, *operands: Any) -> np.ndarray:
    # NumPy judges the subscripts, on operands whose long axes have been cut short.
    arrays = [np.asarray(operand) for operand in operands]
    np.einsum(subscripts, *(np.zeros(np.minimum(a.shape, 2).astype(int)) for a in arrays))
    before, arrow, after = subscripts.replace(" ", "").replace("...", ".").partition("->")
    terms = before.split(",")
    letters = sorted(set(before) - set(",."))
    if not arrow:
        after = "." + "".join(letter for letter in letters if before.count(letter) == 1)
    unnamed = [a.ndim - len(term.replace(".", "")) for term, a in zip(terms, arrays, strict=True)]

    def labels(term: str, count: int) -> list[int]:
        dots = [len(letters) + k for k in reversed(range(count))]
        return [label for mark in term for label in (dots if mark == "." else [letters.index(mark)])]

    return _contract(arrays, list(map(labels, terms, unnamed)), labels(after, max(unnamed)))


BY_NAME: dict[str, Callable[..., Any]] = {
    "sum": functools.partial(_accumulate, np.add),
    "prod": functools.partial(_accumulate, np.multiply),
    "min": functools.partial(_extreme, _least),
    "max": functools.partial(_extreme, _greatest),
    "argmin": functools.partial(_as_numpy, np.argmin),
    "argmax": functools.partial(_as_numpy, np.argmax),
    "any": functools.partial(_as_numpy, np.any),
    "all": functools.partial(_as_numpy, np.all),
    "count_nonzero": functools.partial(_as_numpy, np.count_nonzero),
    "mean": _statistic(_mean),
    "var": _statistic(_var),
    "std": _statistic(lambda *args, **options: np.sqrt(_var(*args, **options))),
    "logsumexp": _statistic(_logsumexp),
    "softmax": _statistic(_softmax),
    "log_softmax": _statistic(_log_softmax),
    "matmul": _matmul,
    "vecdot": _vecdot,
    "tensordot": _tensordot,
    "einsum": _einsum,
}
