"""Runs a .tv program in each library, as its users would write it."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "reference"))

import folds
import stream
import tv

# One evaluation, a wait for the device, and the conversion of an output to NumPy.
Runner = tuple[Callable[[], Any], Callable[[Any], Any], Callable[[Any], np.ndarray]]


PRODUCTS = ("matmul", "vecdot", "tensordot", "einsum")
# The libraries that time a workload's own spelling, and the comment that holds it.
SPELLINGS = {"torch-op": "torch", "jax-op": "jax"}


def spelling(library: str, text: str) -> str | None:
    found = re.search(rf"^# {SPELLINGS[library]}: (.*)", text, re.M)
    return found[1] if found else None


def takes_part(library: str, text: str) -> bool:
    """False if there is no spelling for the library to time, or it lacks one of the types."""
    if library == "cupy":
        return not re.search(r"\b(bf16|f8e\dm\d)\b", text)
    return library not in SPELLINGS or spelling(library, text) is not None


def spelled(library: str, text: str, **modules: Any) -> Callable[..., list[Any]]:
    """A workload's spelling, as a function of its inputs."""
    names = ", ".join(i.name for i in tv.inputs_of(text))
    function = eval(f"lambda {names}: {spelling(library, text)}", modules)
    return lambda *xs: list(outputs) if isinstance(outputs := function(*xs), tuple) else [outputs]


class Peer(tv.Array):
    """Uses a library's own reductions, in whatever order they take. As it stands, it is NumPy."""

    own_functions = tv.NOT_IN_NUMPY  # without the reference's extra work on zeros

    @classmethod
    def call(cls, name: str, *args: Any, **options: Any) -> tv.Array:
        if name in ("rsqrt", "sigmoid"):
            return cls(getattr(cls, name)(*tv.raw(args)))
        return super().call(name, *args, **options)

    @classmethod
    def fold(cls, name: str, *args: Any, **options: Any) -> tv.Array:
        if name in PRODUCTS:
            return cls(cls.product(name, *tv.raw(args), **options))
        a, *rest = tv.raw(args)
        options = dict(zip(["axis", "keepdims"], rest, strict=False)) | options
        axis = options.pop("axis", -1 if name.endswith("softmax") else None)
        axes = sorted(range(a.ndim) if axis is None else (int(k) % a.ndim for k in np.atleast_1d(axis)))
        keepdims = options.pop("keepdims", False)
        if name.endswith("softmax"):
            return cls(cls.normalized(name, a, tuple(axes)))
        kept = [1 if k in axes else n for k, n in enumerate(a.shape) if keepdims or k not in axes]
        if len(axes) > 1 and name in ("argmin", "argmax", "prod"):  # Some libraries take only one axis here.
            others = [k for k in range(a.ndim) if k not in axes]
            a, axes = cls(a).permute(others + axes).reshape([a.shape[k] for k in others] + [-1]).a, [-1]
        return cls(cls.reduce(name, a, axes[0] if len(axes) == 1 else tuple(axes), **options).reshape(kept))

    @classmethod
    def reduce(cls, name: str, a: Any, axis: Any, **options: Any) -> Any:
        if name == "logsumexp":
            top = a.max(axis, keepdims=True)
            return cls.xp.log(cls.xp.exp(a - top).sum(axis, keepdims=True)) + top
        if "correction" in options:
            options["ddof"] = options.pop("correction")
        return cls.xp.asarray(getattr(cls.xp, name)(a, axis=axis, **options))

    @classmethod
    def normalized(cls, name: str, a: Any, axes: tuple[int, ...]) -> Any:
        shifted = a - a.max(axes, keepdims=True)
        weights = cls.xp.exp(shifted)
        total = weights.sum(axes, keepdims=True)
        return weights / total if name == "softmax" else shifted - cls.xp.log(total)

    @classmethod
    def product(cls, name: str, *args: Any, **options: Any) -> Any:
        if name == "vecdot":
            axis = options.get("axis", (*args, -1)[2])
            return cls.product("einsum", "...k,...k->...", *(cls.xp.moveaxis(a, axis, -1) for a in args[:2]))
        return getattr(cls.xp, name)(*args, **options)

    @classmethod
    def rsqrt(cls, a: Any) -> Any:
        return 1 / cls.xp.sqrt(a)

    @classmethod
    def sigmoid(cls, a: Any) -> Any:
        return 1 / (1 + cls.xp.exp(-a))


def numpy_runner(text: str, arrays: list[Any], device: str) -> Runner:
    return lambda: [np.asarray(o, order="C") for o in tv.run(text, arrays, Peer)], lambda _: None, np.asarray


def cupy_runner(text: str, arrays: list[Any], device: str) -> Runner:
    import cupy

    class CupyArray(Peer):
        xp = cupy

        def take(
            self, index: Any, axis: int | None = None, mode: str = "raise", value: float = 0
        ) -> tv.Array:
            return self.call("take", self, index, axis)

    arrays = [cupy.asarray(a) for a in arrays]

    def step() -> list[Any]:
        return [cupy.asarray(o, order="C") for o in tv.run(text, arrays, CupyArray)]

    return step, lambda _: cupy.cuda.Device().synchronize(), cupy.asnumpy


