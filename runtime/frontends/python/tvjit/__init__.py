"""A JIT compiler for lazy tensors. Operations mean what they do in NumPy 2."""

# Tensor, the functions of docs/reference.md, input, eval, synchronize, stats and the errors.
from tvjit._core import *  # noqa: F403
from tvjit._core import _VERSION, _load_interop
from tvjit._dtypes import *  # noqa: F403
from tvjit._functions import *  # noqa: F403
from tvjit._interop import asarray as asarray
from tvjit._interop import from_dlpack as from_dlpack
from tvjit._jit import Function as Function
from tvjit._jit import jit as jit
from tvjit._program import Port as Port
from tvjit._program import Program as Program
from tvjit._program import parse as parse
from tvjit._streams import current_stream as current_stream
from tvjit._streams import stream as stream

__version__ = _VERSION
_load_interop()
