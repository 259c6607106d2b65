"""Which CUDA stream takes tvjit's work."""

from __future__ import annotations

import contextlib
import contextvars
import operator
import sys
from collections.abc import Iterator, Mapping
from typing import Any

# The streams that `stream` has named, by the index of their GPU.
_named: contextvars.ContextVar[Mapping[int, int] | None] = contextvars.ContextVar("streams", default=None)


def find(index: int) -> tuple[int, bool]:
    """The handle of the current stream of a GPU, and whether that stream is never destroyed."""
    if (named := _named.get()) and index in named:
        return named[index], named[index] == 0
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    # The public way to ask PyTorch builds a Stream object, which takes longer than a launch.
    if torch and torch.cuda.is_initialized() and (handle := torch._C._cuda_getCurrentRawStream(index)):
        return handle, True
    if cupy and (handle := cupy.cuda.get_current_stream(index).ptr):
        return handle, False
    return 0, True


def _index_of(device: object) -> int:
    from tvjit._core import _device_name

    kind, _, index = _device_name(device).partition(":")
    if kind != "cuda":
        raise ValueError(f"{kind} has no streams; name a GPU, such as cuda:0")
    return int(index)


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    return operator.index(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))


def current_stream(device: object = "cuda") -> int:
    """The handle of the stream that takes this thread's work for `device`. The legacy default stream is 0.

    That is the one that `stream` names, else PyTorch's current stream, else CuPy's, else the default.
    """
    return find(_index_of(device))[0]


@contextlib.contextmanager
def stream(stream: Any, device: object = "cuda") -> Iterator[None]:
    """Sends the work of a `with` block to a stream: a handle, or one of PyTorch, CuPy or cuda.core."""
    handle = _handle_of(stream)
    if handle < 0:
        raise ValueError(f"{handle} is not the handle of a stream")
    token = _named.set({**(_named.get() or {}), _index_of(device): 0 if handle == 1 else handle})
    try:
        yield
    finally:
        _named.reset(token)