def torch_runner(text: str, arrays: list[Any], device: str, library: str = "torch") -> Runner:
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    has_negatives = any(i.values and i.values[0] < 0 for i in tv.inputs_of(text))

    class TorchArray(Peer):
        xp = torch
        rsqrt, sigmoid = torch.rsqrt, torch.sigmoid

        @classmethod
        def dtype(cls, name: str) -> Any:
            return getattr(torch, tv.DTYPES[name].name)

        @classmethod
        def reduce(cls, name: str, a: Any, axis: Any, **options: Any) -> Any:
            if name in ("mean", "var", "std", "logsumexp") and not a.is_floating_point():
                a = a.double()
            if name in ("argmin", "argmax") and a.dtype == torch.bool:
                a = a.view(torch.uint8)
            if name in ("var", "std"):
                options.setdefault("correction", 0)
            return getattr(torch, {"min": "amin", "max": "amax"}.get(name, name))(a, axis, **options)

        @classmethod
        def normalized(cls, name: str, a: Any, axes: tuple[int, ...]) -> Any:
            if len(axes) == 1:
                return getattr(torch, name)(a, axes[0])
            logarithms = a - a.logsumexp(axes, keepdim=True)
            return logarithms.exp() if name == "softmax" else logarithms

        @classmethod
        def product(cls, name: str, *args: Any, **options: Any) -> Any:
            """PyTorch's products do not promote."""
            common = functools.reduce(torch.promote_types, [a.dtype for a in args if torch.is_tensor(a)])
            if "axes" in options:
                options["dims"] = options.pop("axes")
            return super().product(
                name, *(a.to(common) if torch.is_tensor(a) else a for a in args), **options
            )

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
    # Only bytes cross between the two, since neither knows the other's bfloat16.
    tensors = [
        torch.from_numpy(a.reshape(-1).view(np.uint8))
        .view(TorchArray.dtype(i.dtype))
        .view(a.shape)
        .to(device)
        for a, i in zip(arrays, tv.inputs_of(text), strict=True)
    ]
    own = spelled(library, text, torch=torch, F=torch.nn.functional) if library in SPELLINGS else None

    def eager(*xs: Any) -> list[Any]:
        return [o.contiguous() for o in (own(*xs) if own else tv.run(text, xs, TorchArray))]

    def to_numpy(output: Any) -> Any:
        elements = output.cpu().flatten().clone(memory_format=torch.contiguous_format).view(torch.uint8)
        return elements.numpy().view(str(output.dtype).removeprefix("torch.")).reshape(output.shape)

    function = eager
    if library == "inductor":
        torch.compiler.reset()
        function = torch.compile(make_fx(function)(*tensors), dynamic=False)
    wait = (lambda _: torch.cuda.synchronize()) if device == "cuda" else (lambda _: None)
    return lambda: function(*tensors), wait, to_numpy


def xla_runner(text: str, arrays: list[Any], device: str, library: str = "xla") -> Runner:
    import jax

    class JaxArray(Peer):
        xp = jax.numpy
        rsqrt, sigmoid = staticmethod(jax.lax.rsqrt), staticmethod(jax.nn.sigmoid)

        @classmethod
        def reduce(cls, name: str, a: Any, axis: Any, **options: Any) -> Any:
            if name in ("mean", "var", "std", "logsumexp") and a.dtype.kind in "biu":
                a = a.astype(np.float64)
            return (
                jax.nn.logsumexp(a, axis) if name == "logsumexp" else super().reduce(name, a, axis, **options)
            )

        @classmethod
        def normalized(cls, name: str, a: Any, axes: tuple[int, ...]) -> Any:
            return getattr(jax.nn, name)(a, axes)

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
    own = spelled(library, text, jax=jax, jnp=jax.numpy, lax=jax.lax) if library in SPELLINGS else None
    function = jax.jit(own or (lambda *xs: tv.run(text, xs, JaxArray)))
    return lambda: function(*arrays), jax.block_until_ready, np.asarray


def tvjit_runner(text: str, arrays: list[Any], device: str) -> Runner:
    import tvjit

    tensors = [tvjit.asarray(a, device=device) for a in arrays]
    function = tvjit.parse(text)
    return lambda: function(*tensors), lambda _: tvjit.synchronize(device), lambda o: o.numpy()


def stream_runner(text: str, arrays: list[Any], device: str) -> Runner:
    if device == "cpu":
        return stream.on_host(*stream.traffic(text, arrays)), lambda _: None, np.asarray
    import cupy

    return (
        stream.on_gpu(*stream.traffic(text, arrays)),
        lambda _: cupy.cuda.Device().synchronize(),
        np.asarray,
    )


def copy_runner(text: str, arrays: list[Any], device: str) -> Runner:
    """Moves the outputs' bytes plus the inputs'; only indices, or what is folded, count for more."""
    import torch

    written = sum(o.nbytes for o in tv.run(text, arrays))
    moved = written + sum(a.nbytes if a.dtype == np.int64 else min(a.nbytes, written) for a in arrays)
    if re.search(rf"@|\b({'|'.join(folds.BY_NAME)})\(", re.sub("#.*", "", text)):
        moved = sum(stream.traffic(text, arrays))
    source = torch.rand(moved // 8, device=device)
    target = torch.empty_like(source)
    wait = (lambda _: torch.cuda.synchronize()) if device == "cuda" else (lambda _: None)
    return lambda: [target.copy_(source)][:0], wait, np.asarray


RUNNERS: dict[str, Callable[[str, list[Any], str], Runner]] = {
    "stream": stream_runner,
    "copy": copy_runner,
    "numpy": numpy_runner,
    "cupy": cupy_runner,
    "torch": torch_runner,
    "torch-op": functools.partial(torch_runner, library="torch-op"),
    "inductor": functools.partial(torch_runner, library="inductor"),
    "xla": xla_runner,
    "jax-op": functools.partial(xla_runner, library="jax-op"),
    "tvjit": tvjit_runner,
}
