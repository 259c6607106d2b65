import contextlib
import os
import subprocess
import sys
import textwrap

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tv
import tvjit

ALL_TYPES = list(tv.DTYPES.values())
ARITHMETIC = [tv.DTYPES[name] for name in "bool i8 i16 i32 i64 u8 u16 u32 u64 f16 f32 f64".split()]
LAYOUTS = ["row-major", "Fortran", "strided", "reversed", "read-only"]


def assert_same(tensor, expected):
    """The same type, shape and values. Any NaN equals any other."""
    got, expected = tensor.numpy(), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.isbuiltin == 2:
        got, expected = got.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(got, expected)


def laid_out(array, layout):
    if layout == "Fortran":
        return np.array(array, order="F")
    if layout == "strided":
        return np.stack([array, array], -1)[..., 1]
    if layout == "reversed" and array.ndim:
        return np.flip(np.flip(array).copy())
    array = array.copy()
    array.flags.writeable = layout != "read-only"
    return array


@st.composite
def arrays(draw, dtypes=ALL_TYPES, shape=None, min_dims=0, min_side=0):
    """Small arrays of distinct numbers, of any layout. Some are empty or of rank 0."""
    if shape is None:
        shape = draw(hnp.array_shapes(min_dims=min_dims, max_dims=4, min_side=min_side, max_side=5))
    numbers = np.random.default_rng(draw(st.integers(0, 99))).permutation(int(np.prod(shape))) - 3
    array = numbers.reshape(shape).astype(np.int8).astype(draw(st.sampled_from(dtypes)))
    return laid_out(array, draw(st.sampled_from(LAYOUTS)))


def on_device(array, device):
    """Keeps the order of the axes in memory, which a copy to a GPU alone would lose."""
    order = np.argsort([-abs(stride) for stride in array.strides], kind="stable")
    if device == "cpu":
        return tvjit.asarray(array)
    return tvjit.asarray(array.transpose(order), device).permute(np.argsort(order))


@contextlib.contextmanager
def runs_of(function):
    """A list with an item for each run of the code of `function`. Counting there would be an effect."""
    runs = []
    sys.setprofile(
        lambda frame, event, _: event == "call" and frame.f_code is function.__code__ and runs.append(1)
    )
    try:
        yield runs
    finally:
        sys.setprofile(None)


@contextlib.contextmanager
def cost():
    """A dict that gets what the block has added to `tvjit.stats()`, and the `kernels` that it loaded."""
    before, added = tvjit.stats(), {}
    yield added
    added.update({name: count - before[name] for name, count in tvjit.stats().items()})
    added["kernels"] = added["compiles"] + added["disk_hits"]


def run_python(code, python=sys.executable, quiet=False, **environment):
    """Runs `code` in a process of its own, and returns what it printed. A `quiet` one must print no error."""
    ran = subprocess.run(
        [python, "-c", textwrap.dedent(code)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert ran.returncode == 0 and not (quiet and ran.stderr), ran.stderr
    return ran.stdout
