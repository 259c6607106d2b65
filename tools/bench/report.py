"""Makes the table and the chart of docs/performance.md from the --json files of several runs of peers.py.

    python report.py RUN.json... [--chart FILE.svg]

Each figure is the median over the runs.
"""

from __future__ import annotations

import argparse
import json
import statistics
from pathlib import Path

from peers import Results

NAMES = {"numpy": "NumPy", "cupy": "CuPy", "torch": "PyTorch", "inductor": "Inductor", "xla": "XLA"}

# Library, then workload.
Figures = dict[str, dict[str, float]]


def medians(runs: list[Results], figure: str) -> Figures:
    def median(library: str, name: str) -> float:
        return statistics.median(run[library][name][figure] for run in runs if name in run[library])

    return {library: {name: median(library, name) for name in names} for library, names in runs[0].items()}


def best_peer(ms: Figures, name: str) -> str:
    return min((peer for peer in NAMES if name in ms.get(peer, {})), key=lambda peer: ms[peer][name])


def print_table(ms: Figures, first_ms: Figures) -> None:
    print("| Workload | Copy | Best peer | tvjit | Against the peer | Against the copy |")
    print("|---|--:|--:|--:|--:|--:|")
    ratios = []
    for name, own in ms["tvjit"].items():
        peer = best_peer(ms, name)
        ratios.append((ms[peer][name] / own, ms["copy"][name] / own))
        times = f"{ms['copy'][name]:#.3g} | {NAMES[peer]} {ms[peer][name]:#.3g} | {own:#.3g}"
        print(f"| `{name}` | {times} | {ratios[-1][0]:.2f}x | {ratios[-1][1]:.2f} |")
    peer_mean, copy_mean = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"| **geometric mean** | | | | **{peer_mean:.2f}x** | **{copy_mean:.2f}** |\n")
    for library, firsts in first_ms.items():
        print(f"{library}: first result in {statistics.median(firsts.values()):.1f} ms, in the median")


def draw_chart(ms: Figures, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tvjit", "font.size": 9})
    names = sorted(ms["tvjit"], key=lambda name: ms["copy"][name] / ms["tvjit"][name])
    _, axes = plt.subplots(figsize=(7.5, 1 + 0.28 * len(names)))
    for label, shift, colour in [("tvjit", 0.2, "#1f6fb2"), ("best peer", -0.2, "#b9bec4")]:
        times = [ms["tvjit" if label == "tvjit" else best_peer(ms, name)][name] for name in names]
        speeds = [ms["copy"][name] / time for name, time in zip(names, times, strict=True)]
        axes.barh([row + shift for row in range(len(names))], speeds, 0.4, label=label, color=colour)
    axes.axvline(1, color="black", linewidth=0.7)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(-0.7, len(names) - 0.3)
    axes.set_xlabel("speed, as a multiple of a plain copy's")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    plt.savefig(path, bbox_inches="tight", metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--chart", type=Path)
    args = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in args.runs]
    ms = medians(runs, "ms")
    print_table(ms, medians(runs, "first_ms"))
    if args.chart:
        draw_chart(ms, args.chart)


if __name__ == "__main__":
    main()
