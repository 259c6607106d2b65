import itertools
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tv
import tvjit
from support import ARITHMETIC, arrays, assert_same, on_device

ARITHMETIC_OPERATORS = "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()
OPERATORS = [*ARITHMETIC_OPERATORS, *"lt le gt ge eq ne".split()]
SCALARS = [True, 1, 300, -1, 1.5]


def outcome(function, *operands):
    """The type of the result, or the kind of error."""
    try:
        with np.errstate(all="ignore"):
            return np.dtype(function(*operands).dtype).name
    except (TypeError, OverflowError, ValueError) as error:
        return next(kind for kind in (TypeError, OverflowError, ValueError) if isinstance(error, kind))


def assert_same_outcomes(ours, theirs, cases):
    """Each case lists dtypes, which stand for arrays, and scalars."""

    def operands(case, wrap):
        return [wrap(np.ones(1, x)) if isinstance(x, np.dtype) else x for x in case]

    found = [
        (case, outcome(ours, *operands(case, tvjit.asarray)), outcome(theirs, *operands(case, np.asarray)))
        for case in cases
    ]
    assert [row for row in found if row[1] != row[2]] == []


def pairs():
    others = [*ARITHMETIC, *SCALARS, *(dtype.type(1) for dtype in ARITHMETIC)]
    return [*itertools.product(ARITHMETIC, others), *itertools.product(others[len(ARITHMETIC) :], ARITHMETIC)]


@pytest.mark.parametrize("name", OPERATORS)
def test_promotion_of_operator(name):
    function = getattr(operator, f"__{name}__")
    assert_same_outcomes(function, function, pairs())


@pytest.mark.parametrize("name", ARITHMETIC_OPERATORS)
def test_promotion_in_place(name):
    function = getattr(operator, f"__i{name}__")

    # With no elements, nothing is compiled.
    def on_empty(x, y):
        return function(x[:0], y[:0] if np.ndim(y) else y)

    assert_same_outcomes(on_empty, on_empty, itertools.product(ARITHMETIC, [*ARITHMETIC, True, 1, 300, 1.5]))


@pytest.mark.parametrize(
    "name", "negative bitwise_invert abs floor ceil trunc round sqrt exp log tanh sin cos isnan".split()
)
def test_promotion_of_function(name):
    assert_same_outcomes(getattr(tvjit, name), getattr(np, name), itertools.product(ARITHMETIC))


@pytest.mark.parametrize("name", ["rsqrt", "sigmoid", "erf"])
def test_functions_that_numpy_lacks(device, name):
    assert_same_outcomes(getattr(tvjit, name), np.sqrt, itertools.product(ARITHMETIC))
    a = np.linspace(-9, 9, 101)
    (expected,) = tv.run(f"output({name}(input(f64, [101])))", [a])
    np.testing.assert_allclose(getattr(tvjit, name)(on_device(a, device)).numpy(), expected, rtol=2e-15)


def test_promotion_of_choices():
    assert_same_outcomes(tvjit.minimum, np.minimum, pairs())
    assert_same_outcomes(tvjit.where, np.where, [(np.dtype(bool), *pair) for pair in pairs()])


@given(data=st.data(), name=st.sampled_from([name for name in OPERATORS if name != "pow"]))
def test_values_of_operator(device, name, data):
    shapes = data.draw(hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=4)).input_shapes
    a, b = (data.draw(arrays(ARITHMETIC, shape)) for shape in shapes)
    function = getattr(operator, f"__{name}__")
    if isinstance(outcome(function, a, b), str):
        with np.errstate(all="ignore"):
            assert_same(function(on_device(a, device), on_device(b, device)), function(a, b))


@given(a=arrays([*ARITHMETIC, tv.DTYPES["bf16"]]), dtype=st.sampled_from([*ARITHMETIC, tv.DTYPES["f8e5m2"]]))
def test_values_of_cast(device, a, dtype):
    with np.errstate(all="ignore"):
        assert_same(on_device(a, device).astype(dtype), tv.Array(a).astype(dtype).a)


@pytest.mark.parametrize("dtype", [*ARITHMETIC, tv.DTYPES["bf16"]], ids=str)
def test_trunc_has_numpys_bits(device, dtype):
    sizes = [0.0, 0.5, 1.0, 1.5, 2.5, 100.75, 2**23 - 0.5, 2**52 - 0.5, 1e30, 1e-40, np.inf]
    with np.errstate(all="ignore"):
        a = np.array([*sizes, *np.negative(sizes)]).astype(dtype)
    assert tvjit.trunc(on_device(a, device)).numpy().tobytes() == np.trunc(a).tobytes()
    assert_same(tvjit.trunc(on_device(np.array([np.nan]), device)), [np.nan])


def test_numpy_scalars_and_lists_follow_a_tensor_to_its_device(device):
    a = np.arange(3, dtype=np.int8)
    x = tvjit.asarray(a, device)
    assert_same(np.float32(2) * x + [1, 2, 3], np.float32(2) * a + [1, 2, 3])
    assert_same(np.int64(1) < x, np.int64(1) < a)


def test_an_array_on_the_left_stays_lazy():
    a = np.arange(3.0)
    for result in (a - tvjit.asarray(a * 2), a < tvjit.asarray(a), np.sqrt(tvjit.asarray(a))):
        assert not result.is_evaluated
    assert_same(a - tvjit.asarray(a * 2), -a)


def test_numpy_does_what_tvjit_lacks():
    a = np.arange(3.0)
    x = tvjit.asarray(a.copy()) + 1
    np.testing.assert_array_equal(np.arctan(x), np.arctan(a + 1))
    assert np.sum(x) == 6
    same = a
    same += x
    assert same is a
    assert a.tolist() == [1, 3, 5]
    with pytest.raises(TypeError, match="cannot write"):
        np.add(a, a, out=x)


def test_an_unknown_operand_gets_its_turn():
    class Other:
        def __radd__(self, left):
            return "other"

    x = tvjit.arange(3)
    assert x + Other() == "other"
    assert operator.eq(x, None) is False
