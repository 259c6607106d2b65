"""Reductions and products: NumPy's types and shapes, the reference's bits, and one order for every layout."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import folds
import tv
import tvjit
from support import ARITHMETIC, LAYOUTS, arrays, assert_same, laid_out, on_device, runs_of

FOLDS = "sum prod min max argmin argmax any all count_nonzero mean var std".split()
WITH_EXP = ["logsumexp", "softmax", "log_softmax"]
BF16 = tv.DTYPES["bf16"]


def noise(*shape, dtype=np.float32):
    """Of many sizes, so that another order of addition gives other bits."""
    rng = np.random.default_rng(0)
    return (rng.standard_normal(shape) * np.exp(rng.standard_normal(shape))).astype(dtype)


def reference(name, *args, **options):
    with np.errstate(all="ignore"):
        return np.asarray(folds.BY_NAME[name](*args, **options))


@given(data=st.data())
def test_a_fold_has_the_references_bits(device, data):
    a = data.draw(arrays([*ARITHMETIC, BF16]))
    axes = st.lists(st.sampled_from(range(a.ndim)), unique=True).map(tuple) if a.ndim else st.just(())
    options = dict(axis=data.draw(st.none() | axes), keepdims=data.draw(st.booleans()))
    for name in data.draw(st.lists(st.sampled_from(FOLDS), min_size=2, max_size=2)):
        try:
            expected = reference(name, a, **options)
        except ValueError:
            with pytest.raises(ValueError, match="hold no elements"):
                getattr(tvjit, name)(on_device(a, device), **options)
        else:
            assert_same(getattr(tvjit, name)(on_device(a, device), **options), expected)


@pytest.mark.parametrize("name", FOLDS)
def test_the_reference_and_the_types_are_numpys(name):
    for dtype in ARITHMETIC:
        a = (np.arange(12).reshape(2, 2, 3) % 5).astype(dtype)
        for options in (dict(), dict(axis=-1), dict(axis=1, keepdims=True)):
            expected = np.asarray(getattr(np, name)(a, **options))
            recorded, meant = getattr(tvjit.asarray(a), name)(**options), reference(name, a, **options)
            assert (recorded.dtype, recorded.shape) == (meant.dtype, meant.shape)
            assert (meant.dtype, meant.shape) == (expected.dtype, expected.shape)
            np.testing.assert_allclose(meant, expected, rtol=2e-3)


@pytest.mark.parametrize("name", ["sum", "var", "softmax"])
@pytest.mark.parametrize("length", [10, 1031])
def test_a_row_has_the_same_bits_alone_in_a_batch_and_in_any_layout(device, name, length):
    a = noise(21, length)
    batch = getattr(on_device(a, device), name)(-1).numpy()
    assert_same(getattr(on_device(a[7], device), name)(-1), batch[7])
    assert_same(getattr(on_device(a[:3], device), name)(-1), batch[:3])
    assert_same(getattr(on_device(a.T.copy(), device), name)(0), batch.T)
    for layout in LAYOUTS[1:-1]:
        assert_same(getattr(on_device(laid_out(a, layout), device), name)(-1), batch)


def test_zeros_at_the_end_and_shards_of_a_power_of_two_change_nothing(device):
    x = on_device(noise(5000), device)
    total = x.sum().numpy()
    assert_same(x.pad([[0, 777]]).sum(), total)
    assert_same(tvjit.stack([x[k : k + 2048].sum().copy() for k in range(0, 5000, 2048)]).sum(), total)


@pytest.mark.parametrize("name", WITH_EXP)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (BF16, 8e-3), (np.float32, 1e-5)])
def test_softmax_and_its_kin_are_close_to_f64(device, name, dtype, tolerance):
    a = (noise(5, 70) + 300).astype(dtype)
    weights = np.exp(a.astype(np.float64) - 300)
    total = weights.sum(-1, keepdims=True)
    exact = dict(
        logsumexp=np.log(total[:, 0]) + 300, softmax=weights / total, log_softmax=np.log(weights / total)
    )
    for result in (getattr(on_device(a, device), name)(-1).numpy(), reference(name, a, -1)):
        assert result.dtype == dtype
        np.testing.assert_allclose(result.astype(np.float64), exact[name], rtol=tolerance, atol=2e-7)


def test_infinite_scores(device):
    inf, nan = np.inf, np.nan
    x = on_device(np.array([[-inf, -inf], [inf, 1], [-inf, 2], [inf, -inf], [nan, inf]], np.float32), device)
    assert_same(x.logsumexp(1), np.array([-inf, inf, 2, inf, nan], np.float32))
    assert_same(x.softmax()[:3], np.array([[nan, nan], [nan, nan], [0, 1]], np.float32))
    assert_same(x.log_softmax()[:3], np.array([[nan, nan], [nan, nan], [-inf, 0]], np.float32))


@pytest.mark.parametrize(
    ("name", "shapes", "extra"),
    [
        ("matmul", [(3,), (3,)], {}),
        ("matmul", [(3,), (2, 3, 4)], {}),
        ("matmul", [(2, 1, 4, 3), (5, 3, 2)], {}),
        ("matmul", [(2, 0), (0, 3)], {}),
        ("vecdot", [(2, 1, 3), (4, 3)], {}),
        ("vecdot", [(3, 4), (3,)], dict(axis=0)),
        ("tensordot", [(2, 3, 4), (3, 4, 5)], {}),
        ("tensordot", [(2,), (3,)], dict(axes=0)),
        ("tensordot", [(2, 3), (4, 2)], dict(axes=(0, 1))),
        ("tensordot", [(3, 2, 4), (4, 5, 3)], dict(axes=([2, 0], [0, -1]))),
        ("ii", [(3, 3)], {}),
        ("iji->ji", [(3, 2, 3)], {}),
        ("ijji,i", [(2, 3, 3, 2), (2,)], {}),
        ("ba, Ac", [(2, 3), (4, 2)], {}),
        ("ij,kl->", [(2, 3), (4, 2)], {}),
        (",i->i", [(), (3,)], {}),
        ("ij,ij->j", [(1, 3), (4, 3)], {}),
        ("i...j,...j->...i", [(2, 4, 1, 3), (5, 3)], {}),
        ("ij,jk,kl,l", [(2, 3), (3, 4), (4, 5), (5,)], {}),
        ("bi,ij,bj->b", [(2, 3), (3, 4), (2, 4)], {}),
    ],
)
def test_product(device, name, shapes, extra):
    name, *first = ("einsum", name) if not hasattr(np, name) else (name,)
    operands = [noise(*shape) for shape in shapes]
    result = getattr(tvjit, name)(*first, *(on_device(a, device) for a in operands), **extra)
    assert_same(result, reference(name, *first, *operands, **extra))
    expected = getattr(np, name)(*first, *operands, **extra)
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize(("left", "right"), ["??", "bb", "Bb", "ie", "ef"])
def test_a_product_has_numpys_type(device, left, right):
    a, b = (np.arange(12).reshape(3, 4) * 9 % 7 * 20).astype(left), np.arange(4).astype(right)
    assert_same(on_device(a, device) @ on_device(b, device), a @ b)


def test_16_bit_floats_are_widened_before_they_are_multiplied(device):
    x = on_device(np.array([300, 300], np.float16), device)
    y = on_device(np.array([300, -299.75], np.float16), device)
    assert (x @ y).item() == tvjit.einsum("i,i", x, y).item() == 75


def test_the_operator_is_lazy_on_either_side_and_writes_in_place():
    a = np.arange(4.0).reshape(2, 2)
    x = tvjit.asarray(a.copy())
    for product in (x @ a, a @ x, a.tolist() @ x, np.matmul(a, x), x.matmul(a)):
        assert not product.is_evaluated
        assert_same(product, a @ a)
    row = x[1]
    x @= x
    assert_same(row, (a @ a)[1])
    with pytest.raises(ValueError, match="does not fit"):
        x @= a[0]
    with pytest.raises(TypeError, match="unsupported operand"):
        x @ None


def test_a_result_of_rank_0_is_an_element_and_any_other_a_value():
    a = np.arange(4.0)
    x = tvjit.asarray(a)
    for total in (x.sum(), x @ np.ones(4), tvjit.einsum("i->", x), x.sum().max(), x.mean() * 4):
        assert (hash(total), f"{total:.1f}") == (hash(6), "6.0")
        with pytest.raises(ValueError):
            total[...] = 0
    for value in (x.sum(()), x.max(()), x[None].min(0)):
        value[0] = 9
        assert (value.tolist(), a[0]) == ([9, 1, 2, 3], 0)


def test_numpys_functions_still_give_arrays():
    x = tvjit.asarray(np.arange(6.0).reshape(2, 3)) + 1
    assert type(np.sum(x, 0)) is type(np.einsum("ij->j", x)) is np.ndarray
    assert (np.max(x, initial=9), np.var(x, ddof=1), np.argmax(x), np.all(x)) == (9, 3.5, 5, True)


def test_jit_skips_a_body_of_reductions(device):
    def attend(x, w):
        scores = tvjit.einsum("ij,kj->ik", x, w) - tvjit.max(x) + x.var(correction=1)
        return (scores.softmax() @ w).argmax(-1), tvjit.sum(scores)

    function = tvjit.jit(attend)
    x, w = on_device(noise(3, 4), device), on_device(noise(5, 4), device)
    function(on_device(np.ones((3, 4), np.float32), device), w)
    with runs_of(attend) as runs:
        results = function(x, w)
    assert not runs
    for result, expected in zip(results, attend(x, w), strict=True):
        assert_same(result, expected.numpy())


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: x.sum(2), np.exceptions.AxisError, "sum: axis 2 is out of range"),
        (lambda x: x[0, 0].softmax(), np.exceptions.AxisError, "rank 0"),
        (lambda x: x.any((0, -2)), ValueError, "any: axis 0 is repeated"),
        (lambda x: x[:0].min(0), ValueError, "min: .* hold no elements"),
        (lambda x: x[:0].argmax(), ValueError, "argmax: .* hold no elements"),
        (lambda x: x.sum(0, np.float32), TypeError, "`keepdims` takes True or False"),
        (lambda x: x.bitcast(tvjit.c64).mean(), TypeError, "mean: c64 has no arithmetic"),
        (lambda x: x.prod(dtype=tvjit.f8e5m2), TypeError, "prod: f8e5m2 has no arithmetic"),
        (lambda x: x @ x, ValueError, r"axis 1 of \[2, 3\] has extent 3"),
        (lambda x: x @ 2, ValueError, r"use \*"),
        (lambda x: x[:, None] @ np.ones((4, 3, 1)), ValueError, "matmul"),
        (lambda x: x.vecdot(x[:, :1]), ValueError, "vecdot"),
        (lambda x: x.tensordot(x, 3), ValueError, "over 3 axes"),
        (lambda x: x.tensordot(x, ([0], [0, 1])), ValueError, "same length"),
        (lambda x: x.tensordot(x, (0, 1, 2)), ValueError, "a pair"),
        (lambda x: tvjit.einsum("ij"), ValueError, "there are 0"),
        (lambda x: tvjit.einsum("i", x), ValueError, "names 1 axes"),
        (lambda x: tvjit.einsum("i1", x), ValueError, "letters"),
        (lambda x: tvjit.einsum("ii", x), ValueError, "extents 2 and 3 in one operand"),
        (lambda x: tvjit.einsum("ij,jk", x, x), ValueError, "'j' has the extent 3 in one operand"),
        (lambda x: tvjit.einsum("ij->k", x), ValueError, "no operand has"),
        (lambda x: tvjit.einsum("ij->ii", x), ValueError, "twice"),
        (lambda x: tvjit.einsum("i...->i", x), ValueError, "needs a '...'"),
    ],
)
def test_error(call, error, words):
    with pytest.raises(error, match=words):
        call(tvjit.asarray(np.ones((2, 3))))
