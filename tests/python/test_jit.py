import collections
import concurrent.futures
import dataclasses
import gc
import inspect
import pickle
import sys
import threading
import weakref

import numpy as np
import pytest
from hypothesis import given

import tvjit
from support import ARITHMETIC, arrays, assert_same, on_device, run_python, runs_of

A = np.arange(6, dtype=np.float32).reshape(2, 3)
TEXT = "x = input(f32, [2, 3]); k = input(i64, [1]); output(x.T, x[k])"


@tvjit.jit
def scale(x, factor=2):
    """Transposes and scales."""
    return x.T * factor


@given(a=arrays(ARITHMETIC))
def test_any_layout(device, a):
    result = scale(on_device(a, device), 3)
    assert_same(result, a.T * 3)
    assert result.is_evaluated and result.numpy().flags.c_contiguous


def test_numbers_and_buffers_change_without_a_recording(device):
    def body(x, y):
        return x * y + 1

    function = tvjit.jit(body)
    with runs_of(body) as runs:
        for k in range(3):
            assert_same(function(tvjit.asarray(A + k, device), k / 2), (A + k) * (k / 2) + 1)
            assert_same(function(tvjit.asarray(A + k, device), y=k / 2), (A + k) * (k / 2) + 1)
    assert len(runs) == 2


def test_a_python_number_is_weak_and_a_numpy_scalar_is_not(device):
    x = tvjit.asarray(A, device)
    assert scale(x, 2.0).dtype == np.float32
    assert_same(scale(x, np.float64(2)), A.T * np.float64(2))


@pytest.mark.parametrize(
    "options", [dict(static_argnums=1), dict(static_argnums=-1), dict(static_argnames="axis")]
)
def test_static_argument_by_position_or_name(options):
    function = tvjit.jit(**options)(lambda x, axis: x.flip(axis))
    for axis in (0, 1):
        assert_same(function(A, axis), np.flip(A, axis))
        assert_same(function(axis=axis, x=A), np.flip(A, axis))


def test_equal_static_values_of_other_types_differ():
    def body(x, y):
        return x * y

    function = tvjit.jit(body, static_argnums=1)
    a = np.ones(1, bool)
    with runs_of(body) as runs:
        for y in [1, 1.0, True, 0.0, -0.0, float("nan")] * 2:
            assert function(a, y).numpy().tobytes() == (a * y).tobytes()
    assert len(runs) == 6


@dataclasses.dataclass(frozen=True)
class Options:
    factor: float


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [(lambda y: {y: None}, min), (lambda y: frozenset([y]), min), (Options, lambda options: options.factor)],
)
def test_equal_numbers_differ_inside_a_static_value(wrap, unwrap):
    function = tvjit.jit(lambda x, wrapped: x * unwrap(wrapped))
    a = np.ones(1, bool)
    for y in [1, 1.0, True, 0.0, -0.0]:
        assert function(a, wrap(y)).numpy().tobytes() == (a * y).tobytes()


def test_arguments_of_any_type():
    @tvjit.jit
    def function(x, shape, mode, dtype, flip):
        x = x.flip() if flip else x
        return x.reshape(shape).pad(1, mode).astype(dtype)

    assert_same(
        function(A, (3, 2), "edge", np.int8, False), np.pad(A.reshape(3, 2), 1, "edge").astype(np.int8)
    )
    assert_same(function(A, [6], "wrap", tvjit.f32, True), np.pad(np.flip(A).ravel(), 1, "wrap"))
    assert_same(function(A, {6}, "wrap", tvjit.f32, True), np.pad(np.flip(A).ravel(), 1, "wrap"))


def test_an_unknown_static_name_is_refused():
    with pytest.raises(ValueError, match="axes"):
        tvjit.jit(lambda x, axis: x, static_argnames="axes")


def test_nested_arguments_and_results():
    pair = collections.namedtuple("Pair", "first second")
    function = tvjit.jit(lambda parts: dict(joined=tvjit.concat(parts["all"]), more=[pair(parts["n"], None)]))
    for n in (1, 2):
        result = function(dict(all=[A, A + n], n=n))
        assert_same(result["joined"], np.concatenate([A, A + n]))
        assert (result["more"][0].first, result["more"][0].second) == (n, None)


