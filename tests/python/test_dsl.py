"""The bindings of IndexMap and Kernel. tests/dsl checks what they compute."""

import numpy as np
import pytest

import tvjit
from support import assert_same
from tvjit import IndexMap, Kernel

SCALE = """
template <class X>
__device__ void scale(tvjit::FullTensorWrap<float, 2> out, X x,
                      tvjit::FullTensorWrap<const int, 1> by, float plus) {
  *out.ptr(blockIdx.y, threadIdx.x) = x(blockIdx.y, threadIdx.x) * *by.ptr(threadIdx.x) + plus;
}"""


def test_a_map_answers_in_pythons_terms():
    map = IndexMap.of(tvjit.input("f32", (4, 8)).T)
    assert (map.shape, map.kind, map.stride_map()) == ((8, 4), "view", ((8, 4), (1, 8), 0))
    assert map.at(2, 3) == map.at((2, 3)) == 26
    assert map.equals(IndexMap((8, 4), (1, 8))) is True
    assert map.equals(IndexMap((8, 4))) is False
    assert map.overlaps_itself() is False
    assert map.span() == (0, 31, True)
    assert (map.vector_width(0), map.vector_width(0, most=4), map.vector_width(-1)) == (
        (8, True),
        (4, True),
        (1, True),
    )
    assert map.inverse((4, 8)).at(3, 2) == 11
    assert repr(map) == "IndexMap([8, 4]: i0 + 8 * i1)"
    with pytest.raises(IndexError):
        map.at(8, 0)


def test_an_undecided_question_gives_none():
    (i,) = tvjit.coordinates(1 << 30)
    assert IndexMap.from_offsets(1 << 30, i ^ (i >> 7) ^ (i >> 11)).overlaps_itself() is None


def test_a_swizzle_with_a_guard(device):
    row, column = tvjit.coordinates((4, 4))
    map = IndexMap.from_offsets((4, 4), 4 * row + (row ^ column), valid=row < 3)
    assert (map.at(1, 0), map.at(3, 0), map.stride_map()) == (5, None, None)
    expected = [[0, 1, 2, 3], [5, 4, 7, 6], [10, 11, 8, 9], [-1] * 4]
    assert_same(map.apply(tvjit.asarray(np.arange(12), device), fill=-1), expected)
    nodes, boxes = map.expressions()
    assert [(box.lower, box.upper, len(box.cases)) for box in boxes] == [
        ((0, 0), (3, 4), 1),
        ((3, 0), (4, 4), 0),
    ]
    total = nodes[boxes[0].cases[0].offset]
    terms = {nodes[k].kind: factor for k, factor in zip(total.operands, total.coefficients, strict=True)}
    assert terms == {"axis": 4, "xor": 1}


@pytest.mark.parametrize(
    ("language", "name", "why"),
    [
        ("python", "lambda", "reserved in Python"),
        ("c", "int", "reserved in C"),
        ("cuda", "template", "reserved in C"),
        ("c", "2d", "must be an identifier"),
        ("rust", "f", "not a language"),
    ],
)
def test_source_refuses(language, name, why):
    with pytest.raises(ValueError, match=why):
        IndexMap(4).source(language, name)


def test_a_kernels_source_needs_no_gpu():
    x, by = tvjit.input("f32", (2, 2)), tvjit.input("i32", 2)
    assert "struct Lazy1" in Kernel(SCALE, "scale").source(tvjit.writable(x), x.T, tvjit.readable(by), 1.0)


def test_a_kernel_runs(gpu):
    a, by = np.arange(6, dtype=np.float32).reshape(2, 3), np.int32([2, 3])
    out = tvjit.empty((3, 2), dtype="f32", device=gpu)
    arguments = tvjit.writable(out), tvjit.asarray(a, gpu).T + 1, tvjit.readable(tvjit.asarray(by, gpu)), 0.5
    Kernel(SCALE, "scale").launch(*arguments, grid=(1, 3), block=2)
    assert_same(out, np.float32((a.T + 1) * by + 0.5))
    with pytest.raises(ValueError, match="at most three extents"):
        Kernel(SCALE, "scale").launch(*arguments, grid=(1, 1, 1, 1), block=2)
    with pytest.raises(tvjit.DeviceError, match=r"mine\.cu\(5\)"):
        Kernel(SCALE.replace("+ plus", "+ minus"), "scale", "mine.cu").launch(*arguments, grid=1, block=1)
