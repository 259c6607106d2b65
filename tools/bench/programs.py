"""Writes .tv programs that no schedule was tuned to, for peers.py to time.

python programs.py generated FOLDER [--seed N] [--level compute] [--count 30]
python programs.py sweep FOLDER [--bytes 100,10000,...]
"""

from __future__ import annotations

import argparse
import itertools
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "reference"))

import generate
import tv

# `x` is a matrix with odd extents, `rows` indexes its rows, and `order` has an index for each element.
OPERATIONS = {
    "transpose": "x.T",
    "step": "x[:, ::2]",
    "flip": "x.flip(1)",
    "pad": "x.pad([[1, 1], [2, 2]])",
    "roll": "x.roll([1, 3], [0, 1])",
    "concat": "concat([x, x], 1)",
    "stack": "stack([x, x.flip(0)], 2)",
    "repeat": "x.repeat(3, 1)",
    "take": "x.take(rows, 0)",
    "along": "x.take_along_axis(order, 1)",
    "put": "x.put(rows, x)",
    "add": "x + x.flip(0)",
    "astype": "x.astype(i16)",
    "exp": "exp(x)",
}


def workloads() -> dict[str, tuple[str, str | None]]:
    """The text of each, and that of another shape of it where other_shapes.txt has one."""
    here = Path(__file__).parent
    lines = (here / "other_shapes.txt").read_text().splitlines()
    changes = {name: pairs for name, *pairs in map(str.split, lines) if name != "#"}
    found = {}
    for path in sorted(here.glob("workloads/*.tv")):
        text = other = path.read_text()
        for pair in changes.get(path.stem, []):
            old, new = pair.replace("_", " ").split("=")
            other = other.replace(old, new)
        found[path.stem] = (text, other if other != text else None)
    return found


def generated(level: str, seed: int) -> Iterator[tuple[str, str]]:
    """Those with an output of 16 MB or more that is not a contiguous view, or that fold as much."""
    for number in itertools.count(seed):
        text = generate.generate(level, number, 16_000_000)
        arrays = [np.zeros(i.shape, tv.DTYPES[i.dtype]) for i in tv.inputs_of(text)]
        output = tv.run(text, arrays)[0]
        is_view = output.flags.c_contiguous and any(np.may_share_memory(output, a) for a in arrays)
        if (arrays[0] if "fold" in generate.LEVELS[level] else output).nbytes >= 16 << 20 and not is_view:
            yield f"{level}_{number}", text


def sweep(sizes: list[int]) -> Iterator[tuple[str, str]]:
    for size, dtype, (name, expression) in itertools.product(
        sizes, ["u8", "f16", "f32", "f64"], OPERATIONS.items()
    ):
        rows = math.isqrt(size // tv.DTYPES[dtype].itemsize) | 1
        columns = rows + 2
        lines = [f"x = input({dtype}, [{rows}, {columns}], values=[0, 10])"]
        if "rows" in expression:
            lines.append(f"rows = input(i64, [{rows}], values=[0, {rows}])")
        if "order" in expression:
            lines.append(f"order = input(i64, [{rows}, {columns}], values=[0, {columns}])")
        yield f"{name}_{dtype}_{size:.0e}".replace("+", ""), "\n".join([*lines, f"output({expression})", ""])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=["generated", "sweep"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--level", default="compute", choices=generate.LEVELS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--bytes", default="100,10000,1000000,100000000", help="the sizes of a sweep's input")
    args = parser.parse_args()
    if args.kind == "sweep":
        programs = sweep([int(size) for size in args.bytes.split(",")])
    else:
        programs = itertools.islice(generated(args.level, args.seed), args.count)
    args.folder.mkdir(parents=True, exist_ok=True)
    for name, text in programs:
        (args.folder / f"{name}.tv").write_text(text)


if __name__ == "__main__":
    main()
