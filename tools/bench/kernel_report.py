"""What the CUDA kernels do on the simulated GPU, beside the targets of docs/gpu-counts.md.

tools/dev bench --kernels [--generated COUNT] [--time] [--all-architectures] [NAME...]

These are counts on a sample of the blocks, not timings on a GPU.
"""

from __future__ import annotations

import argparse
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
SAMPLED_BLOCKS = 48
SECTOR = 32
MULTIPROCESSORS = 132  # Of the simulated H100.
# Each count, with its heading and format, and the range that meets the target.
TARGETS = {
    "requests": ("req/sector", "{:.2f}", 0, 1.1),
    "used": ("bytes used", "{:.2f}", 0.9, 1),
    "wide": ("16 B wide", "{:.2f}", 0.9, 1),
    "in_flight": ("KiB in flight", "{:.0f}", 32, math.inf),
    "conflict": ("conflict", "{:.0f}", 0, 2),
    "instructions": ("instr/B", "{:.2f}", 0, 2.5),
    "gathered": ("gathered", "{:.2f}", 0, 1),
    "indexed_conflict": ("conflict by index", "{:.0f}", 0, 2),
    "divisions": ("div", "{:.0f}", 0, 0),
    "local": ("local B", "{:.0f}", 0, 0),
    "registers": ("regs", "{:.0f}", 0, math.inf),
    "shared": ("shared B", "{:.0f}", 0, math.inf),
}


@dataclass
class Row:
    name: str
    schedule: str
    counts: dict[str, float]
    misses: set[str]
    compile_ratio: float | None


def bytes_of(launch: dict[str, Any]) -> float:
    sampled = sum(launch[kind]["bytes"] for kind in ("loads", "stores", "gathers"))
    return float(sampled * launch["blocks"] / launch["blocks_run"])


def counts_of(launch: dict[str, Any]) -> dict[str, float]:
    loads, stores, gathers = launch["loads"], launch["stores"], launch["gathers"]

    def total(field: str) -> int:
        return int(loads[field] + stores[field])

    wide = sum(side["bytes_by_width"].get("16", 0) for side in (loads, stores))
    sectors = total("distinct_sectors") + gathers["distinct_sectors"]
    gathered = SECTOR * gathers["distinct_sectors"]
    loaded = loads["bytes"] + gathers["bytes"]
    # A load in flight stands for all that it brings: a gathered element's sector, or a broadcast's stores.
    weight = max(loads["bytes"] + gathered, stores["bytes"]) / loaded if loaded else 0
    resident = min(launch["blocks_per_sm"], launch["blocks"] / MULTIPROCESSORS)
    return {
        "requests": (total("requested_sectors") + gathers["requested_sectors"]) / sectors,
        "used": total("used_bytes") / (SECTOR * total("distinct_sectors")),
        "wide": min(wide / total("used_bytes"), 1),
        "in_flight": launch["in_flight_per_block"] * resident * weight / 1024 if loaded else math.inf,
        "conflict": launch["worst_bank_conflict"],
        "instructions": launch["instructions"] / (total("used_bytes") + gathered),
        "gathered": gathers["distinct_sectors"] / sectors,
        "indexed_conflict": launch["worst_indexed_conflict"],
        "divisions": launch["divisions"],
        "local": launch["local_bytes"],
        "registers": launch["registers"],
        "shared": launch["shared_bytes"],
    }


