"""Times warm calls on 200 elements, where all the cost is overhead, beside JAX and PyTorch."""

from __future__ import annotations

import timeit
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch

import tvjit

ROUNDS, CALLS = 25, 2000


def body(x: Any) -> Any:
    return x.T[2:12].reshape(-1)


def main() -> None:
    array = np.arange(200, dtype=np.float32).reshape(10, 20)
    ours, on_jax, on_torch = tvjit.asarray(array), jax.device_put(array), torch.from_numpy(array)
    jitted, jax_jitted = tvjit.jit(body), jax.jit(body)
    rows: dict[str, tuple[Callable[[], Any], str, Callable[[], Any]]] = {
        "jit on its own array": (lambda: jitted(ours), "jax.jit", lambda: jax_jitted(on_jax)),
        "jit on a NumPy array": (lambda: jitted(array), "jax.jit", lambda: jax_jitted(array)),
        "transpose, slice, reshape": (
            lambda: ours.transpose(0, 1)[2:12].reshape(-1).eval(),
            "PyTorch",
            lambda: on_torch.transpose(0, 1)[2:12].reshape(-1),
        ),
    }
    print(f"{'microseconds':28}{'tvjit':>8}{'peer':>8}{'ratio':>8}")
    for name, (call, peer, peer_call) in rows.items():
        np.testing.assert_array_equal(call(), peer_call())
        # The two take turns, so that a busy machine slows both.
        rounds = [[timeit.timeit(f, number=CALLS) for f in (call, peer_call)] for _ in range(ROUNDS)]
        mine, theirs = np.median(rounds, axis=0) / CALLS * 1e6
        print(f"{name:28}{mine:8.2f}{theirs:8.2f}{theirs / mine:8.1f}  {peer}")


if __name__ == "__main__":
    main()
