"""A write lands, or is refused."""

import copy
import pickle

import numpy as np
import pytest

import tvjit
from support import assert_same


def test_one_element_is_a_value(device):
    x = tvjit.asarray(np.arange(3), device)
    x[0], x[2] = x[2], x[0]
    x[1] += 10
    assert x.tolist() == [2, 11, 0]


def test_a_list_is_read_as_the_type_of_its_destination(device):
    x = tvjit.zeros(2, dtype=tvjit.u64, device=device)
    x[:] = [2**64 - 1, 1]
    assert_same(x, np.array([2**64 - 1, 1], np.uint64))
    with pytest.raises(OverflowError):
        x[:] = [-1, 1]


def test_a_bad_index_changes_nothing(device):
    x = tvjit.asarray(np.arange(3), device)
    with pytest.raises(IndexError):
        x.put_in_place(np.array([0, 3]), 9)
        tvjit.synchronize(device)
    x.put_in_place(np.array([0, 3, -1]), 9, mode="drop")
    assert x.tolist() == [9, 1, 2]


def test_flatten_is_a_value():
    a = np.arange(4).reshape(2, 2)
    tvjit.asarray(a).flatten()[0] = 9
    assert a[0, 0] == 0


def test_element_is_immutable(device):
    x = tvjit.asarray(np.arange(4), device)
    s, sums = x[0], []
    for v in x:
        s += v
        sums.append(s)
    assert [int(s) for s in sums] == [0, 1, 3, 6]
    for element in (x[1], x[1] * 2, -x[1], x[x[1]], x.take(1), x[1].astype(tvjit.f32)):
        before = element.item()
        element.reshape(1)[0] = 9
        with pytest.raises(ValueError, match="read-only"):
            np.copyto(element, 9)
        with pytest.raises(ValueError, match="element"):
            element[...] = 9
        assert element.item() == before


@pytest.mark.parametrize(
    "use",
    [
        lambda x: {2: "two"}[x[2]],
        lambda x: len(set(x // 2)),
        lambda x: f"{x[1]} {x[2] / 3:.2f} {x[3]!s}",
        lambda x: (round(x[3] / 2), round(x[1] / 3, 2)),
        lambda x: ([0] * x[2], x[2] * (1,), "ab" * x[2]),
        lambda x: list(range(x[1], x[3])),
        lambda x: sorted(3 - x) == [0, 1, 2, 3],
        lambda x: np.array([x[1], x[2]]).tolist(),
        lambda x: pickle.loads(pickle.dumps(copy.deepcopy({x[1]: 0})))[1],
        lambda x: tuple(map(int, divmod(7, x[2]))),
    ],
)
def test_an_element_acts_as_a_numpy_scalar(use):
    assert use(tvjit.arange(4)) == use(np.arange(4))


def bump_row(x, i):
    row = x[i]
    row += 9


def fill_window(x, i):
    x.narrow(0, i, 1)[...] = 9


def set_twice(x, i):
    x[i][0], x[i][1] = 9, 9


def add_to_row(x, i):
    x[i] += 9


@pytest.mark.parametrize("write", [bump_row, fill_window, set_twice, add_to_row])
def test_write_through_a_run_time_number(device, write):
    function = tvjit.jit(write)
    for i in (1, 0, 1, 1):
        x = tvjit.asarray(np.zeros((2, 2)), device)
        function(x, i)
        assert (x[i].tolist(), x[1 - i].tolist()) == ([9, 9], [0, 0])


@pytest.mark.parametrize("wrap", [lambda f: f, tvjit.jit])
def test_write_through_an_index_of_rank_0(device, wrap):
    x = tvjit.asarray(np.zeros((2, 2)), device)
    for i in (tvjit.asarray(np.array(1), device), tvjit.arange(2)[1]):
        for write in (bump_row, fill_window, set_twice):
            with pytest.raises(ValueError, match="would be lost"):
                wrap(write)(x, i)
        wrap(add_to_row)(x, i)
    assert x.tolist() == [[0, 0], [18, 18]]


@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.put(x, [0], [9]),
        lambda x: np.copyto(x, 9),
        lambda x: np.fill_diagonal(x, 9),
        lambda x: np.putmask(x, np.eye(2, dtype=bool), 9),
        lambda x: np.put_along_axis(x, np.array([[1], [0]]), 9, 1),
        lambda x: np.cumsum(np.ones((2, 2), int), 0, out=x),
    ],
)
def test_numpy_writes_into_a_tensor_or_refuses(device, write):
    expected = np.arange(4).reshape(2, 2)
    x = tvjit.asarray(expected.copy(), device)
    doubled = x * 2
    if device == "cpu":
        write(x), write(expected)
    else:
        with pytest.raises(ValueError, match="read-only"):
            write(x)
    assert (x.tolist(), doubled.tolist()) == (expected.tolist(), [[0, 2], [4, 6]])


def test_put_names_both_ways():
    x = tvjit.arange(3)
    with pytest.raises(TypeError, match=r"put_in_place.*at\[i\]\.set"):
        x.put([0], 9)
    with pytest.raises(TypeError, match="put_add_in_place"):
        x.put_add([0], 9)
    assert x.at[[0]].set(9).tolist() == x.put_add([0], 9).tolist() == [9, 1, 2]
    assert not x.at[1].set(9).is_evaluated
    with pytest.raises(IndexError, match="3"):
        x.at[3].set(9)


def test_reshape_without_a_copy_gives_a_view_or_raises():
    a = np.zeros((2, 3))
    tvjit.reshape(a, 6, copy=False)[0] = 1
    assert a[0, 0] == 1
    with pytest.raises(ValueError, match="copy=False"):
        tvjit.reshape(a.T, 6, copy=False)


def test_a_kernel_cannot_write_into_a_list():
    with pytest.raises(TypeError, match="lost"):
        tvjit.writable([1, 2])


@pytest.mark.parametrize("call", [tvjit.jit(lambda x: x + 1), tvjit.parse("output(input(f64, [2, 3]) + 1)")])
def test_a_lazy_tile_can_be_an_output(call):
    out = tvjit.asarray(np.ones((1, 3))).tile(2, 1)
    assert call(out, out=out).tolist() == [[2] * 3] * 2
