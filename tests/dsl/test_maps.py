"""Holds index maps and their source against the offsets that the NumPy reference gives."""

import contextlib
import ctypes
import itertools
import math
import re
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest

import generate
import tv
import tvjit
from tvjit import IndexMap

INVALID = -1


def offsets_of(text, shape):
    """Runs the chain on positions that count from 1, so that padding stands out as 0."""
    positions = np.arange(1, math.prod(shape) + 1).reshape(shape)
    return np.asarray(tv.run(text.replace("value=7", "value=0"), [positions])[0]) - 1


@dataclass
class Case:
    name: str
    text: str
    source: tuple
    map: IndexMap
    offsets: np.ndarray


def case_of(name, text):
    (port,) = tv.inputs_of(text)
    (chain,) = tvjit.parse(text).record(tvjit.input(tv.DTYPES[port.dtype], port.shape))
    return Case(name, text, tuple(port.shape), IndexMap.of(chain), offsets_of(text, port.shape))


@pytest.fixture(scope="module")
def cases(full):
    levels = itertools.cycle(["basic", "affine", "pieces", "pieces"])
    texts = (generate.generate(level, seed, 512) for seed, level in enumerate(levels))
    chains = (text for text in texts if len(tv.inputs_of(text)) == 1)
    return [case_of(f"map{k}", text) for k, text in enumerate(itertools.islice(chains, 500 if full else 40))]


def run_python(source, name, shape, *more):
    exec(source, names := {})
    offset, valid = names[name](*np.indices(shape, sparse=True), *more)
    assert np.all((offset == 0) | valid)
    return np.broadcast_to(np.where(valid, offset, INVALID), shape)


def enumerated(map):
    return run_python(map.source("python", "f"), "f", map.shape)


def call_at_position(case):
    """A C expression for the offset at the row-major position `k`."""
    shape = case.offsets.shape
    coordinates = "".join(f"k / {math.prod(shape[axis + 1 :])} % {n}, " for axis, n in enumerate(shape))
    return f"{case.name}({coordinates}&offset) ? offset : {INVALID} + offset"


def test_python_source(cases):
    for case in cases:
        assert np.array_equal(enumerated(case.map), case.offsets), case.text
    assert {case.map.kind for case in cases} == {"view", "strided", "piecewise", "general"}
    assert any(INVALID in case.offsets for case in cases)


def test_c_source(cases, tmp_path):
    source = "".join(
        f"""{case.map.source("c", case.name)}
        void run_{case.name}(long long* out) {{
          for (long long offset, k = 0; k < {case.offsets.size}; ++k) out[k] = {call_at_position(case)};
        }}\n"""
        for case in cases
    )
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -ftrapv -shared -fPIC -x c -".split()
    subprocess.run(["cc", *flags, "-o", tmp_path / "maps.so"], input=source, text=True, check=True)
    library = ctypes.CDLL(tmp_path / "maps.so")
    for case in cases:
        found = np.empty(case.offsets.shape, np.int64)
        library[f"run_{case.name}"](ctypes.c_void_p(found.ctypes.data))
        assert np.array_equal(found, case.offsets), case.text


def test_cuda_source(cases):
    for first in range(0, len(cases), 50):
        group = cases[first : first + 50]
        maps = "".join(case.map.source("cuda", case.name) for case in group)
        branches = "".join(
            f"if (which == {k}) *out.ptr(k) = {call_at_position(case)};\n" for k, case in enumerate(group)
        )
        kernel = tvjit.Kernel(
            f"""{maps}
            __device__ void run(tvjit::FullTensorWrap<long long, 1> out, int which) {{
              for (long long offset, k = threadIdx.x; k < out.shapes()[0]; k += 32) {{ {branches} }}
            }}""",
            "run",
        )
        for k, case in enumerate(group):
            out = tvjit.empty(case.offsets.size, dtype="i64", device="cuda")
            kernel.launch(tvjit.writable(out), k, grid=1, block=32)
            assert np.array_equal(out.numpy(), case.offsets.ravel()), case.text


