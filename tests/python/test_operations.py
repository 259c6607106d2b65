"""Each method beside the reference in tools/reference/tv.py, with the same spelling of its arguments."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tv
import tvjit
from support import ALL_TYPES, ARITHMETIC, arrays, assert_same, on_device

few = settings(max_examples=settings().max_examples // 5)


def axes(a):
    return st.integers(-a.ndim, a.ndim - 1)


def some_axes(a):
    return st.none() | hnp.valid_tuple_axes(a.ndim)


def indices(draw, low, high, shape=None):
    shape = hnp.array_shapes(min_dims=0, max_dims=2, max_side=3) if shape is None else shape
    return draw(hnp.arrays(st.sampled_from([np.int32, np.int64]), shape, elements=st.integers(low, high)))


def take(draw, a):
    axis, mode = draw(axes(a)), draw(st.sampled_from(["raise", "wrap", "clip", "fill"]))
    reach = a.shape[axis] + (0 if mode == "raise" else 3)
    return dict(index=indices(draw, -reach, reach - 1), axis=axis, mode=mode, value=1)


def take_along_axis(draw, a):
    axis = draw(axes(a))
    return dict(index=indices(draw, -a.shape[axis], a.shape[axis] - 1, a.shape), axis=axis)


def put(draw, a):
    axis, mode = draw(axes(a)), draw(st.sampled_from(["raise", "drop"]))
    index = indices(draw, -a.shape[axis], a.shape[axis] - (mode == "raise"))
    values = draw(arrays([a.dtype], a.take(index, axis, mode="wrap").shape))
    return dict(index=index, values=values, axis=axis, mode=mode)


def pad(draw, a):
    mode = draw(st.sampled_from(["constant", "edge", "reflect", "symmetric", "wrap"]))
    width = st.integers(0, 6)
    return dict(widths=[draw(st.tuples(width, width)) for _ in a.shape], mode=mode, value=1)


def windows(draw, a):
    axis = draw(axes(a))
    return dict(axis=axis, size=draw(st.integers(1, a.shape[axis])), step=draw(st.integers(1, 3)))


# For each method: the least rank, the least extent, and how to draw its keywords or positional arguments.
METHODS = dict(
    reshape=(0, 0, lambda draw, a: draw(st.permutations([*a.shape, 1]))),
    flatten=(0, 0, lambda draw, a: []),
    permute=(0, 0, lambda draw, a: [draw(st.permutations(range(a.ndim)))]),
    transpose=(1, 0, lambda draw, a: dict(a=draw(axes(a)), b=draw(axes(a)))),
    moveaxis=(1, 0, lambda draw, a: dict(source=draw(axes(a)), destination=draw(axes(a)))),
    squeeze=(0, 0, lambda draw, a: dict(axis=None)),
    unsqueeze=(0, 0, lambda draw, a: dict(axis=draw(st.integers(-a.ndim - 1, a.ndim)))),
    broadcast_to=(0, 0, lambda draw, a: [2, *(3 if n == 1 else n for n in a.shape)]),
    flip=(0, 0, lambda draw, a: dict(axis=draw(some_axes(a)))),
    roll=(1, 0, lambda draw, a: dict(shift=draw(st.integers(-9, 9)), axis=draw(some_axes(a)))),
    tile=(0, 0, lambda draw, a: [draw(st.lists(st.integers(0, 3), max_size=3))]),
    repeat=(1, 0, lambda draw, a: dict(count=draw(st.integers(0, 3)), axis=draw(st.none() | axes(a)))),
    diagonal=(2, 0, lambda draw, a: dict(offset=draw(st.integers(-3, 3)), axis1=-1, axis2=0)),
    rearrange=(2, 1, lambda draw, a: ["a b ... -> ... (b a)"]),
    as_strided=(1, 2, lambda draw, a: dict(shape=[2, 2], strides=[-1, a.size - 2], offset=1)),
    bitcast=(1, 1, lambda draw, a: dict(dtype=np.dtype(np.uint8))),
    windows=(1, 1, windows),
    pad=(1, 1, pad),
    take=(1, 1, take),
    take_along_axis=(1, 1, take_along_axis),
    put=(1, 1, put),
    put_add=(1, 1, put),
)


@pytest.mark.parametrize("name", METHODS)
@few
@given(data=st.data())
def test_method(device, name, data):
    min_dims, min_side, draw_arguments = METHODS[name]
    # NumPy cannot make windows over every type of ml_dtypes.
    dtypes = ARITHMETIC if name in ("put_add", "windows") else ALL_TYPES
    a = data.draw(arrays(dtypes, min_dims=min_dims, min_side=min_side))
    drawn = draw_arguments(data.draw, a)
    args, kwargs = ((), drawn) if isinstance(drawn, dict) else (drawn, {})
    expected = getattr(tv.Array(a), name)(*args, **kwargs).a
    if "values" in kwargs:
        kwargs["values"] = on_device(kwargs["values"], device)
    x = on_device(a, device)
    if name.startswith("put"):
        place = x.at[(slice(None),) * (kwargs["axis"] % a.ndim) + (kwargs["index"],)]
        assert_same(
            (place.set if name == "put" else place.add)(kwargs["values"], mode=kwargs["mode"]), expected
        )
    if name != "put":
        assert_same(getattr(x, name)(*args, **kwargs), expected)


@given(data=st.data())
def test_basic_subscripts(device, data):
    a = data.draw(arrays())
    key = data.draw(hnp.basic_indices(a.shape, allow_newaxis=True))
    assert_same(on_device(a, device)[key], a[key])


@given(data=st.data())
def test_subscripts_with_arrays_and_their_assignment(device, data):
    a = data.draw(arrays(min_dims=1, min_side=1))

    def item(n):
        inside = st.integers(-n, n - 1)
        pairs = st.lists(inside, min_size=2, max_size=2)
        return inside | st.slices(n) | pairs | pairs.map(lambda pair: np.array(pair)[:, None])

    key = tuple(data.draw(item(n)) for n in a.shape)
    assert_same(on_device(a, device)[key], a[key])
    values = data.draw(arrays([a.dtype], np.shape(a[key])))
    x, expected = on_device(a.copy("K"), device), a.copy()
    expected[key] = values
    assert_same(x.at[key].set(on_device(values, device)), expected)
    if a.dtype in ARITHMETIC:
        sums = a.copy()
        np.add.at(sums, key, values)
        assert_same(x.at[key].add(on_device(values, device)), sums)
    assert_same(x, a)
    x[key] = on_device(values, device)
    assert_same(x, expected)


@few
@given(data=st.data())
def test_concat_and_stack(device, data):
    a = data.draw(arrays(ARITHMETIC, min_dims=1))
    b, axis = data.draw(arrays(ARITHMETIC, a.shape)), data.draw(axes(a))
    parts = [on_device(a, device), on_device(b, device)]
    assert_same(tvjit.concat(parts, axis=axis), np.concatenate([a, b], axis))
    assert_same(tvjit.concat(parts, axis=None), np.concatenate([a, b], None))
    assert_same(tvjit.stack(parts, axis), np.stack([a, b], axis))


A = np.arange(6, dtype=np.int16).reshape(2, 1, 3)


@pytest.mark.parametrize(
    "call",
    """
    xp.reshape(x, (3, -1))
    xp.permute_dims(x, (2, 0, 1))
    xp.matrix_transpose(x)
    xp.moveaxis(x, 0, -1)
    xp.squeeze(x, axis=1)
    xp.expand_dims(x, axis=-1)
    xp.broadcast_to(x, (2, 2, 3))
    xp.broadcast_arrays(x, x.mT)[1]
    xp.flip(x, axis=(0, 2))
    xp.roll(x, (1, 2), axis=(0, 2))
    xp.tile(x, (2, 1))
    xp.repeat(x, 2, axis=0)
    xp.repeat(x, np.array([2, 0, 1]), axis=2)
    xp.unstack(x, axis=2)[1]
    xp.unstack(x[0, 0])[1]
    xp.split(x, 2)[1]
    xp.split(x, [2], axis=-1)[0]
    xp.split(x, np.array([1, 2]), 2)[2]
    xp.broadcast_to(x, shape=(2, 2, 3))
    xp.broadcast_arrays([1, 2])[0]
    xp.flip([1, 2])
    xp.take(x, [2, 0], axis=2)
    xp.take_along_axis(x, x % 3, axis=-1)
    xp.astype(x, xp.float32)
    xp.clip(x, 1, 4)
    xp.clip(x, max=4)
    xp.clip(x, min=1)
    xp.clip(x, None, 2**20)
    xp.clip(x, -(2**20), None)
    xp.arange(2**63, 2**63 + 2, dtype=xp.uint64)
    xp.arange(2**63 - 2, 2**63 + 2, dtype=xp.uint64)
    xp.arange(2**64 - 1, 2**64 - 8, -3, dtype=xp.uint64)
    xp.arange(2**63 - 3, 2**63 - 1, dtype=xp.int64)
    divmod(x, 4)[1]
    xp.where(x > 2, x, 0.5)
    xp.arange(5)
    xp.arange(np.int8(2), 3, 0.1)
    xp.arange(9, 2, -3, dtype=xp.float32)
    xp.full((2, 3), 1.5)
    xp.full(3, 7, dtype=xp.uint8)
    xp.full(2, 1j)
    xp.full_like(x, 3)
    xp.zeros((2, 0))
    xp.zeros_like(x, dtype=xp.bool)
    xp.ones(2, dtype=xp.complex64)
    xp.ones_like(x)
    xp.empty_like(x)[:0]
    xp.zeros(1, dtype=xp.result_type(x, xp.uint16, 1))
    xp.zeros(1, dtype=xp.result_type(2.0, xp.float16))
    xp.zeros(1, dtype=xp.result_type(xp.int8, xp.uint8, xp.float16))
    x[np.int64(1), ..., -(10**30) : 10**30]
    x[[]]
    x[range(2)]
    +x
    """.strip().splitlines(),
)
def test_array_api_name(call):
    x = tvjit.asarray(A)
    got = eval(call.strip(), dict(xp=x.__array_namespace__(), x=x, np=np))
    assert_same(got, eval(call.strip(), dict(xp=np, x=A, np=np)))


def test_unstack_gives_views_but_elements_that_never_change():
    x = tvjit.asarray(A).copy()
    (row, _), elements = x.unstack(), x[0, 0].unstack()
    x[0] = 9
    assert row.tolist() == [[9, 9, 9]]
    assert [hash(element) for element in elements] == [0, 1, 2]


def test_every_entry_of_the_registry_has_its_name_and_documentation():
    for _, usage, doc in tvjit._core._ENTRIES:
        name = usage.split("(")[0]
        found = getattr(tvjit.Tensor, name[2:]) if name.startswith("x.") else getattr(tvjit, name)
        assert doc in found.__doc__ or name in ("x.put", "arange", "clip", "full")


def test_functions_pickle():
    assert pickle.loads(pickle.dumps(tvjit.roll)) is tvjit.roll


def test_sources_as_tv_spells_them():
    assert_same(tvjit.full(tvjit.f16, [2], 3), np.full(2, 3, np.float16))
    assert_same(tvjit.full(dtype=tvjit.u8, shape=[2], value=3), np.full(2, 3, np.uint8))
    assert_same(tvjit.constant(tvjit.i8, [[1], [2]]), np.array([[1], [2]], np.int8))
    assert tvjit.arange(2**50)[2**49 :][:2].tolist() == [2**49, 2**49 + 1]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: x.reshape(5, 5), ValueError, "25"),
        (lambda x: x.reshape(1.5), TypeError, "float"),
        (lambda x: x.flip(3), np.exceptions.AxisError, "axis 3"),
        (lambda x: x.transpose(0, 2**40), np.exceptions.AxisError, "out of range"),
        (lambda x: x.transpose(), TypeError, "permute, T or mT"),
        (lambda x: x.transpose(2, 0, 1), TypeError, "permute, T or mT"),
        (lambda x: x.transpose((1, 0)), TypeError, "permute, T or mT"),
        (lambda x: x.windows(0), TypeError, r"`size` is missing.*x.windows\(axis, size, step=1\)"),
        (lambda x: x.flip(0, 1), TypeError, "too many.*give a list"),
        (lambda x: x.flip(dim=0), TypeError, r"flip\(self, axis"),
        (lambda x: x.astype(None), TypeError, "`dtype` cannot be None"),
        (lambda x: x.split(2, -1), ValueError, "no 2 equal parts"),
        (lambda x: x.split(0), ValueError, "no 0 equal parts"),
        (lambda x: x.rearrange(), TypeError, r"x.rearrange\(pattern"),
        (lambda x: x.pad(1, 2), TypeError, "str"),
        (lambda x: x.pad([(1, 2, 3)]), ValueError, "not a pair"),
        (lambda x: x.pad(1, "mirror"), ValueError, "reflect"),
        (lambda x: x[2], IndexError, "index 2"),
        (lambda x: x[10**30], IndexError, "int"),
        (lambda x: x[0.5], IndexError, "f64"),
        (lambda x: x[True], IndexError, "bool"),
        (lambda x: x[x > 0], IndexError, "bool"),
        (lambda x: x["a"], IndexError, "str"),
        (lambda x: x[::0], ValueError, "step"),
        (lambda x: x + 2**20, OverflowError, "i16"),
        (lambda x: x + 2**70, OverflowError, "64 bits"),
        (lambda x: x + "a", TypeError, "str"),
        (lambda x: x.astype("text"), TypeError, "text"),
        (lambda x: x.to("tpu"), ValueError, "cpu, cuda"),
        (lambda x: bool(x), ValueError, "one number"),
        (lambda x: len(x[0, 0, 0]), TypeError, "rank 0"),
        (lambda x: iter(x[0, 0, 0]), TypeError, "rank 0"),
        (lambda x: hash(x), TypeError, "unhashable"),
        (lambda x: x.broadcast_to(2**55, 2, 1, 3).copy(), MemoryError, "too large"),
    ],
)
def test_error(call, error, words):
    with pytest.raises(error, match=words):
        call(tvjit.asarray(A))


def test_a_loaded_index_out_of_range_can_be_caught(device):
    x = tvjit.asarray(A, device)
    with pytest.raises(IndexError, match="7"):
        x.take(np.array([0, 7])).numpy()
    tvjit.synchronize(device)
    assert_same(x.take(np.array([0, 5])), A.take([0, 5]))
