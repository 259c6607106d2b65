"""Arrays in and out, with and without a copy."""

import array
import collections
import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given

import tv
import tvjit
from support import arrays, assert_same, run_python


class Producer:
    """Offers DLPack and nothing else."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, **options):
        self.options = options
        return self.source.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.source.__dlpack__(stream=stream)


@given(a=arrays())
def test_asarray_shares_memory(a):
    x = tvjit.asarray(a, copy=False)
    assert_same(x, a)
    assert (x.shape, x.ndim, x.size, x.dtype, x.device) == (a.shape, a.ndim, a.size, a.dtype, "cpu")
    if a.size:
        assert np.shares_memory(np.asarray(x), a)
        assert x.numpy().flags.writeable == a.flags.writeable


@given(a=arrays())
def test_round_trip(device, a):
    x = tvjit.asarray(a, device=device)
    for other in (x, tvjit.asarray(Producer(x)), pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert other.device == device
        assert_same(other, a)


def test_other_buffers():
    assert_same(tvjit.asarray(array.array("h", [1, -2])), np.array([1, -2], np.int16))
    memory = bytearray(b"ab")
    tvjit.asarray(memory)[0] = 99
    assert memory == b"cb"


@pytest.mark.parametrize(
    "producer", [b"ab", np.frombuffer(b"ab", np.uint8), Producer(np.frombuffer(b"ab", "u1"))]
)
def test_read_only_memory_is_not_written(producer):
    x = tvjit.asarray(producer)
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 1
    assert not np.from_dlpack(x).flags.writeable


def test_an_unversioned_producer_is_written_only_if_it_can_be_assigned_to():
    a = np.zeros(2)
    with pytest.raises(ValueError, match="read-only"):
        tvjit.asarray(OldProducer(a))[0] = 1
    tvjit.asarray(type("Mutable", (OldProducer,), dict(__setitem__=None))(a))[0] = 1
    assert a[0] == 1


@pytest.mark.parametrize(
    "awkward",
    [
        np.arange(4, dtype=">i4"),
        np.arange(17, dtype=np.uint8)[1:].view(np.int32),
        np.array([(1, 0), (2, 0), (3, 0)], "i4, i1")["f0"],
    ],
    ids=["byte-swapped", "unaligned", "odd strides"],
)
def test_awkward_arrays_are_copied(awkward):
    assert_same(tvjit.asarray(awkward) + 0, awkward.astype(np.int32))
    with pytest.raises(ValueError, match="copy"):
        tvjit.asarray(awkward, copy=False)
    for write in (
        lambda: tvjit.jit(lambda x: x + 1)(awkward, out=awkward),
        lambda: tvjit.jit(lambda x: x.__setitem__(0, 1))(awkward),
        lambda: tvjit.asarray(awkward)[1:].__setitem__(0, 1),
        lambda: tvjit.asarray(awkward).put_in_place([0], 1),
        lambda: np.put(tvjit.asarray(awkward), [0], 1),
    ):
        with pytest.raises(ValueError, match="read-only"):
            write()
    tvjit.asarray(awkward, copy=True)[0] = 1


@pytest.mark.parametrize(
    "obj", [True, 3, 2**63, 1.5, 1j, [], [[1, 2.5]], (True, False), np.float16(2), np.int8(-1)]
)
def test_lists_and_scalars(device, obj):
    assert_same(tvjit.asarray(obj, device), np.asarray(obj))


@pytest.mark.parametrize("obj", ["text", None, [None], np.datetime64(1, "s"), np.zeros(1, np.longdouble)])
def test_other_types_are_refused(obj):
    with pytest.raises(TypeError, match="element type"):
        tvjit.asarray(obj)
    with pytest.raises(TypeError, match="element type"):
        tvjit.concat([obj])


def test_asarray_copies_on_request():
    a = np.arange(3)
    assert not np.shares_memory(tvjit.asarray(a, copy=True).numpy(), a)
    assert not np.shares_memory(np.array(tvjit.asarray(a)), a)
    assert_same(tvjit.asarray(a, dtype=np.float32), a.astype(np.float32))


@pytest.mark.parametrize("wrap", [np.asarray, Producer, OldProducer])
def test_a_source_lives_as_long_as_it_is_needed(wrap):
    a = np.arange(3.0)
    alive, x = weakref.ref(a), tvjit.asarray(wrap(a), copy=False) + 1
    del a
    assert alive() is not None
    assert x.eval().tolist() == [1, 2, 3]
    assert alive() is None


def test_an_export_holds_its_memory():
    gc.collect()
    before = tvjit.stats()["live_bytes"]
    exports = [export(tvjit.arange(1000)) for export in (np.asarray, np.from_dlpack, tvjit.Tensor.__dlpack__)]
    assert tvjit.stats()["live_bytes"] == before + 3 * 8000
    assert exports[0][-1] == exports[1][-1] == 999
    del exports
    assert tvjit.stats()["live_bytes"] == before


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
def test_a_write_to_an_exported_value_spares_its_source(export):
    a = np.zeros(3)
    value = tvjit.asarray(a).roll(0)
    export(value)[0] = 1
    assert (value.tolist(), a.tolist()) == ([1, 0, 0], [0, 0, 0])


def test_dlpack_options():
    a = np.arange(4)
    x = tvjit.asarray(a)
    assert np.shares_memory(np.from_dlpack(x[1::2], copy=False), a)
    assert not np.shares_memory(np.from_dlpack(x, copy=True), a)
    assert np.from_dlpack(x[::-1]).strides == (8,)
    with pytest.raises(BufferError, match="negative"):
        np.from_dlpack(x[::-1], copy=False)
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=5)


def test_copy_false_reaches_the_producer():
    producer = Producer(np.arange(3))
    tvjit.from_dlpack(producer, copy=False)
    assert producer.options["copy"] is False


def test_a_copy_that_the_producer_has_made_is_not_taken_for_its_memory():
    class Copier(Producer):
        def __dlpack__(self, **options):
            return self.source.__dlpack__(**options | dict(copy=True))

    producer = Copier(tvjit.arange(3))
    assert tvjit.from_dlpack(producer).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="read-only copy"):
        tvjit.from_dlpack(producer)[0] = 1
    with pytest.raises(BufferError, match="copy=False"):
        tvjit.from_dlpack(producer, copy=False)


def test_a_consumer_on_the_host_may_name_the_default_stream(device):
    capsule = tvjit.arange(3, device=device).__dlpack__(stream=1, dl_device=(1, 0), max_version=(1, 0))
    assert np.from_dlpack(type("Given", (), dict(__dlpack__=lambda *_, **__: capsule))()).tolist() == [
        0,
        1,
        2,
    ]


class Quantity(np.ndarray):
    def __array_ufunc__(self, *args, **kwargs):
        return NotImplemented


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: np.ma.array([1, 0], mask=[False, True]),
        lambda: np.ma.array([1, 0], mask=[False, True], dtype=">i4"),
        lambda: np.ma.masked,
        lambda: np.matrix([[1, 0]]),
        lambda: np.arange(2).view(Quantity),
    ],
)
@pytest.mark.parametrize(
    "use",
    [
        tvjit.asarray,
        tvjit.from_dlpack,
        tvjit.jit(lambda x: x * 2),
        lambda a: tvjit.arange(2) * a,
        lambda a: tvjit.arange(2)[a],
        lambda a: tvjit.concat([a]),
        lambda a: tvjit.zeros((1, 2)).__setitem__(..., a),
    ],
)
def test_an_array_that_means_more_than_its_elements_is_refused(make, use):
    with pytest.raises(TypeError, match=r"filled|numpy\.asarray"):
        use(make())


def test_a_subclass_that_only_adds_methods_is_shared(tmp_path):
    mapped = np.memmap(tmp_path / "file", np.int32, "w+", shape=3)
    tvjit.asarray(mapped)[1] = 7
    assert mapped.tolist() == [0, 7, 0]


def test_an_object_that_gives_numpy_its_memory_shares_it():
    a = np.zeros(2)
    tvjit.asarray(type("Column", (), dict(__array__=lambda *_, **__: a))())[0] = 1
    assert a[0] == 1


def test_an_object_that_gives_numpy_a_copy_is_not_written():
    column = type("Column", (), dict(__array__=lambda *_, **__: np.zeros(2)))()
    with pytest.raises(ValueError, match="read-only copy"):
        tvjit.asarray(column)[0] = 1
    with pytest.raises(ValueError, match="copy=False"):
        tvjit.asarray(column, copy=False)


def test_a_mask_is_not_dropped_from_a_list_or_a_number():
    for use in (
        lambda: tvjit.asarray([[np.ma.array([1], mask=True)]]),
        lambda: tvjit.ones(1).pad(1, value=np.ma.masked),
    ):
        with pytest.raises(TypeError, match="masked"):
            use()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.moveaxis(x, 0, 2),
        lambda x: np.transpose(x, (1, 2, 0)),
        lambda x: np.rollaxis(x, 2),
        lambda x: np.swapaxes(x, 0, 1),
        lambda x: np.rot90(x),
        lambda x: np.reshape(x, (4, 6), order="F"),
        lambda x: np.take(x, [30], mode="wrap"),
        lambda x: np.repeat(x, 2, 1),
        lambda x: np.concatenate([x, x[:1]]),
        lambda x: np.concatenate(collections.deque([x, x])),
        lambda x: np.block([[x[0], x[1]]]),
        lambda x: np.mean(x, 1, where=x > -1),
        lambda x: np.einsum("abc->ca", x),
        lambda x: np.zeros(1, np.result_type(x, np.float32)),
    ],
)
def test_numpy_function_on_a_tensor(device, call):
    a = np.arange(24).reshape(2, 3, 4)
    np.testing.assert_array_equal(call(tvjit.asarray(a, device)), call(a), strict=True)


def test_a_ufunc_on_a_type_that_tvjit_only_moves():
    assert np.abs(tvjit.asarray(np.array([3 + 4j]))).tolist() == [5]


def test_numpy_asks_for_a_shape_without_evaluating():
    big = tvjit.arange(10**12)
    assert (np.shape(big), np.ndim(big), np.size(big)) == ((10**12,), 1, 10**12)


@pytest.mark.parametrize("code", ["i8", "u8"])
def test_a_type_code_that_numpy_reads_otherwise_is_refused(code):
    x = tvjit.arange(300)
    for use in (lambda: x.astype(code), lambda: tvjit.zeros(1, dtype=code), lambda: x.dtype == code):
        with pytest.raises(TypeError, match=f"tvjit.{code} .*tvjit.{code[0]}64"):
            use()
    assert x.astype("<" + code)[-1].item() == 299


@pytest.mark.parametrize("other", ["f4,,", "", "text", None, 3, [1], {"a": 1}, ("f4", -1), object()])
def test_dtype_compares_with_anything(other):
    assert tvjit.f32 != other


@pytest.mark.parametrize("name", ["f16", "bf16", "f8e4m3", "f8e5m2"])
def test_tolist_reads_every_small_float(name):
    dtype = tv.DTYPES[name]
    a = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    with np.errstate(invalid="ignore"):
        assert list(map(repr, tvjit.asarray(a).tolist())) == list(map(repr, a.astype(float).tolist()))


@given(a=arrays())
def test_tolist(device, a):
    assert repr(tvjit.asarray(a, device).tolist()) == repr(a.tolist())


@pytest.mark.parametrize(("name", "dtype"), tv.DTYPES.items())
def test_dtypes_meet_numpy(name, dtype):
    ours = getattr(tvjit, name)
    assert ours is getattr(tvjit, dtype.name) is pickle.loads(pickle.dumps(ours))
    assert ours == dtype and dtype == ours and ours == dtype.type and ours != np.dtype(object)
    assert np.zeros(1, ours).dtype == dtype
    assert {dtype: True}[ours] and ours.itemsize == dtype.itemsize
    for spelling in (ours, ours if name in ("i8", "u8") else name, dtype, dtype.name, dtype.type):
        assert tvjit.input(spelling, [1]).dtype is ours


def test_repr_and_dump_evaluate_nothing():
    x = tvjit.asarray(np.zeros((2, 3), np.float32)).T.reshape(-1)
    assert "load" in tvjit.dump(x, "llvm")
    assert repr(x) == "Tensor(f32, [6], cpu, lazy)"
    assert x.eval() is x
    assert repr(x) == "Tensor(f32, [6], cpu, evaluated)"


def test_tensors_as_python_numbers():
    x = tvjit.arange(3)
    assert (bool(x[0]), int(x[1]), float(x[2]), complex(x[2]), "abc"[x[1]]) == (False, 1, 2.0, 2 + 0j, "b")
    assert [element.item() for element in x] == [0, 1, 2]


def test_import_starts_no_thread_and_loads_no_compiler():
    run_python("""
        import os, tvjit
        assert len(os.listdir("/proc/self/task")) == 1
        loaded = open("/proc/self/maps").read()
        assert not [name for name in ("libcuda", "libnvrtc", "libtvjit_host", "numpy") if name in loaded]
    """)
