"""A value is what its operands held when it was recorded, and no more is copied than that takes."""

import array
import mmap
import pickle

import numpy as np
import pytest

import tvjit
from support import assert_same, cost

# Elements of f64: tiny, small and large are copied in three ways.
SIZES = [8, 2_000, 100_000]
LARGE = 100_000


def test_value_ignores_a_later_numpy_write():
    b = np.array([10.0])
    a = tvjit.asarray(np.array([10.0])) - b
    b /= 2
    assert a.tolist() == [0]


@pytest.mark.parametrize("size", SIZES)
def test_reused_frame_buffer(size):
    buffer, frames = np.zeros(size * 8, np.uint8), []
    shared = tvjit.asarray(buffer)
    for k in range(3):
        buffer[-1] = k
        frames += [tvjit.asarray(buffer).astype(tvjit.f32), shared + 0]
    assert [frame[-1].item() for frame in frames] == [0, 0, 1, 1, 2, 2]


def test_evaluated_value_has_its_own_memory():
    a = np.array([42])
    kept = tvjit.astype(a, tvjit.i64, copy=True).eval()
    a[0] = 1
    assert kept.tolist() == [42]


def own_export(export):
    def make(a):
        x = tvjit.asarray(a, copy=True)
        return x, export(x)

    return make


def read_only_view(a):
    view = a[:]
    view.flags.writeable = False
    return tvjit.asarray(view), a


def sliced_memoryview(a):
    whole = memoryview(bytearray(a)).cast("d")
    return tvjit.asarray(whole[:]), np.asarray(whole)


@pytest.mark.parametrize(
    "share",
    [
        lambda a: (tvjit.asarray(a), a),
        lambda a: (tvjit.asarray(a[:]), a),
        lambda a: (tvjit.asarray(a), a[:]),
        lambda a: (tvjit.asarray(numbers := array.array("d", a)), np.asarray(numbers)),
        lambda a: (tvjit.asarray(loaded := pickle.loads(pickle.dumps(a, 4))), loaded),
        read_only_view,
        sliced_memoryview,
        own_export(np.asarray),
        own_export(np.from_dlpack),
    ],
)
@pytest.mark.parametrize("size", SIZES)
def test_every_kind_of_value_keeps_its_elements(share, size):
    def values(x, xp):
        table = x.reshape(-1, 4)
        picked = xp.take(xp.arange(size), xp.astype(x[:3], xp.int64))
        moved = [
            table.T.reshape(-1),
            xp.roll(x, 1),
            xp.concat([x[:2], x[-2:]]),
            xp.tile(table[:, 1], 2),
            x[3],
        ]
        return [
            x * x,
            x[1:] - x[:-1],
            table[::-2, 2] + 1,
            xp.broadcast_to(x[:1], 5) * 2,
            table[[1, 0]],
            picked,
            xp.take(table.T, [1, 2]),
            *moved,
        ]

    x, shared = share(np.arange(size, dtype=float))
    found = values(x, tvjit)
    shared[...] = -1
    assert x[0].item() == -1
    for tensor, expected in zip(found, values(np.arange(size, dtype=float), np), strict=True):
        assert_same(tensor, expected)


def dead_export():
    x = tvjit.zeros(LARGE).copy()
    x.numpy()
    return x


@pytest.mark.parametrize(
    "make",
    [
        lambda: tvjit.zeros(LARGE).copy(),
        lambda: tvjit.asarray(np.zeros(LARGE)),
        lambda: tvjit.asarray(np.zeros(LARGE)[1:].reshape(-1, 3).T),
        lambda: tvjit.asarray(bytearray(LARGE)),
        lambda: tvjit.asarray(pickle.loads(pickle.dumps(np.zeros(LARGE), 4))),
        lambda held=bytes(LARGE): tvjit.asarray(held),
        lambda held=np.frombuffer(bytes(LARGE)): tvjit.asarray(held),  # noqa: B008
        lambda held=np.zeros(LARGE): tvjit.asarray(held, copy=False),  # noqa: B008
        lambda held=np.zeros(LARGE): tvjit.from_dlpack(held, copy=False),  # noqa: B008
        dead_export,
    ],
)
def test_nothing_is_copied_where_nobody_else_can_write(make):
    x = make()
    with cost() as spent:
        y = x + 1
    assert spent["allocations"] == 0 and not y.is_evaluated


def test_only_the_part_that_is_read_is_copied():
    a = np.zeros((1000, 1000))
    x = tvjit.asarray(a)
    for read, elements in [
        (lambda: x.T[::-1, 5:].flip(), 0),
        (lambda: x[:10] * 2, 10_000),
        (lambda: x[:, :10] * 2, 10_000),
        (lambda: x[:10].broadcast_to(50, 10, 1000) * 2, 10_000),
        (lambda: x[[3, 5]], 2_000 + 2),
        (lambda: x.T.take([3, 5]), 4),
    ]:
        with cost() as spent:
            kept = read()
        assert spent["live_bytes"] <= 8 * elements, kept


