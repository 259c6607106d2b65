"""Holds docs/reference.md to the registry of operations. Run it as a script to write that page anew."""

import itertools
import sys

from test_blocks import BUILD, ROOT

PAGE = ROOT / "docs/reference.md"
INTRODUCTION = """# Reference

Each row is one operation: `x.flip(axis=None)` is a method of a tensor, and `flip(x, axis=None)` a function.
Both work in [Python](python.md) and in [`.tv`](tv-format.md), and C calls them by name with
[`tvjit_call`](embedding.md#any-operation-by-name). C++ has the first spelling of each row, in
`tvjit/tensor.h`, `tvjit/elementwise.h` or `tvjit/reductions.h`. [Operations](operations.md) has subscripts,
types, and the rules that all of these share, and [Reductions](reductions.md) those of sums and products.

A parameter may be given by keyword, unless it has a `*`. One such as `*shape` takes both `f(2, 3)` and
`f([2, 3])`.

| Interface | Differs in |
|---|---|
| Python | `put` is spelled `x.at[i].set(v)`. `arange`, `full` and `clip` take NumPy's parameters. |
| `.tv` | It has no operation that ends in `_in_place`. |

This page is made from `runtime/ops/table.cpp` by `build/venv/bin/python tests/docs/test_reference.py`.
"""


def page():
    sys.path.insert(0, str(BUILD / "python"))
    from tvjit import _core

    lines = [INTRODUCTION]
    for group, entries in itertools.groupby(_core._ENTRIES, lambda entry: entry[0]):
        lines += [f"## {group}", "", "| Spelling | Meaning |", "|---|---|"]
        for doc, spellings in itertools.groupby(entries, lambda entry: entry[2]):
            cells = ", ".join(f"`{usage}`" for _, usage, _ in spellings), doc.replace("|", r"\|")
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


def test_the_page_is_current():
    assert PAGE.read_text() == page(), f"run {__file__} to write the page anew"


if __name__ == "__main__":
    PAGE.write_text(page())
