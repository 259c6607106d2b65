"""Times each workload's host kernel for changing shapes, beside the kernel for its shape alone.

Each runs in a process of its own, after another shape of it. Its calls are timed until tvjit compiles it a
kernel of its own, and then as many are again.
"""

from __future__ import annotations

import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import programs
import tv
import tvjit


def times_of(other: str, text: str) -> tuple[float, float]:
    """In ms. Where both shapes get exact kernels, the two are of the same kernel."""
    rng = np.random.default_rng(0)
    tvjit.parse(other)(*(i.random(rng) for i in tv.inputs_of(other)))
    program, inputs = tvjit.parse(text), [i.random(rng) for i in tv.inputs_of(text)]

    def timed() -> float:
        start = time.perf_counter()
        program(*inputs)
        return (time.perf_counter() - start) * 1e3

    timed()
    compiles, shared = tvjit.stats()["compiles"], [timed()]
    while tvjit.stats()["compiles"] == compiles and len(shared) < 100:
        shared.append(timed())
    return statistics.median(shared[:-1]), statistics.median(timed() for _ in shared)


def main() -> None:
    ratios = []
    with (
        tempfile.TemporaryDirectory() as os.environ["TVJIT_CACHE_DIR"],
        ProcessPoolExecutor(1, max_tasks_per_child=1) as pool,
    ):
        for name, (text, other) in programs.workloads().items():
            if other is None:
                continue
            shared, exact = pool.submit(times_of, other, text).result()
            ratios.append(exact / shared)
            print(
                f"{name:26} shared {shared:6.2f} ms   exact {exact:6.2f} ms   {ratios[-1]:.2f}x", flush=True
            )
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
