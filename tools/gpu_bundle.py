#!/usr/bin/env python3
"""Tests and times tvjit on this machine's GPU. `tools/dev gpu-bundle` installs this file as `run`.

Runs the stages named, or all: tests, values, python, sanitize, bench. Logs go to the --out folder.
"""

from __future__ import annotations

import argparse
import json
import lzma
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

BUNDLE = Path(__file__).resolve().parent
GPU_TESTS = "--gtest_filter=*cuda*:*Cuda*:OnGpu.*"


class Row(NamedTuple):
    name: str
    passed: bool
    detail: str


def execute(args: argparse.Namespace, name: str, *command: object) -> tuple[bool, str]:
    """Returns whether the command succeeded, and what it printed. A failure's last lines are shown."""
    print(f"running {name}", flush=True)
    log = args.out / f"{name.replace(' ', '-')}.log"
    with log.open("w") as file:
        try:
            words = list(map(str, command))
            passed = subprocess.run(words, stdout=file, stderr=file, timeout=args.timeout).returncode == 0
        except (OSError, subprocess.TimeoutExpired) as error:
            passed = False
            print(error, file=file)
    text = log.read_text(errors="replace")
    if not passed:
        print(*text.splitlines()[-15:], sep="\n")
    return passed, text


def run_tests(args: argparse.Namespace, label: str, *wrapper: str) -> Iterator[Row]:
    for program in sorted(BUNDLE.glob("bin/test_*")):
        name = f"{label} {program.name}"
        # The sanitizer hangs on a test that starts the program again in order to watch it exit.
        chosen = GPU_TESTS + (":-*ExitsWith*" if wrapper else "")
        passed, text = execute(args, name, *wrapper, program, chosen)
        ok, failed, skipped = (
            len(re.findall(rf"^\[ +{word} +\] .* \(\d+ ms\)$", text, re.M))
            for word in ("OK", "FAILED", "SKIPPED")
        )
        # Without a GPU the tests skip, and that is no pass.
        yield Row(name, passed and ok > 0, f"{ok} passed, {failed} failed, {skipped} skipped")


def tests(args: argparse.Namespace) -> Iterator[Row]:
    return run_tests(args, "tests")


def sanitize(args: argparse.Namespace) -> Iterator[Row]:
    sanitizer = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    for tool in ("memcheck", "racecheck"):
        # Some tests make driver calls fail on purpose.
        yield from run_tests(
            args, tool, sanitizer, f"--tool={tool}", "--error-exitcode=1", "--report-api-errors=no"
        )


def values(args: argparse.Namespace) -> Iterator[Row]:
    check = [sys.executable, BUNDLE / "tools/reference/check.py", "--bin", BUNDLE / "bin", "--device=cuda"]
    runs: dict[str, list[object]] = {
        "listed programs": ["cases", BUNDLE / "tests/programs/cases.txt"],
        "random programs": ["values", "--level=compute", "--count=100"],
        "random folds": ["values", "--level=folds", "--count=100"],
        "large folds": ["values", "--level=folds", "--count=40", "--elements=1000000"],
        "same bits as the host": ["devices", "--level=inexact", "--count=100"],
        "large programs": ["values", "--level=movement", "--count=40", "--elements=1000000"],
    }
    for name, words in runs.items():
        passed, text = execute(args, name, *check, *words)
        yield Row(name, passed, text.strip().rpartition("\n")[2][:60])


def python(args: argparse.Namespace) -> Iterator[Row]:
    pytest = [sys.executable, "-m", "pytest", "--quiet", "-p", "no:cacheprovider"]
    passed, text = execute(args, "python tests", *pytest, BUNDLE / "tests/python", "--device=cuda")
    yield Row("Python tests", passed, text.strip().rpartition("\n")[2][:60])
    passed, text = execute(args, "python", sys.executable, BUNDLE / "examples/pytorch_rotary.py", "cuda")
    yield Row("PyTorch's stream and graph", passed, text.strip().rpartition("\n")[2][:60])


def time_library(args: argparse.Namespace, library: str, folder: Path) -> tuple[bool, dict[str, float]]:
    """Whether the library ran all that it should, and the milliseconds of each workload that it ran."""
    figures = args.out / f"{folder.name}-{library}.json"
    figures.unlink(missing_ok=True)
    peers = [sys.executable, BUNDLE / "tools/bench/peers.py", folder, "--device=cuda"]
    passed, _ = execute(args, f"{folder.name} {library}", *peers, "--only", library, "--json", figures)
    rows = json.loads(figures.read_text())[library] if figures.exists() else {}
    return passed, {name: row["ms"] for name, row in rows.items()}


def bench_folder(args: argparse.Namespace, folder: Path) -> Iterator[Row]:
    libraries = ["tvjit", *filter(None, args.peers.split(","))]
    runs = {library: time_library(args, library, folder) for library in libraries}
    workloads = sorted(path.stem for path in folder.glob("*.tv"))
    print(f"\n{'ms':26}", *(f"{library:>9}" for library in runs))
    for name in workloads:
        print(f"{name:26}", *(f"{column.get(name, float('nan')):9.4f}" for _, column in runs.values()))
    passed, ours = runs.pop("tvjit")
    yield Row(folder.name, passed, f"{len(ours)} of {len(workloads)} ran")
    for library, (passed, theirs) in runs.items():
        if ratios := [theirs[name] / ours[name] for name in ours if name in theirs]:
            detail = f"{statistics.geometric_mean(ratios):.2f}x, geometric mean of {len(ratios)}"
            yield Row(f"{folder.name} against {library}", passed, detail)
        elif not passed:
            yield Row(f"{folder.name} against {library}", passed, "no figures")


def bench(args: argparse.Namespace) -> Iterator[Row]:
    for folder in ("workloads", "workloads/reduce"):
        yield from bench_folder(args, BUNDLE / "tools/bench" / folder)
    passed, text = execute(args, "launch", BUNDLE / "bin/tvjit-time-launch")
    yield Row("a warm call", passed, text.strip()[-80:])


def main() -> int:
    stages = {stage.__name__: stage for stage in (tests, values, python, sanitize, bench)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", default=list(stages))
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument(
        "--peers", default="stream,copy,cupy,torch,torch-op,inductor,xla,jax-op", help="default: %(default)s"
    )
    parser.add_argument("--timeout", type=float, default=900, help="seconds for each step")
    args = parser.parse_args()
    if unknown := set(args.stages) - set(stages):
        parser.error(f"no such stage: {', '.join(unknown)}")
    args.out.mkdir(parents=True, exist_ok=True)
    if not (host := BUNDLE / "lib/libtvjit_host.so").exists():
        host.write_bytes(lzma.decompress(host.with_suffix(".so.xz").read_bytes()))
    search = [str(BUNDLE / "lib"), os.environ.get("LD_LIBRARY_PATH")]
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(LD_LIBRARY_PATH=":".join(filter(None, search)), TVJIT_CACHE_DIR=cache)
        os.environ.update(PYTHONPATH=str(BUNDLE / "python"))
        rows = [row for name in args.stages for row in stages[name](args)]
    print()
    for row in rows:
        print(f"{row.name:30}{'ok' if row.passed else 'FAILED':8}{row.detail}")
    return 0 if rows and all(row.passed for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
