"""Times work on an array that NumPy still holds, and writes among many live values."""

from __future__ import annotations

import functools
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import tvjit

MEGABYTES = (1, 4, 16, 128)
ROUNDS = 9
COLUMNS = 500
# Each takes a matrix and some of its row numbers.
BODIES: dict[str, Callable[[Any, Any], Any]] = {
    "1: x * 2": lambda x, _: x * 2,
    "1: x + x": lambda x, _: x + x,
    "1: cast": lambda x, _: x.astype(np.float64),
    "1: flatten": lambda x, _: x.flatten(),
    "1: crop + 1": lambda x, _: x[:, 100:300] + 1,
    "1: gather": lambda x, rows: x[rows],
    "4: arithmetic": lambda x, _: (x * 2 + 1) / 3 - 4,
    "4: x thrice": lambda x, _: (x * 2 + 1) * x - x,
    "4: stencil": lambda x, _: (x[:-2] + x[2:] + x[1:-1] * 2) / 4,
    "4: with moves": lambda x, _: (x[::-1].T * 2 - 1).reshape(-1),
}


def in_turns(*calls: Callable[[], Any]) -> list[float]:
    """The median seconds of each. They take turns, so that a busy machine slows all."""
    for call in calls:
        call()
    number = max(int(0.02 / timeit.timeit(calls[0], number=1)), 2)
    rounds = [[timeit.timeit(call, number=number) for call in calls] for _ in range(ROUNDS)]
    return list(np.median(rounds, axis=0) / number)


def shared(body: Callable[[Any, Any], Any], array: Any, rows: Any) -> Any:
    return body(tvjit.asarray(array), rows).numpy()


def time_operations() -> None:
    print(f"{'time against NumPy':20}", *(f"{size:>5} MB" for size in MEGABYTES))
    rng = np.random.default_rng(0)
    arrays = [rng.random((size * 2**18 // COLUMNS + 1, COLUMNS), np.float32) for size in MEGABYTES]
    for name, body in BODIES.items():
        print(f"{name:20}", end="")
        for array in arrays:
            rows = rng.integers(len(array), size=len(array) // 2)
            np.testing.assert_array_equal(shared(body, array, rows), body(array, rows))
            ours, numpy = in_turns(
                functools.partial(shared, body, array, rows), functools.partial(body, array, rows)
            )
            print(f"{ours / numpy:9.2f}", end="", flush=True)
        print()


def time_writes() -> None:
    print(f"\n{'live values':20}{'write, us':>12}{'numpy(), us':>12}")
    for count in (0, 1000, 100_000):
        x = tvjit.zeros((count + 1, 8)).copy()
        # Values over other arrays, and views and values of the other rows of this one.
        live = [(tvjit.asarray(np.ones(4)) + 1, x[k + 1], x[k + 1] * 2) for k in range(count // 3)]
        times = in_turns(functools.partial(x.__setitem__, 0, 1), x[0].numpy)
        print(f"{len(live) * 3:<20}{times[0] * 1e6:12.2f}{times[1] * 1e6:12.2f}")


if __name__ == "__main__":
    time_operations()
    time_writes()
