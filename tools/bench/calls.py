"""Times warm calls on 200 elements, where all the cost is overhead, beside JAX, NumPy and PyTorch."""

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


class Model:
    """Bodies with state, for NumPy as they are and for tvjit under `jit`."""

    def __init__(self) -> None:
        self.gain, self.calls, self.bias = 2.0, 0, np.ones(20, np.float32)

    def move_and_scale(self, x: Any) -> Any:
        self.calls += 1
        return x.T[2:12].reshape(-1) * self.gain

    def scale(self, x: Any) -> Any:
        return x * self.gain

    def scale_and_shift(self, x: Any) -> Any:
        return x * self.gain + self.bias


class JittedModel(Model):
    move_and_scale = tvjit.jit(Model.move_and_scale)
    scale = tvjit.jit(Model.scale)
    scale_and_shift = tvjit.jit(Model.scale_and_shift)


def window(x: Any, start: Any) -> Any:
    return x[start : start + 4] * 2


def main() -> None:
    array = np.arange(200, dtype=np.float32).reshape(10, 20)
    ours, on_jax, on_torch = tvjit.asarray(array), jax.device_put(array), torch.from_numpy(array)
    own = ours.copy()
    jitted, jax_jitted = tvjit.jit(body), jax.jit(body)
    scaled, jax_scaled = tvjit.jit(lambda x, k: x * k), jax.jit(lambda x, k: x * k)
    model, plain, jitted_window = JittedModel(), Model(), tvjit.jit(window)
    rows: dict[str, tuple[Callable[[], Any], str, Callable[[], Any]]] = {
        "pure, on its own array": (lambda: jitted(ours), "jax.jit", lambda: jax_jitted(on_jax)),
        "pure, on a NumPy array": (lambda: jitted(array), "jax.jit", lambda: jax_jitted(array)),
        "pure, with a number": (lambda: scaled(ours, 0.5), "jax.jit", lambda: jax_scaled(on_jax, 0.5)),
        "pure, with a start": (lambda: jitted_window(array, 3), "NumPy", lambda: window(array, 3)),
        "state: move and scale": (
            lambda: model.move_and_scale(array),
            "NumPy",
            lambda: plain.move_and_scale(array),
        ),
        "state: scale": (lambda: model.scale(array), "NumPy", lambda: plain.scale(array)),
        "state: scale and shift": (
            lambda: model.scale_and_shift(array),
            "NumPy",
            lambda: plain.scale_and_shift(array),
        ),
        "no jit, own array": (
            lambda: own.transpose(0, 1)[2:12].reshape(-1).eval(),
            "PyTorch",
            lambda: on_torch.transpose(0, 1)[2:12].reshape(-1),
        ),
        "no jit, shared array": (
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
