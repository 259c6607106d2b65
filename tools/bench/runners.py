"""Runs a .tv program in each library, as its users would write it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "reference"))

import tv

# One evaluation, a wait for the device, and the conversion of an output to NumPy.
Runner = tuple[Callable[[], Any], Callable[[Any], Any], Callable[[Any], np.ndarray]]


def numpy_runner(text: str, arrays: list[Any], device: str) -> Runner:
    class NumpyArray(tv.Array):
        own_functions = tv.NOT_IN_NUMPY  # NumPy is timed without the reference's extra work on zeros

    def step() -> list[Any]:
        return [np.ascontiguousarray(o) for o in tv.run(text, arrays, NumpyArray)]

    return step, lambda _: None, np.asarray


def cupy_runner(text: str, arrays: list[Any], device: str) -> Runner:
    import cupy

    class CupyArray(tv.Array):
        xp = cupy

        def take(
            self, index: Any, axis: int | None = None, mode: str = "raise", value: float = 0
        ) -> tv.Array:
            return self.call("take", self, index, axis)

    arrays = [cupy.asarray(a) for a in arrays]

    def step() -> list[Any]:
        return [cupy.ascontiguousarray(o) for o in tv.run(text, arrays, CupyArray)]

    return step, lambda _: cupy.cuda.Device().synchronize(), cupy.asnumpy


def torch_runner(text: str, arrays: list[Any], device: str, compiled: bool = False) -> Runner:
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    has_negatives = any(i.values and i.values[0] < 0 for i in tv.inputs_of(text))

    class TorchArray(tv.Array):
        xp = torch

        @classmethod
        def dtype(cls, name: str) -> Any:
            return getattr(torch, tv.DTYPES[name].name)

        def permute(self, *axes: tv.Ints) -> tv.Array:
            return TorchArray(self.a.permute(*axes))

        def unsqueeze(self, axis: int) -> tv.Array:
            return TorchArray(self.a.unsqueeze(axis))

        def squeeze(self, axis: tv.Ints | None = None) -> tv.Array:
            return TorchArray(self.a.squeeze() if axis is None else self.a.squeeze(axis))

        def flip(self, axis: tv.Ints | None = None) -> tv.Array:
            return TorchArray(self.a.flip(list(range(self.a.ndim)) if axis is None else axis))

        def __getitem__(self, key: Any) -> tv.Array:
            """A negative step is a flip."""
            items, a = list(key) if isinstance(key, tuple) else [key], self.a
            for axis, item in enumerate(items):
                if isinstance(item, slice) and (item.step or 1) < 0:
                    start, stop, step = item.indices(n := a.shape[axis])
                    a, items[axis] = a.flip(axis), slice(n - 1 - start, n - 1 - stop, -step)
            return TorchArray(a[tv.raw(tuple(items))])

        def positions(self, index: Any, axis: int | None) -> Any:
            """Most of PyTorch's gathers take no negative index."""
            return index.a.long() % self.a.shape[axis] if has_negatives else index.a

        def repeat(self, count: int, axis: int | None = None) -> tv.Array:
            return TorchArray(self.a.repeat_interleave(count, axis))

        def windows(self, axis: int, size: int, step: int = 1) -> tv.Array:
            return TorchArray(self.a.unfold(axis, size, step))

        def take_along_axis(self, index: Any, axis: int = -1) -> tv.Array:
            return TorchArray(self.a.gather(axis, self.positions(index, axis)))

        def astype(self, dtype: Any) -> tv.Array:
            return TorchArray(self.a.to(dtype))

        def take(
            self, index: Any, axis: int | None = None, mode: str = "raise", value: float = 0
        ) -> tv.Array:
            flat = self.positions(index, axis).flatten()
            return TorchArray(self.a.index_select(axis, flat).unflatten(axis, index.a.shape))

        def put(
            self, index: Any, values: Any, axis: int = 0, mode: str = "raise", unique: bool = False
        ) -> tv.Array:
            return TorchArray(self.a.index_copy(axis, self.positions(index, axis).long(), values.a))

        def pad(self, widths: Sequence[Sequence[int]], mode: str = "constant", value: float = 0) -> tv.Array:
            first = next((axis for axis, pair in enumerate(widths) if any(pair)), 0)
            flat = [w for pair in reversed(widths[first:]) for w in pair]
            name = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
            # PyTorch lacks "symmetric", and has the other modes only for some ranks and widths.
            with contextlib.suppress(RuntimeError, NotImplementedError):
                return TorchArray(torch.nn.functional.pad(self.a, flat, name, value or None))
            a = self.a
            for axis, pair in enumerate(widths):
                if any(pair):
                    sources = np.pad(np.arange(a.shape[axis]), pair, cast(Any, mode))
                    a = a.index_select(axis, torch.as_tensor(sources))
            return TorchArray(a)

    torch.set_default_device(device if device == "cuda" else None)
    tensors = [torch.from_numpy(a).to(device) for a in arrays]

    def eager(*xs: Any) -> list[Any]:
        return [o.contiguous() for o in tv.run(text, xs, TorchArray)]

    function = eager
    if compiled:
        torch.compiler.reset()
        function = torch.compile(make_fx(function)(*tensors), dynamic=False)
    wait = (lambda _: torch.cuda.synchronize()) if device == "cuda" else (lambda _: None)
    return lambda: function(*tensors), wait, lambda o: o.cpu().numpy()