def test_results_may_depend_on_the_shape():
    function = tvjit.jit(lambda x: x if x.ndim == 1 else tuple(x))
    for _ in range(2):
        assert isinstance(function(A[0]), tvjit.Tensor)
        assert len(function(A)) == 2 and isinstance(function(A), tuple)
    assert len(function(A[:1])) == 1


def test_out():
    out, two = np.empty((3, 2), np.float32), (np.empty_like(A), np.empty_like(A))
    assert scale(A, out=out) is out
    np.testing.assert_array_equal(out, A.T * 2)
    assert tvjit.jit(lambda x: (x + 1, -x))(x=A, out=two) is two
    np.testing.assert_array_equal(two, [A + 1, -A])
    with pytest.raises(ValueError, match="shape"):
        scale(A, out=two[0])
    with pytest.raises(TypeError, match="arrays"):
        scale(A, out=3.0)


def test_out_goes_by_its_keys():
    function = tvjit.jit(lambda x: [dict(a=x + 1, b=x + 2)])
    for keys in ("ab", "ba"):
        (out,) = function(A, out=[{key: np.empty_like(A) for key in keys}])
        np.testing.assert_array_equal([out["a"], out["b"]], [A + 1, A + 2])
    with pytest.raises(TypeError, match="keys"):
        function(A, out=[dict(a=out["a"], c=out["b"])])
    with pytest.raises(TypeError, match="tuple"):
        tvjit.parse("x = input(f32, [2, 3]); output(x, -x)")(A, out=out)


def test_a_function_may_write_into_a_parameter_of_its_own_named_out():
    @tvjit.jit
    def store(x, out):
        out[...] = x

    out = np.zeros_like(A)
    assert store(A, out=out) is None
    np.testing.assert_array_equal(out, A)


def test_a_prepared_call_neither_compiles_nor_allocates(device):
    function = tvjit.jit(lambda x, index: x.at[index].set(7.0).T)
    x, index = tvjit.asarray(A, device).copy(), tvjit.asarray(np.array([1, 1]), device).copy()
    out = tvjit.empty((3, 2), dtype=tvjit.f32, device=device)
    size = function.prepare(tvjit.input(tvjit.f32, [2, 3], device), index, out=out)
    scratch = tvjit.empty(size, dtype=tvjit.u8, device=device)
    before = tvjit.stats()
    function(x, index, out=out, scratch=scratch)
    assert all(tvjit.stats()[count] == before[count] for count in ("compiles", "disk_hits", "allocations"))
    assert out.T.tolist() == [[0, 1, 2], [7, 7, 7]]


def test_a_closure_reads_its_arrays_at_each_call():
    table = np.arange(3)
    function = tvjit.jit(lambda x: scale(x + table))
    assert function(np.ones(3, int)).tolist() == [2, 4, 6]
    table[:] = 0
    assert function(np.ones(3, int)).tolist() == [2, 2, 2]


def evaluated_view(device):
    whole = tvjit.asarray(np.arange(4), device) * 2
    return whole, whole[1:].eval()


@pytest.mark.parametrize("assigns", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda device: [tvjit.zeros(3, dtype=tvjit.i64)] * 2,
        lambda device: [tvjit.arange(3)] * 2,
        lambda device: [tvjit.asarray(5)] * 2,
        lambda device: [tvjit.asarray([1, 2, 3])] * 2,
        lambda device: [tvjit.asarray(np.arange(3), device) * 2] * 2,
        lambda device: (source := tvjit.asarray([1, 2, 3]), source * 2),
        evaluated_view,
    ],
)
def test_a_closure_follows_writes_to_its_tensors(device, make, assigns):
    written, captured = make(device)
    function = tvjit.jit(lambda: captured if assigns else captured + 0, device=device)
    out = tvjit.empty(captured.shape, dtype=tvjit.i64, device=device)
    for _ in range(3):
        assert function(out=out).tolist() == captured.tolist()
        written += 10


def test_a_function_with_no_arrays_runs_on_its_device(device):
    assert tvjit.jit(lambda n: tvjit.arange(3) * n, device=device)(2).device == device


@dataclasses.dataclass
class Layer:
    bias: np.ndarray

    @tvjit.jit(static_argnums=2)
    def forward(self, x, axis=0):
        return x.flip(axis) + self.bias


