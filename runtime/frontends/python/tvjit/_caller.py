"""What the Python code that has called `_core` does next, where that decides whether a write is lost."""

import dis
import sys


def _next_step() -> str:
    frame = sys._getframe(1).f_back
    if frame is None:
        return ""
    following = frame.f_code.co_code[frame.f_lasti + 2 :: 2]
    return next((name for code in following if (name := dis.opname[code]) not in ("CACHE", "SWAP")), "")


def result_goes_to_subscript() -> bool:
    """As that of the `+=` in `x[i] += y` does."""
    return _next_step() == "STORE_SUBSCR"


def result_is_dropped() -> bool:
    return _next_step() == "POP_TOP"
