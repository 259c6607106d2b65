"""The limit of a workload: reading the bytes that it needs and writing those that it gives, each once and in
the order of memory, with no arithmetic."""

from __future__ import annotations

import ctypes
import functools
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "reference"))

import tv

LINE = 64
_SELECTIONS = """__getitem__ reshape permute transpose moveaxis squeeze unsqueeze flip rearrange narrow
    diagonal windows take take_along_axis""".split()

# Each block takes its share of both buffers. No sum is 1, but the compiler cannot know that.
_CUDA = """
extern "C" __global__ void stream(const uint4* __restrict__ source, long long reads,
                                  uint4* __restrict__ target, long long writes) {
  const long long read_share = ((reads + gridDim.x - 1) / gridDim.x + 7) / 8 * 8;
  const long long write_share = ((writes + gridDim.x - 1) / gridDim.x + 7) / 8 * 8;
  uint4 loaded[4] = {};
  for (int k = 0; k < 4; ++k) {
    const long long within = k * blockDim.x + threadIdx.x, at = blockIdx.x * read_share + within;
    if (within < read_share && at < reads) loaded[k] = source[at];
  }
  unsigned seen = 0;
  for (int k = 0; k < 4; ++k) seen += loaded[k].x + loaded[k].y + loaded[k].z + loaded[k].w;
  for (int k = 0; k < 4; ++k) {
    const long long within = k * blockDim.x + threadIdx.x, at = blockIdx.x * write_share + within;
    if (within < write_share && at < writes) target[at] = loaded[k];
  }
  if (seen == 1) target[0].x = seen;
}
"""


class _Watched(tv.Array):
    """An input, or a view or gather of one. It marks its places in that input once its elements are used."""

    def __init__(self, a: Any) -> None:
        """Takes an array that has been computed, or one with its places and the marks of its input."""
        self._a, self._places, self._marks = a if isinstance(a, tuple) else (a, None, None)

    @property
    def a(self) -> Any:
        if self._places is not None:
            self._marks[self._places] = True
            self._places = None
        return self._a

    @a.setter
    def a(self, value: Any) -> None:
        self._a = value

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._a.shape)

    def select(self, name: str, *args: Any, **options: Any) -> _Watched:
        def selected(array: Any) -> Any:
            return None if array is None else getattr(tv.Array(array), name)(*args, **options).a

        return _Watched((selected(self._a), selected(self._places), self._marks))


for _name in _SELECTIONS:
    setattr(_Watched, _name, functools.partialmethod(_Watched.select, _name))


def traffic(text: str, arrays: list[Any]) -> tuple[int, int]:
    """The bytes of the inputs that a program uses, and those of its outputs."""
    marks = [np.zeros(a.size, bool) for a in arrays]
    places = [np.arange(a.size, dtype=np.min_scalar_type(a.size)).reshape(a.shape) for a in arrays]
    outputs = tv.run(text, list(zip(arrays, places, marks, strict=True)), _Watched)
    read = sum(int(np.count_nonzero(used)) * a.itemsize for a, used in zip(arrays, marks, strict=True))
    return read, sum(o.nbytes for o in outputs)


@functools.cache
def _host_function() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "stream.so"), Path(__file__).with_suffix(".c")
        flags = ["-O2", "-march=native", "-fno-strict-aliasing", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", library], check=True)
        function = ctypes.CDLL(str(library)).stream
    buffer = np.ctypeslib.ndpointer(np.uint8)
    function.argtypes = [buffer, ctypes.c_int64, buffer, ctypes.c_int64, ctypes.c_int]
    return function


def _aligned(size: int) -> np.ndarray:
    whole = np.ones(size + LINE, np.uint8)
    return whole[-whole.ctypes.data % LINE :][:size]


def on_host(read: int, written: int) -> Callable[[], object]:
    """With stores that go through the cache or past it, whichever is faster."""
    arguments = _aligned(read), read // LINE, _aligned(written), written // LINE
    ways = [functools.partial(_host_function(), *arguments, past_cache) for past_cache in (0, 1)]
    return min(ways, key=lambda way: min(timeit.repeat(way, number=1, repeat=7)))


def on_gpu(read: int, written: int) -> Callable[[], object]:
    import cupy

    threads, reads, writes = 256, read // 16, written // 16
    source, target = (cupy.full(4 * count + 4, 2, np.uint32) for count in (reads, writes))
    blocks = max(reads, writes) // (4 * threads) + 1
    arguments = source, np.int64(reads), target, np.int64(writes)
    return functools.partial(cupy.RawKernel(_CUDA, "stream"), (blocks,), (threads,), arguments)
