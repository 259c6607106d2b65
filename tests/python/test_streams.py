"""Streams and CUDA graphs, with stand-ins for PyTorch and CuPy that call the driver themselves.

The simulated GPU fails any call that uses memory out of stream order, or that is illegal during a capture.
"""

import contextlib
import ctypes
import sys
from ctypes import byref, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from types import SimpleNamespace

import numpy as np
import pytest

import tvjit

A = np.arange(64, dtype=np.float32)
NON_BLOCKING = 1


class Driver:
    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")
        self.cuInit(0)
        context = c_void_p()
        self.cuDevicePrimaryCtxRetain(byref(context), 0)
        self.cuCtxSetCurrent(context)

    def __getattr__(self, name):
        def call(*arguments):
            if status := getattr(self.library, name)(*arguments):
                raise RuntimeError(f"{name} failed with {status}")

        return call

    def new_stream(self):
        stream = c_void_p()
        self.cuStreamCreate(byref(stream), NON_BLOCKING)
        return stream.value

    def read(self, address, stream):
        found = np.empty_like(A)
        self.cuMemcpyDtoHAsync_v2(
            c_void_p(found.ctypes.data), c_uint64(address), c_size_t(A.nbytes), c_void_p(stream)
        )
        self.cuStreamSynchronize(c_void_p(stream))
        return found.tolist()