def test_methods():
    for layer in (Layer(A), Layer(-A)):
        assert layer.forward.prepare(A, 1) == 0
        assert_same(layer.forward(A, 1), A[:, ::-1] + layer.bias)
        assert_same(pickle.loads(pickle.dumps(layer.forward))(A), A[::-1] + layer.bias)


def test_it_looks_like_the_function():
    assert (scale.__name__, scale.__doc__) == ("scale", "Transposes and scales.")
    assert list(inspect.signature(scale).parameters) == ["x", "factor"]
    assert_same(tvjit.jit(scale)(A), A.T * 2)
    assert_same(tvjit.jit(tvjit.negative)(A), -A)


def test_an_error_in_the_body_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        tvjit.jit(lambda x: 1 / 0)(A)


def test_a_function_in_a_cycle_is_collected():
    def make():
        function = tvjit.jit(lambda x: function and x)
        function(A)
        return weakref.ref(function)

    alive = make()
    gc.collect()
    assert alive() is None


def test_parse(device):
    program = tvjit.parse(TEXT)
    assert program.inputs == (("x", tvjit.f32, (2, 3)), ("k", tvjit.i64, (1,)))
    x, k = tvjit.asarray(A, device), tvjit.asarray(np.array([1]), device)
    for results in (program(x, k), program(x, k=[1]), pickle.loads(pickle.dumps(program))(x, k)):
        assert isinstance(results, tuple) and results[0].numpy().flags.c_contiguous
        assert_same(results[0], A.T)
        assert_same(results[1], A[[1]])
    assert not program.record(x, k)[1].is_evaluated


def test_a_number_takes_the_declared_type_of_its_input():
    program = tvjit.parse("x = input(f64, []); n = input(u8, []); output(x * arange(2, dtype=f32), n)")
    assert [result.dtype for result in program(2, 3)] == [port.dtype for port in program.outputs]


def test_parse_errors_and_dump():
    with pytest.raises(ValueError, match=r"made.tv:1:\d+"):
        tvjit.parse("output(arange(6).reshape(4))", "made.tv")
    with pytest.raises(TypeError, match="f32"):
        tvjit.parse(TEXT)(A.astype(np.float64), [0])
    with pytest.raises(TypeError, match=r"\(x, k\)"):
        tvjit.parse(TEXT)(A)
    assert len(tvjit.parse(tvjit.parse(TEXT).dump("graph")).outputs) == 2


def test_pickle():
    assert pickle.loads(pickle.dumps(scale)) is scale
    assert_same(pickle.loads(pickle.dumps(tvjit.jit(tvjit.flip, static_argnames="axis")))(A, 1), A[:, ::-1])
    run_python("""
        import pickle, tvjit
        @tvjit.jit
        def flip(x):
            return x.flip()
        for _ in range(2):
            assert pickle.loads(pickle.dumps(flip))(bytearray(b"ab")).numpy().tobytes() == b"ba"
    """)


def test_pickles_of_earlier_versions_load():
    program = b"ctvjit._jit\n_parse_cached\n(Voutput(arange(2))\nV<text>\nVcpu\ntR."
    assert pickle.loads(program)()[0].tolist() == [0, 1]
    function = (
        b"ctvjit._jit\nFunction\n(ctvjit._functions\nflip\nc__builtin__\nfrozenset\n((lI1\natRVcpu\ntR."
    )
    assert_same(pickle.loads(function)(A, 1), A[:, ::-1])


def test_threads_record_and_call_at_once(device):
    function = tvjit.jit(lambda x, k: scale(x) + k)

    def work(k):
        a = A[:, : k % 3 + 1].copy()
        assert_same(function(tvjit.asarray(a, device), k), a.T * 2 + k)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))


@pytest.mark.parametrize(
    "work", [lambda x: scale(x), lambda x: (x + 1).eval(), lambda x: x.__setitem__(..., 1)]
)
def test_work_releases_the_gil(work):
    """With this switch interval, the other thread runs only if the work lets go of the GIL."""
    x = tvjit.asarray(np.zeros((512, 512), np.float32))
    work(x)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        assert any(work(x) is x or ran for _ in range(10000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
