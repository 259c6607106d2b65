"""Runs random programs against NumPy in one process, as a long-lived user does.

    python stress.py [--device cuda] [--count 200] [--seed 0] [--elements 4096]

Each program has more kinds of operation than those of generate.py, and runs at several sizes on inputs with
odd strides and alignments, sometimes into existing memory. So it reaches the kernels that are shared between
shapes, which a process for each program never does.
"""

from __future__ import annotations

import argparse
import math
import random
import sys
from typing import Any

import numpy as np

import check
import generate
import tv
import tvjit

TYPES = ["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "f32", "f64"]
RARER = [
    "cast",
    "bitcast",
    "as_strided",
    "take_mode",
    "put_mode",
    "two_indices",
    "arithmetic",
    "arithmetic",
    "join",
]
generate.LEVELS["stress"] = generate.COMPUTE + RARER * 2


class Program(generate.Program):
    def text(self) -> str:
        earlier = self.rng.choice([line.split(" = ")[0] for line in self.lines])
        return "\n".join(
            [*self.lines, f"output({self.x}{', ' + earlier if self.rng.random() < 0.2 else ''})", ""]
        )

    def append(self, op: str) -> None:
        kept = len(self.lines)
        try:
            super().append(op)
        except (TypeError, ValueError, OverflowError):  # NumPy refuses it for this type
            del self.lines[kept:]

    def math(self, axis: int, n: int) -> str:
        return self.x if self.dtype == "bool" else super().math(axis, n)

    def cast(self, axis: int, n: int) -> str:
        return f"{self.x}.astype({self.rng.choice(TYPES)})"

    def bitcast(self, axis: int, n: int) -> str:
        # The bits of a NaN that arithmetic made are not fixed.
        return self.x if self.dtype[0] == "f" else f"{self.x}.bitcast({self.rng.choice(TYPES[1:9])})"

    def as_strided(self, axis: int, n: int) -> str:
        size, step = math.prod(self.shape), self.rng.randint(1, 5)
        columns = max(1, math.isqrt(size) // step)
        pitch = self.rng.randint(1, columns * step + 2)
        rows = (size - 1 - (columns - 1) * step) // pitch + 1
        return f"{self.x}.as_strided([{rows}, {columns}], [{-pitch}, {step}], {(rows - 1) * pitch})"

    def take_mode(self, axis: int, n: int) -> str:
        index = self.rng.choice([self.indices([self.rng.randint(1, 2 * n)], 2 * n), f"arange(-3, {n + 2})"])
        return f'{self.x}.take({index}, {axis}, mode="{self.rng.choice(["wrap", "clip", "fill"])}", value=1)'

    def put_mode(self, axis: int, n: int) -> str:
        count = self.rng.randint(1, 2 * n)
        values = self.declare(f"input({self.dtype}, {[*self.shape[:axis], count, *self.shape[axis + 1 :]]})")
        method = "put" if self.dtype[0] == "f" else self.rng.choice(["put", "put_add"])
        return f'{self.x}.{method}({self.indices([count], 2 * n)}, {values}, {axis}, mode="drop")'

    def two_indices(self, axis: int, n: int) -> str:
        if axis == len(self.shape) - 1:
            length = self.rng.randint(1, n)
            return self.subscript(
                axis, f"{self.declare(f'input(i64, [], values=[{-n}, {n - length + 1}])')} + arange({length})"
            )
        count = self.rng.randint(1, n)
        return self.subscript(
            axis, f"{self.indices([count], n)}, ..., {self.indices([2, 1], self.shape[-1])}"
        )

    def arithmetic(self, axis: int, n: int) -> str:
        y = self.declare(f"input({self.rng.choice(TYPES)}, {self.shape[axis:]}, values=[0, 70])")
        operator = self.rng.choice(["+", "-", "*", "/", "//", "%", "<", ">=", "==", "&", "<<", ">>"])
        return f"{self.x} {operator} {self.rng.choice([y, y, '3', '0.75', f'arange({self.shape[-1]})'])}"

    def join(self, axis: int, n: int) -> str:
        parts = [self.slice(axis, n) for _ in range(self.rng.randint(2, 4))]
        return self.rng.choice(
            [
                f"concat([{', '.join(parts)}], {axis})",
                f"stack([{self.x}, {self.x}.flip({axis}), {self.x}], -1)",
            ]
        )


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


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--elements", type=int, default=4096, help="the most that a first input holds")
    args = parser.parse_args()
    passed = failed = 0
    for seed in range(args.seed, args.seed + args.count):
        for share in (1, 0.6, 0.35):
            text = Program("stress", seed, int(args.elements * share)).text()
            fault = fault_of(text, args.device, seed)
            if fault:
                print(f"{text}# FAILED at seed {seed}: {fault}\n", flush=True)
            passed, failed = passed + (not fault), failed + bool(fault)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