def inductor_runner(text: str, arrays: list[Any], device: str) -> Runner:
    return torch_runner(text, arrays, device, compiled=True)


def xla_runner(text: str, arrays: list[Any], device: str) -> Runner:
    import jax

    class JaxArray(tv.Array):
        xp = jax.numpy

        def take(
            self, index: Any, axis: int | None = None, mode: str = "raise", value: float = 0
        ) -> tv.Array:
            return self.call("take", self, index, axis)

        def put(
            self, index: Any, values: Any, axis: int = 0, mode: str = "raise", unique: bool = False
        ) -> tv.Array:
            return JaxArray(self.a.at[self._along(axis, index)].set(values.a))

        def windows(self, axis: int, size: int, step: int = 1) -> tv.Array:
            count = (self.a.shape[axis] - size) // step + 1
            if size <= 8:
                span = (count - 1) * step + 1
                parts = [jax.lax.slice_in_dim(self.a, k, k + span, step, axis) for k in range(size)]
                return self.call("stack", parts, -1)
            index = step * self.xp.arange(count)[:, None] + self.xp.arange(size)
            return self.call("take", self, index, axis, mode="clip").moveaxis(axis + 1, -1)

    jax.config.update("jax_enable_x64", True)
    arrays = jax.block_until_ready([jax.device_put(a, jax.devices(device)[0]) for a in arrays])
    function = jax.jit(lambda *xs: tv.run(text, xs, JaxArray))
    return lambda: function(*arrays), jax.block_until_ready, np.asarray


def tvjit_runner(text: str, arrays: list[Any], device: str) -> Runner:
    import tvjit

    tensors = [tvjit.asarray(a, device=device) for a in arrays]
    function = tvjit.parse(text)
    return lambda: function(*tensors), lambda _: tvjit.synchronize(device), lambda o: o.numpy()


def copy_runner(text: str, arrays: list[Any], device: str) -> Runner:
    """Moves the outputs' bytes plus the inputs'; only indices count for more than the outputs."""
    import torch

    written = sum(o.nbytes for o in tv.run(text, arrays))
    moved = written + sum(a.nbytes if a.dtype == np.int64 else min(a.nbytes, written) for a in arrays)
    source = torch.rand(moved // 8, device=device)
    target = torch.empty_like(source)
    wait = (lambda _: torch.cuda.synchronize()) if device == "cuda" else (lambda _: None)
    return lambda: [target.copy_(source)][:0], wait, np.asarray


RUNNERS: dict[str, Callable[[str, list[Any], str], Runner]] = {
    "copy": copy_runner,
    "numpy": numpy_runner,
    "cupy": cupy_runner,
    "torch": torch_runner,
    "inductor": inductor_runner,
    "xla": xla_runner,
    "tvjit": tvjit_runner,
}