class ManagedTensor(ctypes.Structure):
    _fields_ = (
        *[("data", c_void_p), ("device", c_int32 * 2), ("ndim", c_int32)],
        *[("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)],
        *[("shape", ctypes.POINTER(c_int64)), ("strides", c_void_p), ("byte_offset", c_uint64)],
        *[("context", c_void_p), ("deleter", c_void_p)],
    )


new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(ManagedTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
CAPSULE_NAME = b"dltensor"
# tvjit may hold an array until its work has ended, and these have no deleter to say when that is.
immortal = []


class Array:
    """As many floats as A, which a library uses on its one stream."""

    def __init__(self, driver, stream):
        self.driver, self.stream, self.address = driver, stream, c_uint64()
        driver.cuMemAlloc_v2(byref(self.address), c_size_t(A.nbytes))
        self.managed = ManagedTensor(self.address.value, (2, 0), 1, 2, 32, 1, (c_int64 * 1)(A.size))
        self.consumers = []
        immortal.append(self)
        self[:] = A

    def __setitem__(self, _, values):
        source, size = c_void_p(values.ctypes.data), c_size_t(A.nbytes)
        self.driver.cuMemcpyHtoDAsync_v2(self.address, source, size, c_void_p(self.stream))

    def tolist(self):
        return self.driver.read(self.address.value, self.stream)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        self.consumers.append(stream)
        if stream != self.stream:
            event = c_void_p()
            self.driver.cuEventCreate(byref(event), 0)
            self.driver.cuEventRecord(event, c_void_p(self.stream))
            self.driver.cuStreamWaitEvent(c_void_p(stream), event, 0)
        return new_capsule(ctypes.addressof(self.managed), CAPSULE_NAME, None)


class Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_int32 * 2),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("array", ManagedTensor),
    )


class Exchange(ctypes.Structure):
    Export = ctypes.PYFUNCTYPE(c_int32, ctypes.py_object, ctypes.POINTER(c_void_p))
    CurrentStream = ctypes.PYFUNCTYPE(c_int32, c_int32, c_int32, ctypes.POINTER(c_void_p))
    _fields_ = (
        ("version", c_int32 * 2),
        ("unused", c_void_p * 2),
        ("export", Export),
        ("more", c_void_p * 2),
        ("current_stream", CurrentStream),
    )


def array_with_exchange_table(driver, stream):
    def export(array, found):
        immortal.append(Versioned((1, 1), array=array.managed))
        found[0] = ctypes.addressof(immortal[-1])
        return 0

    def current_stream(_kind, _index, found):
        found[0] = stream
        return 0

    table = Exchange(
        (1, 3), export=Exchange.Export(export), current_stream=Exchange.CurrentStream(current_stream)
    )
    capsule = new_capsule(ctypes.addressof(table), b"dlpack_exchange_api", None)
    return type("Quick", (Array,), dict(__dlpack_c_exchange_api__=capsule, table=table))(driver, stream)


@pytest.fixture
def driver(gpu):
    yield Driver()
    tvjit.synchronize(gpu)


@pytest.fixture(params=["torch", "cupy", "tvjit"])
def stream(request, driver, monkeypatch):
    """A stream that one library has made current."""
    handle = driver.new_stream()
    if request.param == "tvjit":
        with tvjit.stream(SimpleNamespace(cuda_stream=handle)):
            yield handle
        return
    cuda = SimpleNamespace(
        is_initialized=lambda: True, get_current_stream=lambda _: SimpleNamespace(ptr=handle)
    )
    library = SimpleNamespace(cuda=cuda, _C=SimpleNamespace(_cuda_getCurrentRawStream=lambda _: handle))
    monkeypatch.setitem(sys.modules, request.param, library)
    yield handle


@tvjit.jit
def flip_and_add(x, k):
    return x.flip() + k


def test_work_lands_in_order_on_the_current_stream(driver, stream):
    x, out = Array(driver, stream), Array(driver, stream)
    assert tvjit.current_stream() == stream
    for k in range(2):
        x[:] = A * k
        flip_and_add(x, k, out=out)
        assert out.tolist() == (A[::-1] * k + k).tolist()
    tvjit.asarray(out)[...] = tvjit.asarray(x) * 2
    assert out.tolist() == (A * 2).tolist()
    assert set(x.consumers) == {stream}


def test_a_kernel_lands_in_order_on_the_current_stream(driver, stream):
    x, out = Array(driver, stream), Array(driver, stream)
    source = (
        "template <class O, class X> __device__ void f(O o, X x) { *o.ptr(threadIdx.x) = x(threadIdx.x); }"
    )
    tvjit.Kernel(source, "f").launch(tvjit.writable(out), tvjit.flip(x), grid=1, block=A.size)
    assert out.tolist() == A[::-1].tolist()


def test_an_exchange_table_serves_only_on_the_stream_of_its_library(driver, stream):
    for own, asked in ((stream, []), (driver.new_stream(), [stream])):
        x = array_with_exchange_table(driver, own)
        assert flip_and_add(x, 1).tolist() == (A[::-1] + 1).tolist()
        assert x.consumers == asked


def test_the_simulator_notices_work_on_another_stream(driver):
    if not hasattr(driver.library, "gpu_sim_control"):
        pytest.skip("a real driver does not report races")
    out = Array(driver, driver.new_stream())
    tvjit.asarray(out)[...] = 1
    assert out.consumers == [1]
    with pytest.raises(RuntimeError, match="cuMemcpyDtoH"):
        out.tolist()


@pytest.mark.parametrize("has_state", [True, False])
@pytest.mark.parametrize("is_prepared", [True, False])
def test_capture(driver, stream, is_prepared, has_state):
    x, out = Array(driver, stream), Array(driver, stream)
    one = tvjit.asarray(np.ones(1, np.float32), "cuda") if has_state else 1
    function = tvjit.jit(lambda x: flip_and_add(x, one).roll(1).eval().roll(-1))
    if is_prepared:
        function.prepare(x, out=out)
    tvjit.synchronize("cuda")
    graph, executable = c_void_p(), c_void_p()
    driver.cuStreamBeginCapture_v2(c_void_p(stream), 0)
    function(x, out=out)
    driver.cuStreamEndCapture(c_void_p(stream), byref(graph))
    driver.cuGraphInstantiateWithFlags(byref(executable), graph, c_uint64(0))
    assert out.tolist() == A.tolist()
    for k in range(2):
        x[:] = A * k
        driver.cuGraphLaunch(executable, c_void_p(stream))
        assert out.tolist() == (A[::-1] * k + 1).tolist()
    driver.cuGraphExecDestroy(executable)
    driver.cuGraphDestroy(graph)


def test_an_export_is_ordered_before_the_stream_of_its_consumer(driver, stream):
    consumer = driver.new_stream()
    capsule = (tvjit.asarray(A, "cuda") + 1).__dlpack__(stream=consumer)
    assert driver.read(open_capsule(capsule, CAPSULE_NAME).contents.data, consumer) == (A + 1).tolist()


def test_a_named_stream_comes_first_and_may_be_destroyed(driver, stream):
    other = driver.new_stream()
    with tvjit.stream(other):
        assert tvjit.current_stream() == other
        x = (tvjit.asarray(A, "cuda") + 1).eval()
    driver.cuStreamDestroy_v2(c_void_p(other))
    assert tvjit.current_stream() == stream
    assert (x * 2).tolist() == (A * 2 + 2).tolist()


def test_leaving_the_gpu(gpu):
    x = tvjit.asarray(A, gpu)
    assert x.__dlpack_device__() == (2, 0)
    assert np.from_dlpack(x, device="cpu").tolist() == np.asarray(x).tolist() == A.tolist()
    with pytest.raises(ValueError, match="copy"):
        np.asarray(x, copy=False)
    with pytest.raises(ValueError, match="0 names no stream"):
        x.__dlpack__(stream=0)
    with pytest.raises(ValueError, match="to\\(\\)"):
        x + A
    with pytest.raises(tvjit.DeviceError):
        x.to("cuda:9")


def test_a_copy_for_the_host_is_marked_as_one(gpu):
    capsule = tvjit.asarray(A, gpu).__dlpack__(max_version=(1, 0), dl_device=(1, 0))
    is_copied = 2
    assert (
        ctypes.cast(open_capsule(capsule, b"dltensor_versioned"), ctypes.POINTER(Versioned))[0].flags
        == is_copied
    )


def test_a_value_takes_its_copy_in_order_on_the_current_stream(driver, stream):
    x = Array(driver, stream)
    doubled = tvjit.asarray(x) * 2
    x[:] = A * 0
    assert doubled.tolist() == (A * 2).tolist()


def test_a_body_may_overwrite_an_array_that_it_has_read(driver, stream):
    class Described(Array):
        nbytes = A.nbytes
        __cuda_array_interface__ = property(lambda self: dict(data=(self.address.value, False)))

    state = Described(driver, stream)

    @tvjit.jit
    def step():
        doubled = tvjit.asarray(state) * 2
        state[:] = A * 0
        return doubled

    assert step().tolist() == (A * 2).tolist()


def test_pytorch_is_asked_on_the_gpu_of_its_tensor(driver, monkeypatch):
    current, storage = [1], SimpleNamespace(data_ptr=lambda: 0, nbytes=lambda: 0)

    class Tensor(Array):
        layout = "other"
        untyped_storage = staticmethod(lambda: storage)

        def __dlpack__(self, stream):
            if current[-1] != 0:
                raise BufferError("Can't export tensors on a different CUDA device index")
            return super().__dlpack__(stream)

    @contextlib.contextmanager
    def device(index):
        current.append(index)
        yield
        current.pop()

    cuda = SimpleNamespace(is_initialized=lambda: False, device=device)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, cuda=cuda, strided="strided"))
    assert tvjit.asarray(Tensor(driver, 1)).tolist() == A.tolist()
    assert current == [1]


def test_poll_errors(gpu, driver):
    tvjit.asarray(A, gpu).take(np.array([64])).eval()
    driver.cuCtxSynchronize()
    with pytest.raises(IndexError, match="64"):
        tvjit.poll_errors(gpu)
