"""Counts the kernels that changing shapes compile, and times first results of large graphs.

python scaling.py [--device cuda]
"""

from __future__ import annotations

import argparse
import os
import random
import tempfile
import time
from collections.abc import Callable

import numpy as np

import tvjit


def decode_loop(device: str) -> None:
    """Appends a key at each step, and reads the whole past with each head used twice."""
    cache = tvjit.asarray(np.zeros((1, 2000, 8, 128), np.float16), device=device)
    key = tvjit.asarray(np.ones((1, 8, 128), np.float16), device=device)
    for length in range(1, 2001):
        cache[:, length - 1] = key
        cache[:, :length].transpose(1, 2).repeat(2, 1).contiguous()


def random_crops(device: str) -> None:
    rng = random.Random(0)
    images = tvjit.asarray(np.zeros((24, 480, 640, 3), np.uint8), device=device)
    mean, scale = (tvjit.asarray(np.ones(3, np.float32), device=device) for _ in range(2))
    for _ in range(1000):
        height, width = rng.randint(32, 480), rng.randint(32, 640)
        top, left = rng.randint(0, 480 - height), rng.randint(0, 640 - width)
        rgb = images[:, top : top + height, left : left + width].flip([2, 3]).astype(tvjit.f32)
        ((rgb - mean) * scale).permute(0, 3, 1, 2).contiguous()


def scalar_values(device: str) -> None:
    x = tvjit.asarray(np.ones(1000, np.float32), device=device)
    for value in range(1000):
        (x * (value + 0.5)).eval()


def stencil_rounds(device: str) -> None:
    x = tvjit.asarray(np.ones((1024, 1024), np.float32), device=device)
    for _ in range(100):
        p = x.pad([[1, 1], [1, 1]], mode="edge")
        x = 0.2 * (x + p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:])
    x.eval()


def wide_concatenation(device: str) -> None:
    parts = [tvjit.asarray(np.ones((1 + k % 37, 64), np.float32), device=device) for k in range(5000)]
    tvjit.concat(parts).eval()


def chain_of(length: int) -> Callable[[str], None]:
    def run(device: str) -> None:
        x = tvjit.asarray(np.ones(100, np.int32), device=device)
        for k in range(length):
            x = x + 1 if k % 2 else x.flip(0)
        x.eval()

    run.__name__ = f"chain_of_{length}"
    return run


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    cases = [decode_loop, random_crops, scalar_values, stencil_rounds, wide_concatenation]
    with tempfile.TemporaryDirectory() as os.environ["TVJIT_CACHE_DIR"]:
        for case in [*cases, chain_of(100_000), chain_of(1_000_000)]:
            before, start = tvjit.stats()["compiles"], time.perf_counter()
            case(args.device)
            tvjit.synchronize(args.device)
            seconds = time.perf_counter() - start
            print(
                f"{case.__name__:20} {tvjit.stats()['compiles'] - before:3} kernels {seconds:7.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
