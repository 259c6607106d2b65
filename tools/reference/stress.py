"""Runs random programs against NumPy in one process, as a long-lived user does.

    python stress.py [--device cuda] [--level stress] [--count 200] [--seed 0] [--elements 4096]
                     [--least-mb 0]

Each program runs at several sizes on inputs with odd strides and alignments, sometimes into existing memory.
So it reaches the kernels that are shared between shapes, which a process for each program never does.
"""

from __future__ import annotations

import argparse
import itertools
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import check
import generate
import tv
import tvjit


def scattered(array: np.ndarray, device: str, rng: random.Random) -> Any:
    """A tensor with the elements of `array`, somewhere in a larger buffer."""
    order = rng.sample(range(array.ndim), array.ndim) if rng.random() < 0.3 else list(range(array.ndim))
    margins = [(rng.choice([0, 0, 1, 3]), rng.choice([0, 0, 2])) for _ in order]
    whole = tvjit.asarray(
        np.pad(array.transpose(order), margins).copy() if order else array.copy(), device=device
    )
    inner = whole[
        tuple(slice(before, before + array.shape[k]) for k, (before, _) in zip(order, margins, strict=True))
    ]
    return inner.permute(np.argsort(order).tolist())


def fault_of(text: str, device: str, seed: int) -> str | None:
    rng, data = random.Random(seed), np.random.default_rng(seed)
    arrays = [np.asarray(i.random(data)) for i in tv.inputs_of(text)]
    expected = [np.asarray(o) for o in tv.run(text, arrays)]
    inputs = [
        scattered(a, device, rng) if rng.random() < 0.5 else tvjit.asarray(a, device=device) for a in arrays
    ]
    outputs = [scattered(np.zeros_like(e), device, rng) for e in expected] if rng.random() < 0.3 else None
    try:
        results = tvjit.parse(text)(*inputs, out=outputs)
        wrong = [k for k, e in enumerate(expected) if not check.same_bits(results[k].numpy(), e)]
    except (RuntimeError, ValueError, TypeError, IndexError, OverflowError) as error:
        return repr(error)[:500]
    return f"outputs {wrong} differ from NumPy's" if wrong else None


def programs(level: str, first_seed: int, elements: int, least_bytes: int) -> Iterator[tuple[int, list[str]]]:
    """Each seed with its program at up to three sizes."""
    for seed in itertools.count(first_seed):
        sizes = (generate.Program(level, seed, int(elements * share)) for share in (1, 0.6, 0.35))
        large = itertools.takewhile(lambda program: program.size_in_bytes() >= least_bytes, sizes)
        if texts := [program.text() for program in large]:
            yield seed, texts


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--level", default="stress", choices=generate.LEVELS)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--elements", type=int, default=4096, help="the most that a first input holds")
    parser.add_argument("--least-mb", type=int, default=0, help="pass over smaller programs")
    args = parser.parse_args()
    passed = failed = 0
    chosen = programs(args.level, args.seed, args.elements, args.least_mb << 20)
    for seed, texts in itertools.islice(chosen, args.count):
        for text in texts:
            fault = fault_of(text, args.device, seed)
            if fault:
                print(f"{text}# FAILED at seed {seed}: {fault}\n", flush=True)
            passed, failed = passed + (not fault), failed + bool(fault)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
