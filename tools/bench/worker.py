"""Times one library for peers.py, which starts it and tells it when its turn has come.

    python worker.py LIBRARY DEVICE [TVJIT_RUN]

Each line of input names a workload, and is answered by a line of JSON. A new workload is prepared, checked
and run for the first time; the same one again is timed for a turn. A failure is answered by no figures.
"""

from __future__ import annotations

import json
import math
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import runners
import tv

SECONDS_IN_A_TURN = 0.05
# Threads that spin after their work must be asleep before the next library starts.
SECONDS_OF_REST = 0.02

# How far an output may be from the reference's, as a share of its element plus the mean size of all of them.
# That is a few roundings of a small float. The wide ones have room for a long f32 sum in another order.
TOLERANCES = dict(
    float8_e5m2=2**-2, float8_e4m3fn=2**-3, bfloat16=2**-6, float16=2**-9, float32=1e-4, float64=1e-5
)
# The first two give no outputs. NumPy sums down a column one element at a time, which no tolerance covers.
UNCHECKED = ("stream", "copy", "numpy")

Figures = dict[str, float]


def check(got: Any, expected: Any) -> None:
    if got.shape != expected.shape:
        raise AssertionError(f"an output has the shape {got.shape}, and not {expected.shape}")
    if expected.dtype.name not in TOLERANCES:
        np.testing.assert_array_equal(got, expected)
        return
    # A library may promote to a narrower float than NumPy does.
    tolerance = max(TOLERANCES.get(a.dtype.name, 0) for a in (got, expected))
    got, expected = (a.astype(np.float64 if a.itemsize > 4 else np.float32) for a in (got, expected))
    sizes = np.abs(expected[np.isfinite(expected)])
    typical = sizes.sum(dtype=np.float64) / max(sizes.size, 1)
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance * typical)


def library_turns(library: str, path: Path, device: str) -> Iterator[Figures]:
    text = path.read_text()
    rng = np.random.default_rng()
    arrays = [i.random(rng) for i in tv.inputs_of(text)]
    step, wait, to_numpy = runners.RUNNERS[library](text, arrays, device)

    def timed() -> float:
        start = time.perf_counter()
        wait(step())
        return (time.perf_counter() - start) * 1e3

    first = timed()
    if library not in UNCHECKED:
        for got, expected in zip(step(), tv.run(text, arrays), strict=True):
            check(to_numpy(got), np.asarray(expected))
    yield dict(first_ms=first)
    while True:
        yield dict(ms=kernel_ms(timed) if device == "cuda" else host_ms(timed))


def host_ms(timed: Callable[[], float]) -> float:
    end = time.perf_counter() + SECONDS_IN_A_TURN
    times = [timed()]
    while time.perf_counter() < end:
        times.append(timed())
    return statistics.median(times)


def kernel_ms(call: Callable[[], Any], calls: int = 30) -> float:
    """Mean device time of a call that finds the L2 cache cold. The profiler sees every library's kernels."""
    import torch

    def kernels_of(work: Callable[[], Any], times: int) -> list[Any]:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            for _ in range(times):
                work()
        return [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]

    # Reading leaves no dirty lines for the call to write back. No workload sums complex numbers, so the name
    # of this kernel tells it from theirs.
    rows = 4 * torch.cuda.get_device_properties(0).L2_cache_size // (256 * 16)
    ballast = torch.ones(rows, 256, dtype=torch.complex128, device="cuda")

    def evict() -> None:
        ballast.sum(1)
        torch.cuda.synchronize()

    def cold_call() -> None:
        evict()
        call()

    evicting = {e.name for e in kernels_of(evict, 3)}
    own = [e for e in kernels_of(cold_call, calls) if e.name not in evicting]
    if not evicting or not own:
        raise RuntimeError("the profiler saw no kernel")
    return float(sum(e.time_range.elapsed_us() for e in own) / calls / 1e3)


def tool_turns(program: str, path: Path, device: str) -> Iterator[Figures]:
    yield dict(first_ms=math.nan)
    while True:
        command = [program, str(path), "--time", "--device", device]
        ran = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        found = re.search(r"(\d[\d.e+-]*) ms\b", ran.stdout)
        if ran.returncode or not found:
            raise RuntimeError(ran.stdout)
        yield dict(ms=float(found[1]))


def main(library: str, device: str, tool: str | None = None) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # libraries print too
    current = None
    for line in sys.stdin:
        if (path := Path(line.rstrip("\n"))) != current:
            current = path
            turns = tool_turns(tool, path, device) if tool else library_turns(library, path, device)
        try:
            figures = next(turns, {})
        except Exception as error:  # the other workloads are still worth timing
            print(f"{library} on {path.stem}: {str(error).strip()[:200]!r}")
            figures = {}
        time.sleep(SECONDS_OF_REST)
        print(json.dumps(figures), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
