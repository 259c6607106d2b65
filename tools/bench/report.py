"""Makes the table and the chart of docs/performance.md from the --json files of several runs of peers.py.

    python report.py RUN.json... [--workloads FOLDER] [--chart FILE.svg]

Each figure is the median over the runs.
"""

from __future__ import annotations

import argparse
import json
import statistics
from pathlib import Path

from peers import Results

NAMES = {
    "numpy": "NumPy",
    "cupy": "CuPy",
    "torch": "PyTorch",
    "torch-op": "PyTorch's own kernel",
    "inductor": "Inductor",
    "xla": "XLA",
    "jax-op": "JAX's own operation",
}

# Library, then workload.
Figures = dict[str, dict[str, float]]


def medians(runs: list[Results], figure: str) -> Figures:
    def median(library: str, name: str) -> float:
        return statistics.median(run[library][name][figure] for run in runs if name in run[library])

    return {library: {name: median(library, name) for name in names} for library, names in runs[0].items()}


def best_peer(ms: Figures, name: str) -> str:
    return min((peer for peer in NAMES if name in ms.get(peer, {})), key=lambda peer: ms[peer][name])


def print_table(ms: Figures, first_ms: Figures) -> None:
    against = " | ".join(f"Against the {other}" for other in ("peer", "limit", "copy"))
    print(f"| Workload | Limit | Copy | Best peer | tvjit | {against} |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    ratios = []
    for name, own in ms["tvjit"].items():
        peer = best_peer(ms, name)
        best, limit, copy = (ms[library][name] for library in (peer, "stream", "copy"))
        ratios.append((best / own, limit / own, copy / own))
        times = f"{limit:#.3g} | {copy:#.3g} | {NAMES[peer]} {best:#.3g} | {own:#.3g}"
        print(f"| `{name}` | {times} | {best / own:.2f}x | {limit / own:.2f} | {copy / own:.2f} |")
    means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
    print("| **geometric mean** | | | | | **{:.2f}x** | **{:.2f}** | **{:.2f}** |\n".format(*means))
    for library, firsts in first_ms.items():
        if firsts:
            print(f"{library}: first result in {statistics.median(firsts.values()):.1f} ms, in the median")


def draw_chart(ms: Figures, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tvjit", "font.size": 9})
    names = sorted(ms["tvjit"], key=lambda name: ms["stream"][name] / ms["tvjit"][name])
    _, axes = plt.subplots(figsize=(7.5, 1 + 0.28 * len(names)))
    for label, shift, colour in [("tvjit", 0.2, "#1f6fb2"), ("best peer", -0.2, "#b9bec4")]:
        times = [ms["tvjit" if label == "tvjit" else best_peer(ms, name)][name] for name in names]
        speeds = [ms["stream"][name] / time for name, time in zip(names, times, strict=True)]
        axes.barh([row + shift for row in range(len(names))], speeds, 0.4, label=label, color=colour)
    axes.axvline(1, color="black", linewidth=0.7)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(-0.7, len(names) - 0.3)
    axes.set_xlabel("speed, as a share of a streaming read and write's")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    plt.savefig(path, bbox_inches="tight", metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--workloads", type=Path, metavar="FOLDER", help="only those that it holds")
    parser.add_argument("--chart", type=Path)
    args = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in args.runs]
    if args.workloads:
        names = {path.stem for path in args.workloads.glob("*.tv")}
        for run in runs:
            run.update({library: {k: v for k, v in run[library].items() if k in names} for library in run})
    ms = medians(runs, "ms")
    print_table(ms, medians(runs, "first_ms"))
    if args.chart:
        draw_chart(ms, args.chart)


if __name__ == "__main__":
    main()