def test_inverses_compose_to_the_identity(cases):
    one_to_one = inverted = 0
    for case in cases:
        valid = case.offsets != INVALID
        overlaps = len(np.unique(case.offsets[valid])) < valid.sum()
        assert case.map.overlaps_itself() is bool(overlaps), case.text
        one_to_one += not overlaps
        try:
            inverse = case.map.inverse(case.source)
        except ValueError as error:
            assert ("not one to one" if overlaps else "no formula") in str(error), case.text
            continue
        inverted += 1
        assert not overlaps, case.text
        expected = np.full(case.source, INVALID)
        expected.flat[case.offsets[valid]] = np.flatnonzero(valid)
        assert np.array_equal(enumerated(inverse), expected), case.text
        identity = np.where(valid, np.arange(valid.size).reshape(valid.shape), INVALID)
        assert np.array_equal(enumerated(case.map.then(inverse)), identity), case.text
    print(f"{inverted} of {one_to_one} one-to-one maps have an inverse")
    assert inverted >= 0.95 * one_to_one > 0


def test_equality_agrees_with_enumeration(cases):
    """Against the same map by a longer way, and against rearrangements that change only some maps."""
    verdicts = []
    for case in cases:
        positions = tvjit.input(tvjit.u8, case.map.shape)
        there_and_back = IndexMap.of(positions.flatten().roll(3).reshape(case.map.shape)).then(
            IndexMap.of(positions.flatten().roll(-3))
        )
        last_dropped = positions.flatten()[:-1].pad([[0, 1]]).reshape(case.map.shape)
        chains = [positions.flip(0), positions.roll(1, -1), last_dropped]
        for outer in [there_and_back, *map(IndexMap.of, chains)]:
            picks = enumerated(outer)
            offsets = np.where(picks == INVALID, INVALID, case.offsets.flat[picks])
            verdicts.append(outer.then(case.map).equals(case.map))
            assert verdicts[-1] is np.array_equal(offsets, case.offsets), case.text
    print(f"{verdicts.count(True)} equal and {verdicts.count(False)} unequal pairs")


def test_span_and_application(cases):
    for case in cases:
        reached = case.offsets[case.offsets != INVALID]
        assert case.map.span() == ((reached.min(), reached.max(), True) if reached.size else (0, -1, True))
    for case in cases[::5]:
        source = np.arange(math.prod(case.source))
        assert np.array_equal(case.map.apply(source, INVALID).numpy(), case.offsets), case.text


@pytest.mark.parametrize(
    "chain",
    [
        "x",
        "x.transpose(1, 2).pad([[0, 0], [2, 1], [0, 0]])",
        "x[:, ::-2].reshape(-1, 5)",
        "x.repeat(2, 0)[:, 1]",
    ],
)
def test_one_source_serves_every_batch(chain):
    source = case_of("f", f"x = input(f32, [3, 4, 5]); output({chain})").map.source(
        "python", "f", any_batch=True
    )
    for batch in 1, 2, 7:
        expected = offsets_of(f"x = input(f32, [{batch}, 4, 5]); output({chain})", (batch, 4, 5))
        past_the_end = np.full((1, *expected.shape[1:]), INVALID)
        found = run_python(source, "f", (len(expected) + 1, *expected.shape[1:]), batch)
        assert np.array_equal(found, np.concatenate([expected, past_the_end]))


def test_a_batch_that_is_accepted_repeats_its_first_item(cases):
    accepted = 0
    for case in cases:
        source = None
        with contextlib.suppress(ValueError):
            source = case.map.source("python", "f", any_batch=True)
        if source is None:
            continue
        accepted += 1
        batch, (rows, *rest) = case.source[0], case.offsets.shape
        later = np.where(case.offsets == INVALID, INVALID, case.offsets + math.prod(case.source))
        found = run_python(source, "f", (2 * rows, *rest), 2 * batch)
        assert np.array_equal(found, np.concatenate([case.offsets, later])), case.text
    assert accepted > 0


@pytest.mark.parametrize(
    ("chain", "why"),
    [("x.flip(0)", "those of the source"), ("x.roll(1, 0)", "items are mixed"), ("x.T", "the shape [4, 3]")],
)
def test_a_batch_that_matters_is_refused(chain, why):
    with pytest.raises(ValueError, match=re.escape(why)):
        case_of("f", f"x = input(f32, [3, 4]); output({chain})").map.source("c", any_batch=True)
