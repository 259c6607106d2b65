"""The commands that the wheel puts on the path."""

import os
import sys
from pathlib import Path


def _start(name: str) -> None:
    os.execv(Path(__file__).parent / "bin" / name, [name, *sys.argv[1:]])


def run() -> None:
    _start("tvjit-run")


def dump() -> None:
    _start("tvjit-dump")