def test_reads_of_memory_that_has_not_changed_share_a_copy():
    a = np.zeros(LARGE)
    x = tvjit.asarray(a)
    with cost() as spent:
        y = x[2:] + x[1:-1] * x[1:-1] + x[:-2]
    assert (spent["live_bytes"], spent["launches"], y.is_evaluated) == (a.nbytes, 0, False)


def test_a_write_copies_nothing():
    a, b = np.zeros(LARGE), np.ones(LARGE, np.float32)
    x = tvjit.asarray(a)
    with cost() as spent:
        x += b
        x[...] = b
        x *= x
    assert spent["allocations"] == 0 and a[0] == 1


def test_an_index_map_is_one_into_the_shared_array():
    a = np.zeros((4, 6))
    x = tvjit.asarray(a)
    chain = tvjit.concat([x[1:].T.reshape(-1), x[0]])
    expected = [*np.arange(24).reshape(4, 6)[1:].T.ravel(), *range(6)]
    assert [tvjit.IndexMap.of(chain).at(k) for k in range(24)] == expected


def test_a_value_outlives_a_mapping():
    with mmap.mmap(-1, 1 << 20) as mapping:
        value = tvjit.asarray(mapping) + 1
    assert value[-1].item() == 1


def test_a_view_keeps_a_mapping_open():
    mapping = mmap.mmap(-1, 1 << 20)
    view = tvjit.asarray(np.ndarray(4, np.int32, mapping))
    with pytest.raises(BufferError):
        mapping.close()
    assert view.tolist() == [0] * 4


@pytest.mark.parametrize("size", [10, 10**7])
def test_a_view_of_an_array_that_has_been_resized_raises(size):
    a = np.ones(10**6)
    view, value = tvjit.asarray(a)[-2:], tvjit.asarray(a)[-2:] * 2
    a.resize(size, refcheck=False)
    for use in (view.tolist, view.numpy, view.copy, lambda: view + 1, lambda: view.__setitem__(0, 1)):
        with pytest.raises(ValueError, match="moved its memory"):
            use()
    assert value.tolist() == [2, 2]


@pytest.mark.parametrize("disturb", [tvjit.Tensor.__dlpack__, lambda x: x.__setitem__(0, 5)])
def test_a_reader_that_costs_more_than_a_copy_stays_lazy(device, disturb):
    x = tvjit.asarray(np.ones(LARGE), device)
    readers = [x[:, None] - x, tvjit.exp(x)]
    with cost() as spent:
        disturb(x)
    assert spent["live_bytes"] == 8 * LARGE and not any(reader.is_evaluated for reader in readers)
    assert readers[0][0, :2].tolist() == [0, 0]


@pytest.mark.parametrize("read", [lambda x: x[[1, 0]], lambda x: (x * 2)[:2], lambda x: x[[1, 0]] * 2 - 1])
def test_a_reader_that_costs_less_than_a_copy_is_evaluated(device, read):
    a = np.arange(LARGE)
    x = tvjit.asarray(a.copy(), device)
    reader = read(x)
    with cost() as spent:
        x[0] = 5
        tvjit.synchronize(device)
    assert spent["live_bytes"] < 100
    assert_same(reader, read(a))


def test_a_write_leaves_the_readers_of_other_elements_alone(device):
    x = tvjit.asarray(np.ones(LARGE), device)
    past = x[:-1] * 2
    with cost() as spent:
        x[-1] = 5
    assert spent["allocations"] == 0 and not past.is_evaluated


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("read", [lambda x, i: x[i], lambda x, i: x[i] + 1, lambda x, i: x[x.astype(int)[i]]])
def test_bad_gather_does_not_poison_its_source(device, size, read):
    x = tvjit.asarray(np.ones(size), device)
    bad = read(x, np.array([size]))
    x[0] = 2
    assert x.numpy()[0] == 2
    with pytest.raises(IndexError, match=str(size)):
        bad.numpy()


def test_numpy_of_a_source_leaves_its_readers_lazy():
    x = tvjit.asarray(np.ones(10**6))
    distances = x[:, None] - x
    assert x.numpy()[0] == 1 and not distances.is_evaluated


def test_numpy_of_a_slice_computes_only_the_slice():
    big = tvjit.arange(10**12)
    assert big[:3].numpy().tolist() == np.asarray(big[:3]).tolist() == [0, 1, 2]


def test_a_part_that_was_computed_alone_never_differs_from_its_whole():
    whole = tvjit.zeros(3_000_000)
    part = whole[:3].numpy()
    with pytest.raises(ValueError, match="read-only"):
        part[0] = 1
    with pytest.raises(ValueError, match=r"eval\(\) on the whole"):
        whole[0] = 1
    del part
    np.asarray(whole[:3], copy=False)[0] = 1
    assert whole[0].item() == 1


def test_a_view_that_was_evaluated_first_ignores_writes_to_the_source_of_its_value(device):
    x = tvjit.asarray(np.arange(4), device)
    padded = x.pad(1)
    inside, rolled = padded[1:-1].eval(), padded[1:-1].roll(0).eval()
    padded.eval()
    x[...] = 9
    assert inside.tolist() == rolled.tolist() == [0, 1, 2, 3]