class Reporter:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.programs = options.build / "bin"

    def dump(self, text: str) -> dict[str, Any]:
        return dict(json.loads(subprocess.check_output([self.programs / "tvjit-dump", "-e", text, "--json"])))

    def measure(self, name: str, texts: list[str]) -> Row:
        """The worst counts among the large launches of the last of some programs that run in one process."""
        dump = self.dump(texts[-1])
        flags = ["--time"] * self.options.time + ["--all-architectures"] * self.options.all_architectures
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report"
            settings = {
                "LD_LIBRARY_PATH": f"{self.options.build / 'sim'}:{os.environ.get('LD_LIBRARY_PATH', '')}",
                "TVJIT_CACHE_DIR": folder,
                "TVJIT_SIM_SAMPLE": str(SAMPLED_BLOCKS),
                "TVJIT_SIM_REPORT": str(report),
            }
            command = [self.programs / "tvjit-count-kernel", *(flags if len(texts) == 1 else []), *texts]
            times = subprocess.check_output(command, env=os.environ | settings, text=True).split()
            launches = [json.loads(line) for line in report.read_text().splitlines()[-len(dump["kernels"]) :]]
        least_bytes = max(map(bytes_of, launches)) / 20
        each = [counts_of(launch) for launch in launches if bytes_of(launch) >= least_bytes]
        counts = {key: (min if TARGETS[key][2] > 0 else max)(one[key] for one in each) for key in TARGETS}
        misses = {key for key, (_, _, least, most) in TARGETS.items() if not least <= counts[key] <= most}
        if "instructions" in misses and any(o["kind"] == "compute" for o in dump["outputs"]):
            misses.remove("instructions")
        return Row(
            name, launches[-1]["kernel"], counts, misses, float(times[0]) / float(times[1]) if times else None
        )

    def workloads(self) -> Iterator[Row]:
        lines = (HERE / "other_shapes.txt").read_text().splitlines()
        changes = {name: pairs for name, *pairs in map(str.split, lines) if name != "#"}
        folder = HERE / "workloads" / ("reduce" if self.options.reduce else "")
        for path in sorted(folder.glob("*.tv")):
            if self.options.names and path.stem not in self.options.names:
                continue
            text = path.read_text()
            yield (first := self.measure(path.stem, [text]))
            if path.stem not in changes or self.options.no_changing:
                continue
            other = text
            for pair in changes[path.stem]:
                old, new = pair.replace("_", " ").split("=")
                other = other.replace(old, new)
            row = self.measure(f"{path.stem}, changing", [other, text])
            if row.counts["instructions"] > 1.25 * first.counts["instructions"]:
                row.misses.add("instructions")
            yield row

    def generated(self) -> Iterator[Row]:
        # The workloads alone need no NumPy.
        from programs import generated

        for name, text in generated("movement", self.options.seed):
            yield self.measure(name, [text])


def print_table(rows: Iterator[Row]) -> list[Row]:
    """As Markdown, with each miss in bold."""
    headings = ["program", "schedule", *(heading for heading, *_ in TARGETS.values()), "compile"]
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    printed = []
    for row in rows:
        cells = [
            (f"**{pattern}**" if key in row.misses else pattern).format(row.counts[key])
            for key, (_, pattern, *_) in TARGETS.items()
        ]
        ratio = f"{row.compile_ratio:.1f}x" if row.compile_ratio else ""
        print("|", " | ".join([row.name, row.schedule, *cells, ratio]), "|", flush=True)
        printed.append(row)
    print(f"\n{sum(not row.misses for row in printed)} of {len(printed)} meet every target.")
    if ratios := [row.compile_ratio for row in printed if row.compile_ratio]:
        print(f"Graph to cubin: {statistics.median(ratios):.2f}x a bare tile transpose, in the median.")
    return printed


def check(rows: list[Row], path: Path) -> list[str]:
    """The counts that are worse than their target and than what the file allows."""
    allowed = json.loads(path.read_text())
    failures = []
    for row in rows:
        for key in sorted(row.misses):
            limit, is_floor = allowed.get(row.name, {}).get(key), TARGETS[key][2] > 0
            if limit is None or (row.counts[key] < limit if is_floor else row.counts[key] > limit):
                failures.append(f"{row.name}: {key} is {row.counts[key]:.3f}")
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="workloads; all by default")
    parser.add_argument("--build", type=Path, default=HERE.parent.parent / "build")
    parser.add_argument("--reduce", action="store_true", help="the workloads with reductions instead")
    parser.add_argument("--generated", type=int, metavar="COUNT", help="random programs instead of workloads")
    parser.add_argument("--seed", type=int, default=0, help="the first to try for those")
    parser.add_argument(
        "--no-changing", action="store_true", help="leave out the kernels for changing shapes"
    )
    parser.add_argument("--time", action="store_true", help="time the compiler")
    parser.add_argument("--all-architectures", action="store_true", help="compile for all that NVRTC lists")
    parser.add_argument("--check", type=Path, metavar="FILE", help="fail on a miss that FILE does not allow")
    options = parser.parse_args()
    reporter = Reporter(options)
    rows = (
        itertools.islice(reporter.generated(), options.generated)
        if options.generated
        else reporter.workloads()
    )
    printed = print_table(rows)
    if options.check and (failures := check(printed, options.check)):
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
